#include "smd/features/quarantine/quarantines.h"

#include <stdio.h>

#include "base/sorted.h"
#include "proto/topology.pb-c.h"
#include "smd/core/cluster.h"

#define KEY_PORT IB_FIELD(64, 8)

struct quarantines {
    struct sorted list;
};

static struct quarantines *quarantines_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_QUARANTINES];
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Quarantine *record = (const State__Quarantine *)value;

    free(sorted_remove(&quarantines_in(fabric)->list, key, QUARANTINE_KEY_SIZE));
    if (record) {
        struct quarantine *quarantine = xcalloc(1, sizeof(*quarantine));

        memcpy(quarantine->key, key, QUARANTINE_KEY_SIZE);
        quarantine->node_guid = ib_get(key, KEY_GUID);
        quarantine->port = (uint8_t)ib_get(key, KEY_PORT);
        quarantine->by_operator = record->by_operator;
        snprintf(quarantine->reason, sizeof(quarantine->reason), "%s", record->reason);
        make_printable(quarantine->reason);
        sorted_insert(&quarantines_in(fabric)->list, quarantine, QUARANTINE_KEY_SIZE);
    }
    return true;
}

/* An operator's word is kept. A link that still flaps will be noticed again. */
static void merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs)
{
    if (((const State__Quarantine *)theirs)->by_operator)
        fabric_put(fabric, &quarantines_table, key, theirs);
}

static void close_quarantines(struct fabric *fabric)
{
    sorted_free_all(&quarantines_in(fabric)->list);
}

const struct table quarantines_table = {
    .id = TABLE_QUARANTINES,
    .name = "quarantines",
    .message = &state__quarantine__descriptor,
    .key_size = QUARANTINE_KEY_SIZE,
    .is_promise = true,
    .part_size = sizeof(struct quarantines),
    .close = close_quarantines,
    .apply = apply,
    .merge = merge,
};

const struct sorted *quarantines_all(const struct fabric *fabric)
{
    return &quarantines_in(fabric)->list;
}

const struct quarantine *quarantine_at(const struct fabric *fabric, size_t index)
{
    const struct sorted *list = &quarantines_in(fabric)->list;

    return index < list->count ? list->items[index] : NULL;
}

static void make_key(const struct port *port, uint8_t *key)
{
    ib_set(key, KEY_GUID, port->node->guid);
    ib_set(key, KEY_PORT, port->number);
}

static const struct quarantine *find(const struct fabric *fabric, const struct port *port)
{
    uint8_t key[QUARANTINE_KEY_SIZE] = {0};

    make_key(port, key);
    return sorted_find(&quarantines_in(fabric)->list, key, sizeof(key));
}

const struct quarantine *quarantine_of(const struct fabric *fabric, const struct port *port)
{
    if (quarantines_in(fabric)->list.count == 0)
        return NULL;

    const struct quarantine *own = find(fabric, port);
    const struct quarantine *peers = port->peer ? find(fabric, port->peer) : NULL;
    return peers && (!own || peers->by_operator > own->by_operator) ? peers : own;
}

bool quarantine_set(struct fabric *fabric, const struct port *port, bool by_operator,
                    const char *reason, struct error *error)
{
    const struct port *held = port->node->type == NODE_SWITCH ? port : port->peer;
    State__Quarantine record = STATE__QUARANTINE__INIT;
    uint8_t key[QUARANTINE_KEY_SIZE] = {0};
    char text[sizeof(((struct quarantine *)NULL)->reason)];

    if (!held || port_is_end(held))
        return fail_with(error, "%s is not one end of a switch's link",
                         port_name(fabric->policy, port).text);
    if (held->peer && port_is_end(held->peer) && cluster_has_port(fabric, held->peer->guid))
        return fail_with(error, "%s is the link of a cluster member",
                         link_name(fabric->policy, port).text);
    if (!find(fabric, held) && quarantine_at(fabric, QUARANTINES_MAX - 1))
        return fail_with(error, "there are %d quarantines already", QUARANTINES_MAX);

    snprintf(text, sizeof(text), "%s", reason);
    record.by_operator = by_operator;
    record.reason = text;
    make_key(held, key);
    fabric_put(fabric, &quarantines_table, key, &record.base);

    /* A record for flapping at the far end would keep the link out after the operator's lift. */
    const struct quarantine *far = held->peer ? find(fabric, held->peer) : NULL;
    if (far && !far->by_operator)
        quarantine_lift(fabric, far);
    return true;
}

void quarantine_lift(struct fabric *fabric, const struct quarantine *quarantine)
{
    fabric_erase(fabric, &quarantines_table, quarantine->key);
}
