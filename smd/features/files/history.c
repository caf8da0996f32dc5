/* config history and config rollback. */
#include "smd/features/files/change.h"

struct rollback {
    struct change change;
    uint64_t generation, replaces;
};

static json_t *describe(const struct generation *row)
{
    static const State__PolicyChange unknown = STATE__POLICY_CHANGE__INIT;
    const State__PolicyChange *change = row->change ? row->change : &unknown;
    json_t *result = json_object();

    put_number(result, "generation", row->number);
    put(result, "time_ms", change->has_time_ms ? json_integer(change->time_ms) : json_null());
    put_text(result, "node", change->node);
    put(result, "uid", change->has_uid ? json_integer(change->uid) : json_null());
    put_text(result, "cause", change->cause);
    put(result, "restored",
        change->has_restored ? json_integer((json_int_t)change->restored) : json_null());
    put(result, "parts", json_policy_parts(change->parts));
    put_text(result, "changes", change->summary);
    put_flag(result, "restorable", row->restorable);
    return result;
}

static void run_history(struct call *call)
{
    json_t *rows = json_array();
    struct generation row;

    for (size_t i = 0; fabric_policy_history(call->fabric, i, &row); i++)
        json_array_append_new(rows, describe(&row));
    call_done(call,
              json_pack("{sI so}", "generation", (json_int_t)fabric_policy_generation(call->fabric),
                        "generations", rows));
}

/* The daemon records numbers, since looking a name up could block it. */
static int name_users(struct cli *cli)
{
    json_t *result = cli_ask_own(cli);

    FOR_EACH_ITEM (row, json_object_get(result, "generations")) {
        long long uid = number_of(row, "uid");
        bool known = json_is_integer(json_object_get(row, "uid"));
        const char *name = known ? cli->user_name((uint32_t)uid) : NULL;

        put(row, "user", known && !name ? json_sprintf("%lld", uid) : json_text(name));
    }
    return cli_print(cli, result);
}

static void show_history(const struct cli *cli, const json_t *result)
{
    const json_t *rows = json_object_get(result, "generations");

    if (!json_array_size(rows)) {
        print(cli, "No policy is stored yet.\n");
        return;
    }

    struct grid *grid = grid_new("GENERATION,TIME,NODE,USER,BY,CHANGES");
    FOR_EACH_ITEM (row, rows) {
        long long time_ms = number_of(row, "time_ms");

        grid_add(grid, PLAIN, "%lld%s", number_of(row, "generation"),
                 flag_of(row, "restorable") ? "" : " (not kept)");
        grid_add(grid, PLAIN, "%s", time_ms / 1000 ? cli->local_time(time_ms).text : "-");
        grid_add_member(grid, row, "node");
        grid_add_member(grid, row, "user");
        if (number_of(row, "restored"))
            grid_add(grid, PLAIN, "%s %lld", text_of(row, "cause"), number_of(row, "restored"));
        else
            grid_add_member(grid, row, "cause");
        grid_add_member(grid, row, "changes");
    }
    grid_print(cli, grid);
}

const struct command config_history_command = {
    .name = "config history",
    .topic = TOPIC_POLICY,
    .summary = "list the policy's generations: who changed what, and when",
    .help =
        "The latest comes first. It lists up to 64, and config rollback returns to any of them\n"
        "that is kept. M_Key, SM_Key and SA_Key are hidden.\n\n"
        "  smctl config history\n",
    .dialogue = name_users,
    .show = show_history,
    .run = run_history,
    .reads_replica = true,
    .changes_nothing = true,
};

static void find_earlier(struct call *call, struct rollback *rollback)
{
    const json_t *wanted = json_object_get(call->arguments, "generation");
    struct error error;

    if (wanted && json_integer_value(wanted) < 1) {
        call_fail(call, "generations are numbered from 1");
        return;
    }
    rollback->generation = (uint64_t)json_integer_value(wanted);
    rollback->replaces = fabric_policy_id(call->fabric);
    rollback->change.candidate.parsing =
        fabric_policy_earlier(call->fabric, &rollback->generation, &error);
    if (!rollback->change.candidate.parsing)
        call_fail(call, "%s", error.text);
}

static void run_rollback(struct call *call)
{
    struct rollback *rollback = call->state;
    struct policy_author author = {"config rollback", call->asked, call->uid, rollback->generation};

    if (call->round == 0)
        find_earlier(call, rollback);
    else if (rollback->change.started)
        change_await(call, &rollback->change);
    else if (rollback->replaces != fabric_policy_id(call->fabric))
        call_fail(call, "the policy changed meanwhile: see smctl config history");
    else if (candidate_await(call, &rollback->change.candidate))
        change_start(call, &rollback->change, &author);
}

static void release_rollback(void *state)
{
    candidate_clear(&((struct rollback *)state)->change.candidate);
}

static int ask_rollback(struct cli *cli)
{
    const char *text = cli_text(cli, "n");
    char *end;

    if (!text)
        return cli_print(cli, cli->ask(cli, "config rollback", NULL));

    long long generation = strtoll(text, &end, 10);
    if (*end || generation < 1) {
        cli_fail(cli, "N must be a generation's number: see smctl config history");
        return EXIT_USAGE;
    }

    json_t *arguments = json_pack("{sI}", "generation", (json_int_t)generation);
    cli->version = 2; /* an older daemon would go back by one, whatever N is */
    int status = cli_print(cli, cli->ask(cli, "config rollback", arguments));
    json_decref(arguments);
    return status;
}

const struct command config_rollback_command = {
    .name = "config rollback",
    .topic = TOPIC_POLICY,
    .usage = "[N]",
    .summary = "go back to generation N, or to the policy before this one",
    .help = "The earlier policy becomes a new generation, so a second rollback undoes the first.\n"
            "No file changes: config pull renews yours, and config apply brings them back.\n\n"
            "  smctl config history\n"
            "  smctl config rollback 7\n",
    .dialogue = ask_rollback,
    .show = show_change,
    .run = run_rollback,
    .on_master = true,
    .timeout = CHANGE_TIMEOUT,
    .state_size = sizeof(struct rollback),
    .release = release_rollback,
};
