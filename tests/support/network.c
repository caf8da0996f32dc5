/* The networks between machines: ordered connections, as ZeroMQ over TCP presents them. */
#include <utlist.h>

#include "smd/topology/topology.h"
#include "tests/model/judge.h"
#include "tests/support/internal.h"

#define RECONNECT_TIME (20 * MSEC)
#define RETRANSMIT_TIME (50 * MSEC)
#define STALL_LIMIT (3 * SECOND)

static struct fake_clock *clock_of(const struct connection *connection)
{
    return &connection->from->bed->model->clock;
}

static unsigned path_count(const struct testbed *bed)
{
    return bed->second_network == SECOND_NONE ? 1 : 2;
}

static struct connection *connection_of(struct machine *from, size_t to, unsigned path)
{
    return path ? &from->second_connections[to] : &from->connections[to];
}

static struct connection *reverse(const struct connection *connection)
{
    return connection_of(connection->to, connection->from->index, connection->path);
}

static bool is_held(const struct connection *connection)
{
    return connection->fault == NETWORK_HOLD || connection->unrouted;
}

static bool lists(const struct machine *machine, const struct machine *peer)
{
    return machine->manager && machine->members >> peer->index & 1;
}

static void tell(struct connection *connection, enum link_event event)
{
    struct input *input = input_new(INPUT_LINK, NULL, 0);

    input->link.peer = connection->to->name;
    input->link.event = event;
    input->path = connection->path;
    machine_deliver(connection->from, input);
}

static void schedule_delivery(struct connection *connection)
{
    bool flows = connection->queue && !is_held(connection);

    fake_timer_set(clock_of(connection), &connection->delivery,
                   flows ? connection->queue->due : NEVER);
}

static void deliver(void *context)
{
    struct connection *connection = context;
    struct input *input = connection->queue;

    if (!input)
        return;
    DL_DELETE(connection->queue, input);
    machine_deliver(connection->to, input);
    schedule_delivery(connection);
}

/* What the SA of the subnet of `asker` says of a port's LID, or 0. */
static uint16_t resolve(const struct testbed *bed, const struct model_port *asker, uint64_t guid)
{
    for (const struct machine *each = bed->machines; each < bed->machines + bed->machine_count;
         each++) {
        if (!each->status.self || !machine_is_master(each) || each->frozen ||
            !model_same_subnet(each->port, asker))
            continue;

        const struct port *port = topology_port(machine_fabric(each)->topology, guid);
        return port ? port_lid(port) : 0;
    }
    return 0;
}

/* IPoIB keeps a path until its own port is told to reregister, loses its link or gets a new LID. */
static bool ipoib_delivers(struct connection *connection)
{
    const struct model_port *from = connection->from->first_port, *to = connection->to->first_port;
    unsigned flushes = (from->reregistrations + from->link_downs) << 16 | model_lid(from);

    if (flushes != connection->flushes || !connection->cached_lid)
        connection->cached_lid = resolve(connection->from->bed, from, to->guid);
    connection->flushes = flushes;
    return connection->cached_lid && model_trace(from, connection->cached_lid) == to;
}

static void follow_fabric(struct connection *connection)
{
    if (!connection->path || connection->from->bed->second_network != SECOND_IPOIB)
        return;
    connection->unrouted = !ipoib_delivers(connection) || !ipoib_delivers(reverse(connection));
    schedule_delivery(connection);
}

/* Whether the far side's reset, or its answer to a new connection, would get through. */
static bool is_audible(const struct connection *connection)
{
    return !connection->fault && !reverse(connection)->fault && !connection->unrouted &&
           !machine_is_off(connection->to);
}

static bool is_refused(const struct connection *connection)
{
    return connection->fault == NETWORK_REJECT ||
           (is_audible(connection) && !connection->to->manager);
}

static void close_connection(struct connection *connection)
{
    connection->up = connection->refused = false;
    inputs_free(&connection->queue);
    tell(connection, LINK_CLOSED);
}

static usec_t watch_open(struct connection *connection)
{
    usec_t now = clock_of(connection)->now;
    bool stalled = is_held(connection) || connection->orphaned;

    if (!stalled)
        connection->stalled_since = 0;
    else if (!connection->stalled_since)
        connection->stalled_since = now;
    if (is_refused(connection) || (connection->orphaned && is_audible(connection)) ||
        (stalled && now >= connection->stalled_since + STALL_LIMIT)) {
        close_connection(connection);
        return testbed_after(connection->from->bed, RECONNECT_TIME);
    }
    return stalled ? connection->stalled_since + STALL_LIMIT : NEVER;
}

/* Retries that would change nothing are left out: network_changed brings the next one. */
static void try_to_connect(struct connection *connection)
{
    if (is_refused(connection)) {
        if (!connection->refused)
            tell(connection, LINK_REFUSED);
        connection->refused = true;
    } else if (is_audible(connection) && !connection->to->frozen) {
        connection->up = connection->from->keys & connection->to->keys;
        connection->orphaned = connection->refused = false;
        connection->stalled_since = 0;
        tell(connection, connection->up ? LINK_UP : LINK_DENIED);
    }
}

static void supervise(void *context)
{
    struct connection *connection = context;

    if (!lists(connection->from, connection->to))
        return;
    follow_fabric(connection);

    usec_t next = NEVER;
    if (connection->up)
        next = watch_open(connection);
    else
        try_to_connect(connection);
    if (connection->unrouted)
        next = MIN(next, clock_of(connection)->now + RETRANSMIT_TIME);
    fake_timer_set(clock_of(connection), &connection->supervision, next);
}

static void reconsider(struct connection *connection)
{
    struct testbed *bed = connection->from->bed;

    fake_timer_set(clock_of(connection), &connection->supervision,
                   testbed_after(bed, connection->up ? 2 * bed->network_delay : MSEC));
}

void network_init(struct machine *machine)
{
    for (size_t i = 0; i < 2 * machine->bed->machine_count; i++) {
        struct connection *connection = connection_of(machine, i / 2, i % 2);

        *connection = (struct connection){
            .from = machine,
            .to = &machine->bed->machines[i / 2],
            .path = i % 2,
            .delivery = {.fire = deliver, .context = connection},
            .supervision = {.fire = supervise, .context = connection},
        };
    }
}

void network_changed(struct machine *machine)
{
    size_t count = machine->bed->machine_count;

    for (size_t i = 0; i < count * path_count(machine->bed); i++) {
        struct connection *out = connection_of(machine, i % count, i / count), *in = reverse(out);

        if (out->to == machine)
            continue;
        if (!lists(machine, out->to))
            out->up = out->refused = false;
        if (machine_is_off(machine))
            inputs_free(&out->queue);
        if (!machine->manager) {
            in->orphaned = true;
            inputs_free(&in->queue);
        }
        reconsider(out);
        reconsider(in);
    }
}

void machine_set_keys(struct machine *machine, unsigned keys)
{
    if (machine->frozen || machine->keys == keys)
        return;
    testbed_note(machine->bed, "%s is given the keys 0x%x", machine->name, keys);
    machine->keys = keys;
    for (size_t i = 0; i < 2 * machine->bed->machine_count; i++) {
        struct connection *out = connection_of(machine, i / 2, i % 2);

        if (out->up)
            close_connection(out);
        if (reverse(out)->up)
            close_connection(reverse(out));
    }
    network_changed(machine);
}

static void send_by(struct connection *connection, struct bytes message)
{
    struct testbed *bed = connection->from->bed;

    follow_fabric(connection);
    if (connection->unrouted && !connection->stalled_since)
        fake_timer_set(clock_of(connection), &connection->supervision, clock_of(connection)->now);
    if (!connection->up || connection->orphaned ||
        (connection->fault && connection->fault != NETWORK_HOLD) ||
        (bed->network_loss_percent && testbed_random(bed, 100) < bed->network_loss_percent)) {
        bytes_free(message);
        return;
    }

    struct input *input = input_new(INPUT_MESSAGE, NULL, 0);
    input->data = (uint8_t *)message.data;
    input->path = connection->path;
    input->size = message.size;
    input->due = testbed_after(bed, bed->network_delay) + connection->delay;
    DL_APPEND(connection->queue, input);
    schedule_delivery(connection);
}

void network_send(void *machine, const char *peer, struct bytes message)
{
    struct machine *from = machine;
    struct testbed *bed = from->bed;
    size_t index = (size_t)(peer[0] - 'a');

    if (index >= bed->machine_count || message.size > PEER_MESSAGE_MAX) {
        testbed_break(bed, "%s sent %zu bytes to \"%s\"", from->name, message.size, peer);
        bytes_free(message);
        return;
    }
    if (path_count(bed) > 1)
        send_by(&from->second_connections[index],
                (struct bytes){xmemdup(message.data, message.size), message.size});
    send_by(&from->connections[index], message);
}

static void set_fault(struct connection *connection, enum network_fault fault)
{
    static const char *const names[] = {"is sound", "drops", "holds", "rejects"};
    struct machine *from = connection->from, *to = connection->to;

    if (from == to || connection->fault == fault || connection->path >= path_count(from->bed))
        return;
    testbed_note(from->bed, "the %snetwork from %s to %s %s", connection->path ? "second " : "",
                 from->name, to->name, names[fault]);
    connection->fault = fault;
    schedule_delivery(connection);
    reconsider(connection);
    reconsider(reverse(connection));
}

static void isolate(struct machine *machine, unsigned path, enum network_fault fault)
{
    for (size_t i = 0; i < machine->bed->machine_count; i++) {
        set_fault(connection_of(machine, i, path), fault);
        set_fault(reverse(connection_of(machine, i, path)), fault);
    }
}

void network_set(struct machine *from, struct machine *to, enum network_fault fault)
{
    set_fault(&from->connections[to->index], fault);
}

void network_isolate(struct machine *machine, enum network_fault fault)
{
    isolate(machine, 0, fault);
}

void second_network_set(struct machine *from, struct machine *to, enum network_fault fault)
{
    set_fault(&from->second_connections[to->index], fault);
}

void second_network_isolate(struct machine *machine, enum network_fault fault)
{
    isolate(machine, 1, fault);
}
