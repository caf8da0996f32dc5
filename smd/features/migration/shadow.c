#include "smd/features/migration/shadow.h"

#include <uthash.h>

#include "smd/mad/requests.h"
#include "smd/program/sweep.h"

/* One block of one attribute of one device. */
struct block {
    struct block_key {
        uint64_t port_guid;
        uint32_t attribute, modifier;
    } key;
    bool written;
    uint8_t data[SMP_DATA_SIZE];
    UT_hash_handle hh;
};

void shadow_destroy(struct shadow *shadow)
{
    struct block *block = shadow->blocks;

    HASH_CLEAR(hh, shadow->blocks);
    while (block) {
        struct block *next = block->hh.next;

        free(block);
        block = next;
    }
}

/* The end port that a request's route leads to, or NULL if the view does not know yet. */
static const struct port *addressee(const struct shadow *shadow, const uint8_t *mad)
{
    const struct port *port = topology_port(sweep_view(shadow->sm->sweep), shadow->sm->port.guid);

    for (unsigned hop = 1; port && hop <= ib_get(mad, SMP_HOP_COUNT); hop++) {
        uint8_t exit = mad[SMP_PATH_OFFSET + hop];

        port = exit <= port->node->port_count ? port->node->ports[exit].peer : NULL;
    }
    return port ? port_end(port) : NULL;
}

static struct block_key key_of(const struct port *end, uint16_t attribute, uint32_t modifier)
{
    return (struct block_key){end->guid, attribute,
                              attribute == ATTR_PORT_INFO ? modifier & ~PORT_INFO_EXTENDED
                                                          : modifier};
}

static struct block_key key_in(const struct port *end, const uint8_t *mad)
{
    return key_of(end, (uint16_t)ib_get(mad, MAD_ATTRIBUTE), (uint32_t)ib_get(mad, MAD_MODIFIER));
}

static struct block *find(const struct shadow *shadow, struct block_key key)
{
    struct block *block;

    HASH_FIND(hh, shadow->blocks, &key, sizeof(key), block);
    return block;
}

/* SL-to-VL tables may be millions, and none is read again once it is written. */
static bool is_worth_keeping(uint32_t attribute)
{
    for (size_t i = 0; i < FORECAST_ATTRIBUTES; i++)
        if (forecast_attributes[i].id == attribute)
            return attribute != ATTR_SL_TO_VL;
    return false;
}

static void keep(struct shadow *shadow, struct block_key key, const uint8_t *data, bool written)
{
    if (!is_worth_keeping(key.attribute))
        return;

    struct block *block = find(shadow, key);
    if (!block) {
        block = xcalloc(1, sizeof(*block));
        block->key = key;
        HASH_ADD(hh, shadow->blocks, key, sizeof(key), block);
    }
    block->written = written;
    memcpy(block->data, data, SMP_DATA_SIZE);
}

static void pretend(struct shadow *shadow, struct block_key key, ib_field field, uint64_t value)
{
    struct block *block = find(shadow, key);

    if (block) {
        ib_set(block->data, field, value);
        block->written = true;
    }
}

static void reset_peer(struct shadow *shadow, const struct port *port)
{
    if (!port->peer)
        return;

    const struct port *end = port_end(port->peer);
    pretend(shadow, key_of(end, ATTR_PORT_INFO, port->peer->number), PI_STATE, PORT_INIT);
    pretend(shadow, key_of(end, ATTR_SWITCH_INFO, 0), SI_PORT_STATE_CHANGE, 1);
}

/* Replaces the data of a Set with what the device would then hold. */
static void take_set(struct shadow *shadow, const struct port *end, uint8_t *mad,
                     const uint8_t *before)
{
    struct block_key key = key_in(end, mad);
    uint8_t *data = mad + SMP_DATA_OFFSET, after[SMP_DATA_SIZE];

    forecast_add(&shadow->forecast,
                 &(struct write){shadow->sm->fabric->policy, end, (uint16_t)key.attribute,
                                 key.modifier, data, before},
                 after);
    if (key.attribute == ATTR_PORT_INFO && ib_get(data, PI_STATE) == PORT_DOWN)
        reset_peer(shadow, &end->node->ports[key.modifier]);
    keep(shadow, key, after, true);
    memcpy(data, after, sizeof(after));
}

/* A Set of what was never read goes out as a Get, so that the forecast can compare the two. */
static void send_as_get(const struct shadow *shadow, const struct mad_address *to,
                        const uint8_t *mad, unsigned timeout_ms)
{
    _Alignas(8) uint8_t get[MAD_SIZE];

    memcpy(get, mad, MAD_SIZE);
    ib_set(get, MAD_METHOD, METHOD_GET);
    memset(get + SMP_DATA_OFFSET, 0, SMP_DATA_SIZE);
    if (ib_get(get, MAD_ATTRIBUTE) == ATTR_SL_TO_VL)
        ib_set(get, MAD_MODIFIER, ib_get(get, MAD_MODIFIER) & ~SL_TO_VL_ALL_ENTRIES);
    shadow->wire.send(shadow->wire.context, to, get, MAD_SIZE, timeout_ms);
}

/* Silence is how some devices say that they do not know a vendor's attribute. */
static bool is_timed(const uint8_t *mad)
{
    return ib_get(mad, MAD_ATTRIBUTE) < ATTR_VENDOR_FIRST;
}

static void send_smp(struct shadow *shadow, const struct mad_address *to, const uint8_t *mad,
                     unsigned timeout_ms)
{
    struct latencies *latencies = &shadow->latencies;
    struct exchange *exchange = &shadow->exchanges[ib_get(mad, MAD_TID_LOW) % WINDOW_SLOTS];
    const struct port *end = addressee(shadow, mad);
    const struct block *block = end ? find(shadow, key_in(end, mad)) : NULL;
    struct device_kind *kind = end ? latencies_kind_of(latencies, end->node) : NULL;
    bool is_set = ib_get(mad, MAD_METHOD) == METHOD_SET;

    *(kind ? &kind->needed : &latencies->needed_unplaced) += 1;
    memcpy(exchange->mad, mad, MAD_SIZE);
    if (block && (is_set || block->written)) {
        exchange->state = EXCHANGE_MADE_UP;
        if (is_set)
            take_set(shadow, end, exchange->mad, block->data);
        else
            memcpy(exchange->mad + SMP_DATA_OFFSET, block->data, SMP_DATA_SIZE);
        return;
    }
    exchange->state = EXCHANGE_ON_WIRE;
    exchange->sent_at = shadow->sm->now;
    exchange->kind = is_timed(mad) ? kind : NULL;
    if (exchange->kind)
        exchange->kind->asked++;
    send_as_get(shadow, to, mad, timeout_ms);
}

void shadow_send(void *context, const struct mad_address *to, const uint8_t *mad, size_t size,
                 unsigned timeout_ms)
{
    struct shadow *shadow = context;

    if (ib_get(mad, MAD_CLASS) == CLASS_SMP_DIRECTED)
        send_smp(shadow, to, mad, timeout_ms);
    else if (ib_get(mad, MAD_METHOD) == METHOD_GET)
        shadow->wire.send(shadow->wire.context, to, mad, size, timeout_ms);
}

static void answer_in_place(struct shadow *shadow, struct exchange *exchange)
{
    exchange->state = EXCHANGE_OVER;
    ib_set(exchange->mad, MAD_METHOD, METHOD_GET_RESPONSE);
    requests_receive(shadow->sm->requests, shadow->sm->now,
                     &(struct mad_in){.data = exchange->mad, .size = MAD_SIZE});
}

static void note_own_port(struct shadow *shadow, const struct port *own, struct block_key key,
                          const uint8_t *data)
{
    size_t first = (size_t)key.modifier * PKEYS_PER_BLOCK;

    if (key.attribute == ATTR_PORT_INFO && key.modifier == own->number)
        memcpy(shadow->own_info, data, PORT_INFO_SIZE);
    if (key.attribute == ATTR_PKEY_TABLE && first < OWN_PKEYS_MAX)
        for (unsigned i = 0; i < PKEYS_PER_BLOCK; i++)
            shadow->own_pkeys[first + i] = (uint16_t)ib_get(data, PKEY_AT(i));
}

static void time_answer(const struct exchange *exchange, usec_t now)
{
    struct device_kind *kind = exchange->kind;

    if (!kind)
        return;
    kind->answered++;
    kind->total += now - exchange->sent_at;
    kind->longest = MAX(kind->longest, now - exchange->sent_at);
}

void shadow_receive(struct shadow *shadow, const struct mad_in *mad)
{
    uint64_t tid = ib_get(mad->data, MAD_TID_LOW);
    struct exchange *exchange = &shadow->exchanges[tid % WINDOW_SLOTS];
    const uint8_t *data = mad->data + SMP_DATA_OFFSET;
    usec_t now = shadow->sm->now;

    if (ib_get(mad->data, MAD_CLASS) != CLASS_SMP_DIRECTED) {
        requests_receive(shadow->sm->requests, now, mad);
        return;
    }
    if (exchange->state != EXCHANGE_ON_WIRE || ib_get(exchange->mad, MAD_TID_LOW) != tid)
        return;
    exchange->state = EXCHANGE_OVER;
    if (!mad->failed)
        time_answer(exchange, now);

    const struct port *end = addressee(shadow, exchange->mad);
    bool has_data = end && !mad->failed && ib_get(mad->data, SMP_STATUS) == 0;
    if (has_data && ib_get(exchange->mad, MAD_METHOD) == METHOD_SET) {
        take_set(shadow, end, exchange->mad, data);
        answer_in_place(shadow, exchange);
        return;
    }
    if (has_data)
        keep(shadow, key_in(end, exchange->mad), data, false);
    if (has_data && end->guid == shadow->sm->port.guid)
        note_own_port(shadow, end, key_in(end, exchange->mad), data);
    requests_receive(shadow->sm->requests, now, mad);
}

bool shadow_step(struct shadow *shadow)
{
    bool any = false;

    for (size_t i = 0; i < WINDOW_SLOTS; i++) {
        if (shadow->exchanges[i].state == EXCHANGE_MADE_UP) {
            answer_in_place(shadow, &shadow->exchanges[i]);
            any = true;
        }
    }
    return any;
}
