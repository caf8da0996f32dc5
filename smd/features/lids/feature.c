/* LIDs: the address of each end port, which it keeps while it is absent. */
#include "smd/config/keys.h"
#include "smd/control/last_seen.h"
#include "smd/control/list.h"
#include "smd/core/cluster.h"
#include "smd/features/lids/addresses.h"
#include "smd/features/lids/import.h"
#include "smd/features/lids/lids.h"
#include "smd/features/lids/settings.h"
#include "smd/program/sweep.h"

/* The cursor is the item: a port's GUID, and as its number the port's first LID. */
static const void *next_holder(struct call *call)
{
    struct cursor *cursor = &call->cursor;

    while (cursor->number < LID_UNICAST_MAX) {
        cursor->guid = lids_holder(call->fabric, (uint16_t)++cursor->number);
        if (cursor->guid && lids_of(call->fabric, cursor->guid).lid == cursor->number)
            return cursor;
    }
    return NULL;
}

static void holder_columns(struct row *row, const void *item)
{
    const struct cursor *holder = item;
    const struct last_seen_port *seen =
        row->call ? last_seen_of(row->call->control->last_seen, holder->guid) : NULL;

    COLUMN(row, "lid", "LID", json_integer(holder->number));
    COLUMN(row, "lmc", "LMC", json_integer(lids_of(row->fabric, holder->guid).lmc));
    COLUMN(row, "guid", "GUID", json_hex(holder->guid));
    COLUMN(row, "present", "PRESENT",
           json_boolean(topology_port(row->fabric->topology, holder->guid) ||
                        lids_are_further(row->fabric, holder->guid)));
    COLUMN(row, "name", "NODE", json_text(seen ? seen_port_name(row->fabric, seen).text : NULL));
    COLUMN(row, "port", "PORT", seen ? json_integer(seen->number) : json_null());
}

static const struct list list = {"lids", holder_columns, next_holder, NULL};

static const struct command lids_command = {
    .name = "lids",
    .topic = TOPIC_LISTS,
    .usage = "[FILTER]",
    .summary = "list the LIDs given out, to absent ports too",
    .help = FILTER_HELP "  smctl lids present=false\n",
    .list = &list,
    .changes_nothing = true,
};

static bool may_forget(const struct call *call, uint64_t guid)
{
    return !topology_port(call->fabric->topology, guid) && !cluster_has_port(call->fabric, guid) &&
           !topology_port(sweep_view(call->sm->sweep), guid) &&
           !lids_are_further(call->fabric, guid);
}

/* Returns how many. */
static size_t forget_some(struct call *call)
{
    struct slice slice = {0};
    json_t *rows = json_array();

    list_check_filter(call, holder_columns);
    for (const struct cursor *holder; part_has_room(rows, &slice) && (holder = next_holder(call));)
        if (may_forget(call, holder->guid) &&
            filter_add(call, rows, list_row(call, holder_columns, holder)))
            lids_set(call->fabric, holder->guid, (struct lid_range){0});

    size_t count = json_array_size(rows);
    call_part(call, json_pack("{s:o}", list.key, rows));
    return count;
}

static void run_forget(struct call *call)
{
    size_t *forgotten = call->state;

    /* Before that, every port would seem to be absent. */
    if (!sweep_status(call->sm->sweep).subnet_up) {
        call_progress(call, "waiting for the first sweep");
    } else if (call->cursor.number < LID_UNICAST_MAX) {
        *forgotten += forget_some(call);
    } else if (call_is_committed(call)) {
        if (*forgotten)
            log_notice("an operator freed the LIDs of %zu absent ports", *forgotten);
        call_done(call, json_object());
    }
}

static void show_forgotten(const struct cli *cli, const json_t *result)
{
    size_t count = json_array_size(json_object_get(result, "lids"));

    if (count)
        list_print(cli, &list, result);
    print(cli, "Freed the LIDs of %zu absent port%s.\n", count, count == 1 ? "" : "s");
}

static const struct command lids_forget_command = {
    .name = "lids forget",
    .topic = TOPIC_CHANGES,
    .usage = "[FILTER]",
    .summary = "free the LIDs of absent ports",
    .help =
        "Those that pass the filter, or all; never a cluster member's. A port that returns may\n"
        "then get another LID. When none is free, smd itself takes the one absent longest.\n\n"
        "  smctl lids forget\n  smctl lids forget guid=0x0002c90300000051\n",
    .show = show_forgotten,
    .run = run_forget,
    .on_master = true,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(size_t),
};

static const struct control_feature lids_control = {
    .commands = LIST_OF(command, &lids_command, &lids_forget_command, &import_opensm_command),
    .state_size = sizeof(struct background),
    .step = waiting_lids_step,
    .receive = waiting_lids_receive,
};

static const struct key keys[] = {
    CLUSTER_KEY(lids_settings, lmc, &type_number, "0", 0, 7, TO_END_PORTS),
    CLUSTER_KEY(lids_settings, lmc_esp0, &type_bool, "FALSE", TO_SWITCHES),
    CLUSTER_KEY(lids_settings, reassign_lids, &type_bool, "FALSE"),
    {0},
};

static bool settle_keys(struct policy *policy, const struct origin *origin)
{
    unsigned lmc = lids_settings(policy)->lmc;

    return policy->master_sm_lid % (1U << lmc) == 0 ||
           fail_with(origin->error, "%s: with lmc %u, make master_sm_lid a multiple of %u",
                     origin->name, lmc, 1U << lmc);
}

static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key UNUSED,
                           bool erased UNUSED)
{
    if (table == TABLE_LIDS)
        addresses_note_change(sm->sweep);
}

const struct feature lids_feature = {
    .keys = keys,
    .settle_keys = settle_keys,
    .tables = LIST_OF(table, &lids_table),
    .control = &lids_control,
    .manager = &lids_manager,
    .discovery = &lids_discovery,
    .program = &lids_program,
    .record_changed = record_changed,
};
