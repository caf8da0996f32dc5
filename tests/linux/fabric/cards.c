#include "tests/linux/fabric/cards.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include "smd/ib/sa_wire.h"
#include "tests/linux/module/softib.h"
#include "tests/model/driver.h"
#include "tests/model/vports.h"

#define PENDING (-1)
#define VIRTUAL_GUID_BIT (UINT64_C(1) << 63)

struct card_port {
    struct softib_header address;
    struct model_port *port;
    struct model_driver driver;
    struct softib_state published;
    uint32_t events;
    bool awaits_firmware;
};

static struct card {
    struct model_node *adapter;
    struct card_port ports[SOFTIB_PORTS + 1];
    int outcome; /* of the last plugging: an errno, or PENDING */
} cards[SOFTIB_CARDS];

static int wire;

int cards_open(void)
{
    char stale[sizeof(struct softib_message)];

    wire = open("/dev/softib", O_RDWR);
    if (wire < 0)
        err(1, "/dev/softib");
    while (read(wire, stale, sizeof(stale)) > 0)
        ;
    return wire;
}

static void send_down(const struct card_port *port, enum softib_type type,
                      struct softib_message *message, size_t body)
{
    message->header = port->address;
    message->header.type = type;
    if (write(wire, message, sizeof(message->header) + body) < 0)
        err(1, "writing to /dev/softib");
}

static struct softib_state state_of(const struct model_port *port)
{
    struct softib_state state;
    const uint8_t *info = model_physical_port(port)->info;
    enum lane_speed speed = model_link_mode(model_physical_port(port)).speed;

    memset(&state, 0, sizeof(state)); /* the padding too, since states are compared as bytes */
    state.gid_prefix = ib_get(info, PI_GID_PREFIX);
    state.guid = port->guid;
    state.capabilities = ib_get(info, PI_CAPABILITIES);
    state.lid = model_lid(port);
    state.sm_lid = ib_get(info, PI_SM_LID);
    state.speed = 1U << (MAX(speed, SPEED_SDR) - SPEED_SDR);
    state.state = model_state(port);
    state.physical_state = ib_get(info, PI_PHYSICAL_STATE);
    state.lmc = ib_get(info, PI_LMC);
    state.sm_sl = ib_get(info, PI_SM_SL);
    state.width = ib_get(info, PI_WIDTH_ACTIVE);
    state.mtu = ib_get(info, PI_NEIGHBOR_MTU);
    state.mtu_cap = ib_get(info, PI_MTU_CAP);
    state.vl_cap = ib_get(info, PI_VL_CAP);
    state.subnet_timeout = ib_get(info, PI_SUBNET_TIMEOUT);
    for (unsigned i = 0; i < SOFTIB_PKEYS; i++)
        state.pkeys[i] = model_pkey(port, i);
    return state;
}

static void publish(struct card_port *port)
{
    static struct softib_message message;

    message.state = state_of(port->port);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding is zeroed */
    if (!port->events && memcmp(&message.state, &port->published, sizeof(message.state)) == 0)
        return;
    port->published = message.state;
    message.state.events = port->events;
    port->events = 0;
    send_down(port, SOFTIB_STATE, &message, sizeof(message.state));
}

void cards_publish(void)
{
    for (struct card *card = cards; card < cards + SOFTIB_CARDS && card->adapter; card++)
        for (unsigned i = 1; i <= card->adapter->port_count; i++)
            publish(&card->ports[i]);
}

/* The log, which tests read too: seconds, the port, and what happened there. */
static void log_port(const struct model_port *port)
{
    fprintf(stderr, "%.3f %s:%u ", (double)model_now(port->node->model) / SECOND,
            port->node->description, port->number);
}

static void notify(void *context, enum model_port_event event)
{
    static const struct {
        enum softib_event event;
        const char *name;
    } events[] = {
        [MODEL_PORT_ACTIVE] = {SOFTIB_PORT_ACTIVE, "active"},
        [MODEL_PORT_DOWN] = {SOFTIB_PORT_DOWN, "down"},
        [MODEL_LID_CHANGE] = {SOFTIB_LID_CHANGE, "lid"},
        [MODEL_GID_CHANGE] = {SOFTIB_GID_CHANGE, "gid"},
        [MODEL_PKEY_CHANGE] = {SOFTIB_PKEY_CHANGE, "pkey"},
        [MODEL_REREGISTER] = {SOFTIB_REREGISTER, "reregister"},
    };
    struct card_port *port = context;

    port->events |= 1U << events[event].event;
    log_port(port->port);
    fprintf(stderr, "event %s\n", events[event].name);
}

static void log_refusal(const struct model_port *port, const struct model_datagram *datagram)
{
    const uint8_t *mad = datagram->data;

    if (datagram->source_qp != 1 || datagram->size != MAD_SIZE ||
        ib_get(mad, MAD_CLASS) != CLASS_SA || !ib_get(mad, MAD_STATUS))
        return;
    log_port(port);
    fprintf(stderr, "refused: attribute %#" PRIx64 ", status %#" PRIx64 ", by LID %u, for ",
            ib_get(mad, MAD_ATTRIBUTE), ib_get(mad, MAD_STATUS), datagram->slid);
    for (unsigned i = 0; i < GID_SIZE; i++)
        fprintf(stderr, "%02x", mad[SA_HEADER_SIZE + i]);
    fputc('\n', stderr);
}

static void receive(void *context, const struct model_datagram *datagram)
{
    static struct softib_message message;
    struct card_port *port = context;

    if (port->awaits_firmware && datagram->dlid == LID_PERMISSIVE &&
        !ib_get(datagram->data, SMP_HOP_COUNT)) {
        publish(port);
        port->awaits_firmware = false;
        memcpy(message.smp, datagram->data, MAD_SIZE);
        send_down(port, SOFTIB_LOCAL_SMP, &message, MAD_SIZE);
        return;
    }
    log_refusal(port->port, datagram);
    message.packet.route = (struct softib_route){
        .source_qp = datagram->source_qp,
        .qp = datagram->qp,
        .qkey = datagram->qkey,
        .slid = datagram->slid,
        .dlid = datagram->dlid,
        .pkey = datagram->pkey,
        .sl = datagram->sl,
        .has_grh = datagram->grh != NULL,
    };
    if (datagram->grh)
        memcpy(message.packet.route.grh, datagram->grh, MODEL_GRH_SIZE);
    memcpy(message.packet.payload, datagram->data, datagram->size);
    send_down(port, SOFTIB_PACKET, &message, sizeof(message.packet.route) + datagram->size);
}

static void transmit(const struct card_port *port, const struct softib_message *message,
                     size_t size)
{
    const struct softib_route *route = &message->packet.route;

    model_transmit(port->port, &(struct model_datagram){
                                   .source_qp = route->source_qp,
                                   .qp = route->qp,
                                   .qkey = route->qkey,
                                   .slid = route->slid,
                                   .dlid = route->dlid,
                                   .pkey = route->pkey,
                                   .sl = route->sl,
                                   .grh = route->has_grh ? route->grh : NULL,
                                   .data = message->packet.payload,
                                   .size = size - offsetof(struct softib_message, packet.payload),
                               });
}

/* The kernel waits for the outcome, so it is told also when there is no answer. */
static void ask_firmware(struct card_port *port, struct softib_message *message)
{
    port->awaits_firmware = true;
    model_transmit(port->port, &(struct model_datagram){
                                   .dlid = LID_PERMISSIVE, .data = message->smp, .size = MAD_SIZE});
    model_run_for(port->port->node->model, 0);
    if (port->awaits_firmware)
        send_down(port, SOFTIB_LOCAL_SMP, message, 0);
    port->awaits_firmware = false;
    cards_publish();
}

bool cards_receive(void)
{
    static struct softib_message message;
    ssize_t size = read(wire, &message, sizeof(message));

    if (size < 0 && errno != EAGAIN)
        err(1, "reading /dev/softib");
    if (size < 0)
        return false;

    struct card *card = &cards[message.header.card];
    struct card_port *port = &card->ports[message.header.port];
    if (!card->adapter)
        errx(1, "card %u belongs to an earlier fabric", message.header.card);
    if (message.header.type == SOFTIB_PACKET) {
        transmit(port, &message, size);
    } else if (message.header.type == SOFTIB_LOCAL_SMP) {
        ask_firmware(port, &message);
    } else if (message.header.type == SOFTIB_CAPABILITIES) {
        model_change_capabilities(model_physical_port(port->port), message.capabilities.set,
                                  message.capabilities.clear);
        publish(port);
    } else {
        card->outcome = message.error;
    }
    return true;
}

/* An adapter keeps its card, and cards are taken in order. */
static struct card *card_for(struct model_node *adapter, struct error *error)
{
    struct card *card = cards;

    while (card < cards + SOFTIB_CARDS && card->adapter && card->adapter != adapter)
        card++;
    if (card == cards + SOFTIB_CARDS || adapter->type != NODE_ADAPTER ||
        adapter->port_count > SOFTIB_PORTS) {
        fail_with(error, "there are %d cards, for adapters of up to %d ports", SOFTIB_CARDS,
                  SOFTIB_PORTS);
        return NULL;
    }
    card->adapter = adapter;
    for (unsigned i = 1; i <= adapter->port_count; i++) {
        struct card_port *port = &card->ports[i];

        port->address = (struct softib_header){.card = card - cards, .port = i};
        port->port = &adapter->ports[i];
        if (port->port->virtualization)
            port->port = &port->port->virtualization->vports->port;
        port->driver = (struct model_driver){port, receive, notify};
        port->port->driver = &port->driver;
    }
    return card;
}

static bool ask_kernel(struct model_node *adapter, enum softib_type type,
                       struct softib_message *message, size_t body, struct error *error)
{
    struct card *card = card_for(adapter, error);

    if (!card)
        return false;
    model_power(adapter, false);
    cards_publish();
    card->outcome = PENDING;
    send_down(&card->ports[1], type, message, body);
    while (card->outcome == PENDING)
        serve_once();
    return !card->outcome || fail_with(error, "%s", strerror(card->outcome));
}

bool cards_plug(struct model_node *adapter, bool is_virtual, struct error *error)
{
    struct softib_message message = {
        .card = {.guid = adapter->guid, .ports = adapter->port_count, .requires_grh = is_virtual},
    };

    if (is_virtual)
        model_add_vport(&adapter->ports[1], 1, adapter->ports[1].guid ^ VIRTUAL_GUID_BIT);
    snprintf(message.card.name, sizeof(message.card.name), "%s", adapter->description);
    if (!ask_kernel(adapter, SOFTIB_PLUG, &message, sizeof(message.card), error))
        return false;
    model_power(adapter, true); /* only now, since a device takes no events while it registers */
    return true;
}

bool cards_unplug(struct model_node *adapter, struct error *error)
{
    return ask_kernel(adapter, SOFTIB_UNPLUG, &(struct softib_message){0}, 0, error);
}
