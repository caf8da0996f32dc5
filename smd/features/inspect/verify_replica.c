/* For `smctl verify`: what one node, which may be another, says of its own replica. */
#include "smd/control/command.h"
#include "smd/control/walk.h"
#include "smd/features/forwarding/lfts.h"

/* The digest covers only the hashes of the tables, whose bytes travel beside the log. */
static void check_table(struct call *call, const struct node *node, json_t *rows UNUSED)
{
    const struct lft_record *record = forwarding_record(call->fabric, node->guid);
    const struct lft *table = forwarding_table(call->fabric, node->guid);
    size_t *bad_tables = call->state;

    if (!record)
        return;

    bool good = table->lid_count == record->lid_count;
    for (unsigned i = 0; good && i < lft_chunk_count(record->lid_count); i++)
        good = lft_chunk_hash(lft_chunk(table, i)) == record->hashes[i];
    *bad_tables += !good;
}

static void run(struct call *call)
{
    size_t *bad_tables = call->state;
    const struct manager_status *status = call->status;

    if (!walk_nodes(call, NULL, check_table))
        return;

    json_t *result = json_object();
    put(result, "epoch", json_hex(status->self->epoch));
    put_number(result, "sequence", status->self->sequence);
    put(result, "digest", json_hex(status->self->digest));
    put_flag(result, "in_sync", status->self->in_sync);
    put_number(result, "bad_tables", *bad_tables);
    call_done(call, result);
}

const struct command verify_replica_command = {
    .name = "verify replica",
    .prepare = call_send_to_named_node,
    .run = run,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(size_t),
};
