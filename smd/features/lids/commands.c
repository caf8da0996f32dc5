/* `smctl lids`: every LID that was given out, to absent ports too. And `lids forget`. */
#include "base/log.h"
#include "smd/control/walk.h"
#include "smd/core/cluster.h"
#include "smd/features/lids/lids.h"
#include "smd/program/sweep.h"

struct cursor {
    unsigned lid;
    size_t forgotten;
    uint64_t mark;
};

static json_t *describe(const struct call *call, uint64_t guid, struct lid_range range)
{
    const struct sighting *seen = sightings_of(call->sightings, guid);
    json_t *row = json_object();

    put_number(row, "lid", range.lid);
    put_number(row, "lmc", range.lmc);
    put(row, "guid", json_hex(guid));
    put_flag(row, "present", topology_port(call->fabric->topology, guid) != NULL);
    put_text(row, "name", seen ? sighting_name(call->fabric, seen).text : NULL);
    put(row, "port", seen ? json_integer(seen->number) : json_null());
    return row;
}

typedef void lid_visitor(struct call *call, json_t *rows, uint64_t guid, struct lid_range range);

/* Returns the rows of the next slice. */
static json_t *walk_lids(struct call *call, lid_visitor *visit)
{
    struct cursor *cursor = call->state;
    json_t *rows = json_array();

    for (size_t count = 0; count < ROWS_PER_SLICE && cursor->lid < LID_UNICAST_MAX;) {
        uint64_t guid = lids_holder(call->fabric, (uint16_t)++cursor->lid);
        struct lid_range range = lids_of(call->fabric, guid);

        if (guid && range.lid == cursor->lid) {
            visit(call, rows, guid, range);
            count++;
        }
    }
    return rows;
}

static void list(struct call *call, json_t *rows, uint64_t guid, struct lid_range range)
{
    add_row(call, rows, describe(call, guid, range));
}

static void run_list(struct call *call)
{
    const struct cursor *cursor = call->state;
    json_t *rows = walk_lids(call, list);

    send_rows(call, "lids", rows, cursor->lid == LID_UNICAST_MAX);
}

static void forget(struct call *call, json_t *rows, uint64_t guid, struct lid_range range)
{
    struct cursor *cursor = call->state;
    size_t listed = json_array_size(rows);

    if (topology_port(call->fabric->topology, guid) || cluster_has_port(call->fabric, guid) ||
        topology_port(sweep_view(manager_sweep(call->manager)), guid))
        return;
    list(call, rows, guid, range);
    if (json_array_size(rows) == listed)
        return;
    lids_set(call->fabric, guid, (struct lid_range){0});
    cursor->forgotten++;
}

static void run_forget(struct call *call)
{
    struct cursor *cursor = call->state;

    /* Before that, every port would seem to be absent. */
    if (!sweep_status(manager_sweep(call->manager)).subnet_up) {
        call_progress(call, "waiting for the first sweep");
    } else if (cursor->lid < LID_UNICAST_MAX) {
        send_rows(call, "lids", walk_lids(call, forget), false);
        cursor->mark = journal_mark(&call->fabric->journal);
    } else if (journal_committed(&call->fabric->journal, cursor->mark)) {
        if (cursor->forgotten)
            log_notice("an operator freed the LIDs of %zu absent ports", cursor->forgotten);
        send_rows(call, "lids", json_array(), true);
    }
}

const struct command lids_command = {
    .name = "lids",
    .run = run_list,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct cursor),
    .reads_replica = true,
};

const struct command lids_forget_command = {
    .name = "lids forget",
    .run = run_forget,
    .on_master = true,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct cursor),
};
