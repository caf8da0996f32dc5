/* For `smctl dump`: the forwarding tables in this node's replica. And their metrics. */
#include "smd/features/forwarding/table_commands.h"

#include <xxhash.h>

#include "smd/control/metrics.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/phases.h"
#include "smd/features/forwarding/trees.h"

/* After a change of routes, a standby learns of the new tables just before it gets their bytes. */
#define CHUNKS_PATIENCE (3 * SECOND)

bool check_switch_list(struct call *call)
{
    if (json_is_array(json_object_get(call->arguments, "switches")) &&
        listed_switch_count(call) <= SWITCHES_PER_CALL_MAX)
        return true;
    return call_fail(call, "name at most %d switches", SWITCHES_PER_CALL_MAX);
}

size_t listed_switch_count(const struct call *call)
{
    return json_array_size(json_object_get(call->arguments, "switches"));
}

const struct node *listed_switch(const struct call *call, size_t index)
{
    const json_t *list = json_object_get(call->arguments, "switches");
    const char *guid = json_string_value(json_array_get(list, index));
    const struct node *node =
        guid ? topology_node(call->fabric->topology, strtoull(guid, NULL, 16)) : NULL;

    return node && node->type == NODE_SWITCH ? node : NULL;
}

unsigned mft_position_count(const struct node *node)
{
    return node->port_count / PORTS_PER_POSITION + 1;
}

json_t *json_bytes(const uint8_t *data, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char *text = xcalloc(size + 1, 2);

    for (size_t i = 0; i < size; i++) {
        text[2 * i] = digits[data[i] >> 4];
        text[2 * i + 1] = digits[data[i] & 0xf];
    }
    json_t *string = json_stringn_nocheck(text, 2 * size);
    free(text);
    return string;
}

json_t *json_subnet_version(const struct fabric *fabric)
{
    uint64_t version = topology_version(fabric->topology);
    size_t count;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++) {
        const struct lft_record *record =
            nodes[i]->type == NODE_SWITCH ? forwarding_record(fabric, nodes[i]->guid) : NULL;

        if (record)
            version = XXH64(record->hashes,
                            lft_chunk_count(record->lid_count) * sizeof(*record->hashes), version);
    }
    return json_hex(version);
}

void finish_with_version(struct call *call)
{
    call_done(call, json_pack("{s:o, s:b}", "version", json_subnet_version(call->fabric), "busy",
                              call->status->master && call->status->busy));
}

/* Each position of each block in use, as on the wire. */
static json_t *describe_multicast(const struct fabric *fabric, const struct node *node)
{
    unsigned positions = mft_position_count(node), rows = trees_block_count(fabric) * positions;
    uint8_t *data = xcalloc(rows, SMP_DATA_SIZE);

    for (unsigned row = 0; row < rows; row++)
        trees_block(fabric, node->guid, row / positions, row % positions,
                    data + (size_t)row * SMP_DATA_SIZE);

    json_t *text = json_bytes(data, (size_t)rows * SMP_DATA_SIZE);
    free(data);
    return text;
}

static void send_tables(struct call *call, const struct node *node)
{
    const struct lft *table = forwarding_table(call->fabric, node->guid);

    call_part(call, json_pack("{s:[{s:o, s:o, s:o}]}", "tables", "guid", json_hex(node->guid),
                              "unicast", json_bytes(table->ports, table->lid_count), "multicast",
                              describe_multicast(call->fabric, node)));
}

/* One switch a round. */
static void run(struct call *call)
{
    unsigned *next = &call->cursor.number; /* in the list of switches */
    const struct node *node = listed_switch(call, *next);

    if (!check_switch_list(call))
        return;
    if (node && forwarding_missing_of(call->fabric, node->guid)) {
        if (call->now - call->began > CHUNKS_PATIENCE)
            call_fail(call, "this node has not received all forwarding tables yet; ask the master");
        return;
    }
    if (node)
        send_tables(call, node);
    if ((*next)++ >= listed_switch_count(call))
        finish_with_version(call);
}

static const struct command tables_command = {
    .name = "tables",
    .run = run,
};

static void write_metrics(struct metrics *page)
{
    if (!manager_sm(page->manager))
        return;

    struct forward_stats stats = *forwarding_stats(manager_sm(page->manager));
    metric_counter(page, "routings_total", "Times that this node computed routes.", stats.routings);
    metric_counter(page, "table_writes_total", "Blocks of forwarding tables written.",
                   stats.lft_blocks_written + stats.mft_blocks_written);
    metric_counter(page, "table_mismatches_total", "Blocks that an audit found altered.",
                   stats.audit_mismatches);
}

const struct control_feature forwarding_control = {
    .commands = LIST_OF(command, &tables_command),
    .metrics = write_metrics,
};
