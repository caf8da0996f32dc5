/* The management network: ordered connections, as ZeroMQ over TCP presents them. */
#include <utlist.h>

#include "tests/support/internal.h"

#define RECONNECT_TIME (20 * MSEC)
#define STALL_LIMIT (3 * SECOND)

static struct fake_clock *clock_of(const struct connection *connection)
{
    return &connection->from->bed->model->clock;
}

static struct connection *reverse(const struct connection *connection)
{
    return &connection->to->connections[connection->from->index];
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
    machine_deliver(connection->from, input);
}

static void schedule_delivery(struct connection *connection)
{
    bool flows = connection->queue && connection->fault != NETWORK_HOLD;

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

/* Whether the far side's reset, or its answer to a new connection, would get through. */
static bool is_audible(const struct connection *connection)
{
    return !connection->fault && !reverse(connection)->fault && !connection->to->port->node->off;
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
    bool stalled = connection->fault == NETWORK_HOLD || connection->orphaned;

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
    if (connection->up)
        fake_timer_set(clock_of(connection), &connection->supervision, watch_open(connection));
    else
        try_to_connect(connection);
}

static void reconsider(struct connection *connection)
{
    struct testbed *bed = connection->from->bed;

    fake_timer_set(clock_of(connection), &connection->supervision,
                   testbed_after(bed, connection->up ? 2 * bed->network_delay : MSEC));
}

void network_init(struct machine *machine)
{
    for (size_t i = 0; i < machine->bed->machine_count; i++) {
        struct connection *connection = &machine->connections[i];

        *connection = (struct connection){
            .from = machine,
            .to = &machine->bed->machines[i],
            .delivery = {.fire = deliver, .context = connection},
            .supervision = {.fire = supervise, .context = connection},
        };
    }
}

void network_changed(struct machine *machine)
{
    for (size_t i = 0; i < machine->bed->machine_count; i++) {
        struct connection *out = &machine->connections[i], *in = reverse(out);

        if (i == machine->index)
            continue;
        if (!lists(machine, out->to))
            out->up = out->refused = false;
        if (machine->port->node->off)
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
    for (size_t i = 0; i < machine->bed->machine_count; i++) {
        struct connection *out = &machine->connections[i];

        if (out->up)
            close_connection(out);
        if (reverse(out)->up)
            close_connection(reverse(out));
    }
    network_changed(machine);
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
    struct connection *connection = &from->connections[index];
    if (!connection->up || connection->orphaned ||
        (connection->fault && connection->fault != NETWORK_HOLD) ||
        (bed->network_loss_percent && testbed_random(bed, 100) < bed->network_loss_percent)) {
        bytes_free(message);
        return;
    }

    struct input *input = input_new(INPUT_MESSAGE, NULL, 0);
    input->data = (uint8_t *)message.data;
    input->size = message.size;
    input->due = testbed_after(bed, bed->network_delay) + connection->delay;
    DL_APPEND(connection->queue, input);
    schedule_delivery(connection);
}

void network_set(struct machine *from, struct machine *to, enum network_fault fault)
{
    static const char *const names[] = {"is sound", "drops", "holds", "rejects"};
    struct connection *connection = &from->connections[to->index];

    if (from == to || connection->fault == fault)
        return;
    testbed_note(from->bed, "the network from %s to %s %s", from->name, to->name, names[fault]);
    connection->fault = fault;
    schedule_delivery(connection);
    reconsider(connection);
    reconsider(reverse(connection));
}

void network_isolate(struct machine *machine, enum network_fault fault)
{
    for (size_t i = 0; i < machine->bed->machine_count; i++) {
        network_set(machine, &machine->bed->machines[i], fault);
        network_set(&machine->bed->machines[i], machine, fault);
    }
}
