#include "smd/features/cluster/operations.h"

#include "base/sorted.h"
#include "proto/operations.pb-c.h"
#include "smd/core/cluster.h"

/* The keys of the nodes that are drained. */
static struct sorted *drained_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_OPERATIONS];
}

struct key {
    uint8_t bytes[NODE_NAME_SIZE];
};

static struct key key_of(const char *node)
{
    struct key key = {0};

    memcpy(key.bytes, node, strnlen(node, sizeof(key) - 1));
    return key;
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct sorted *drained = drained_in(fabric);

    free(sorted_remove(drained, key, sizeof(struct key)));
    if (value && ((const State__NodeOrders *)value)->drained)
        sorted_insert(drained, xmemdup(key, sizeof(struct key)), sizeof(struct key));
    return true;
}

static void open_operations(struct fabric *fabric)
{
    fabric->parts[TABLE_OPERATIONS] = xcalloc(1, sizeof(struct sorted));
}

static void close_operations(struct fabric *fabric)
{
    sorted_free_all(drained_in(fabric));
    free(drained_in(fabric));
}

const struct table operations_table = {
    .id = TABLE_OPERATIONS,
    .name = "operations",
    .message = &state__node_orders__descriptor,
    .key_size = sizeof(struct key),
    .open = open_operations,
    .close = close_operations,
    .apply = apply,
};

bool operations_is_drained(const struct fabric *fabric, const char *node)
{
    return sorted_find(drained_in(fabric), key_of(node).bytes, sizeof(struct key));
}

void operations_set_drained(struct fabric *fabric, const char *node, bool drained)
{
    State__NodeOrders record = STATE__NODE_ORDERS__INIT;

    record.has_drained = record.drained = true;
    if (drained)
        fabric_put(fabric, &operations_table, key_of(node).bytes, &record.base);
    else
        fabric_erase(fabric, &operations_table, key_of(node).bytes);
}
