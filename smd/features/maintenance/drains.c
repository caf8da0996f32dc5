#include "smd/features/maintenance/drains.h"

#include <stdio.h>

#include "base/log.h"
#include "proto/maintenance.pb-c.h"

static struct sorted *drains_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_DRAINS];
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__SwitchDrain *record = (const State__SwitchDrain *)value;

    free(sorted_remove(drains_in(fabric), key, KEY_GUID_SIZE));
    if (record) {
        struct drain *drain = xcalloc(1, sizeof(*drain));

        memcpy(drain->key, key, KEY_GUID_SIZE);
        drain->switch_guid = ib_get(key, KEY_GUID);
        snprintf(drain->name.text, sizeof(drain->name.text), "%s", record->name);
        snprintf(drain->reason, sizeof(drain->reason), "%s", record->reason);
        make_printable(drain->name.text);
        make_printable(drain->reason);
        sorted_insert(drains_in(fabric), drain, KEY_GUID_SIZE);
    }
    return true;
}

/* The other side's drains are kept: someone may be about to switch such a switch off. */
static void merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs)
{
    fabric_put(fabric, &drains_table, key, theirs);
}

static void close_drains(struct fabric *fabric)
{
    sorted_free_all(drains_in(fabric));
}

const struct table drains_table = {
    .id = TABLE_DRAINS,
    .name = "switch-drains",
    .format = 2,
    .message = &state__switch_drain__descriptor,
    .key_size = KEY_GUID_SIZE,
    .part_size = sizeof(struct sorted),
    .close = close_drains,
    .apply = apply,
    .merge = merge,
};

const struct drain *drain_at(const struct fabric *fabric, size_t index)
{
    return index < drains_in(fabric)->count ? drains_in(fabric)->items[index] : NULL;
}

const struct drain *drain_of(const struct fabric *fabric, uint64_t switch_guid)
{
    uint8_t key[KEY_GUID_SIZE] = {0};

    if (drains_in(fabric)->count == 0)
        return NULL;
    ib_set(key, KEY_GUID, switch_guid);
    return sorted_find(drains_in(fabric), key, sizeof(key));
}

bool link_is_drained(const struct fabric *fabric, const struct port *port)
{
    return port->peer && port->node->type == NODE_SWITCH && port->peer->node->type == NODE_SWITCH &&
           (drain_of(fabric, port->node->guid) || drain_of(fabric, port->peer->node->guid));
}

struct name drain_name(const struct fabric *fabric, const struct drain *drain)
{
    const struct node *node = topology_node(fabric->topology, drain->switch_guid);

    return node ? node_name(fabric->policy, node) : drain->name;
}

struct error drain_summary(const struct fabric *fabric, const struct drain *drain)
{
    const struct node *node = topology_node(fabric->topology, drain->switch_guid);
    struct error summary;

    if (node)
        fail_with(&summary, "switch \"%s\" is drained: %s", node_label(fabric->policy, node).text,
                  drain->reason);
    else
        fail_with(&summary, "the absent switch \"%s\" (" GUID_FORMAT ") is drained: %s",
                  drain->name.text, drain->switch_guid, drain->reason);
    return summary;
}

bool drain_is_allowed(const struct fabric *fabric, const struct node *node, struct error *why)
{
    if (!drain_of(fabric, node->guid) && drain_at(fabric, DRAINS_MAX - 1))
        return fail_with(why, "%d switches are drained already", DRAINS_MAX);
    return fabric_may_use(fabric, &drains_table, why);
}

void drain_set(struct fabric *fabric, const struct node *node, const char *reason)
{
    State__SwitchDrain record = STATE__SWITCH_DRAIN__INIT;
    struct drain drain = {.name = node_name(fabric->policy, node)};

    snprintf(drain.reason, sizeof(drain.reason), "%s", reason);
    ib_set(drain.key, KEY_GUID, node->guid);
    record.name = drain.name.text;
    record.reason = make_printable(drain.reason);
    drain.switch_guid = node->guid;
    log_notice("%s", drain_summary(fabric, &drain).text);
    fabric_put(fabric, &drains_table, drain.key, &record.base);
}

void drain_lift(struct fabric *fabric, const struct drain *drain)
{
    log_notice("switch \"%s\" is no longer drained", drain_name(fabric, drain).text);
    fabric_erase(fabric, &drains_table, drain->key);
}
