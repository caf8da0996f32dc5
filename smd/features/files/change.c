#include "smd/features/files/change.h"

#include "smd/config/policy.h"
#include "smd/features/partitions/whole.h"
#include "smd/program/sweep.h"

void config_attach_plan(struct call *call, const struct config_plan *plan)
{
    json_t *warnings = json_warnings(plan->config), *remarks = plan_remarks(plan);

    json_array_extend(warnings, remarks);
    json_decref(remarks);
    put(call->arguments, "warnings", warnings);
    bytes_free(call->attachment);
    call->attachment = policy_encode(&plan->merged);
}

bool candidate_await(struct call *call, struct candidate *candidate)
{
    struct error error;

    if (candidate->policy || !parsing_is_over(candidate->parsing))
        return candidate->policy != NULL;
    candidate->policy = parsing_result(candidate->parsing, &error);
    parsing_free(candidate->parsing);
    candidate->parsing = NULL;
    return candidate->policy || call_fail(call, "%s", error.text);
}

bool candidate_await_attached(struct call *call, struct candidate *candidate)
{
    struct error error;

    if (!candidate->parsing && !candidate->policy) {
        candidate->parsing = policy_decode(call->fabric, call->attachment);
        call->attachment = (struct bytes){0};
    }
    if (!candidate_await(call, candidate))
        return false;
    /* The node that read the files may have been behind. */
    return policy_may_replace(candidate->policy, call->fabric->policy, &error) ||
           call_fail(call, "%s", error.text);
}

void candidate_clear(struct candidate *candidate)
{
    parsing_free(candidate->parsing);
    policy_free(candidate->policy);
    *candidate = (struct candidate){0};
}

/* A change writes the old policy and the new. If they are large, a turn has time for only one. */
static bool has_made_room(struct call *call, struct change *change)
{
    struct fabric *fabric = call->fabric;

    if (!change->parts || !fabric_policy_is_large(fabric))
        return true;
    if (change->archived)
        return journal_replicated(&fabric->journal, change->mark);
    fabric_policy_archive(fabric);
    change->archived = true;
    change->mark = journal_mark(&fabric->journal);
    return false;
}

void change_start(struct call *call, struct change *change, const struct policy_author *author)
{
    struct generation row;
    struct error error;

    if (!tenants_admit_policy(call->fabric, change->candidate.policy, &error)) {
        call_fail(call, "%s", error.text);
        return;
    }
    /* Ports could be left with an M_Key that no node remembers. */
    if (alarm_is_raised(&call->fabric->alarms, "store-failed")) {
        call_fail(call, "the master cannot write its store, so the policy cannot change");
        return;
    }
    change->parts = policy_differences(call->fabric->policy, change->candidate.policy);
    if (!has_made_room(call, change))
        return;
    change->started = true;
    change->made = fabric_policy_change(call->fabric, change->candidate.policy, author);
    change->generation = fabric_policy_generation(call->fabric);
    if (change->made && fabric_policy_history(call->fabric, 0, &row))
        log_notice("policy generation %" PRIu64 " is in force, by %s on %s%s%s", row.number,
                   row.change->cause, row.change->node, row.change->summary ? ": " : "",
                   row.change->summary ? row.change->summary : "");
    change->mark = journal_mark(&call->fabric->journal);
}

json_t *change_result(const struct call *call, const struct change *change)
{
    json_t *warnings = json_object_get(call->arguments, "warnings");

    return json_pack("{sI sb so so}", "generation", (json_int_t)change->generation, "changed",
                     change->made, "parts", json_policy_parts(change->parts), "warnings",
                     warnings ? json_incref(warnings) : json_array());
}

/* Also when nothing changed: the call may repeat one that a failover cut short. */
void change_await(struct call *call, const struct change *change)
{
    const struct sweep *sweep = call->sm->sweep;

    if (!journal_committed(&call->fabric->journal, change->mark))
        call_progress(call, "committing generation %" PRIu64, change->generation);
    else if (sweep_status(sweep).busy)
        call_progress(call, "generation %" PRIu64 " is committed; writing it to the fabric",
                      change->generation);
    else
        call_done(call, change_result(call, change));
}

void show_change(const struct cli *cli, const json_t *result)
{
    show_warnings(cli, result);
    if (json_array_size(json_object_get(result, "parts")) > 0)
        print(cli, "Generation %lld is in force. Changed: %s.\n", number_of(result, "generation"),
              joined(result, "parts").text);
    else
        print(cli, "Generation %lld is in force. Nothing changed.\n",
              number_of(result, "generation"));
}
