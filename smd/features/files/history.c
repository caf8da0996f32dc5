/* config history and config rollback. */
#include "smd/features/files/config.h"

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

const struct command config_history_command = {
    .name = "config history",
    .run = run_history,
    .reads_replica = true,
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

const struct command config_rollback_command = {
    .name = "config rollback",
    .run = run_rollback,
    .on_master = true,
    .timeout = CHANGE_TIMEOUT,
    .state_size = sizeof(struct rollback),
    .release = release_rollback,
};
