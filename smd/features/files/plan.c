#include "smd/features/files/plan.h"

#include "smd/config/changes.h"
#include "smd/features/files/own_files.h"
#include "smd/features/partitions/whole.h"

/* Then nobody's edit is lost if this node's file replaces the cluster's part. */
static bool was_set_aside(const struct call *call, enum policy_part part)
{
    return fabric_policy_in_conflict(call->fabric) ||
           fabric_policy_undid(call->fabric, part,
                               own_files_of(call->control)->base.generation[part]);
}

static unsigned *set_for(struct config_plan *plan, const struct call *call, enum policy_part part,
                         enum insistence insistence)
{
    enum file_state state = base_judge(&own_files_of(call->control)->base, part,
                                       plan->config->policy, call->fabric->policy);

    if (state == FILE_AGREES)
        return NULL;
    if (state == FILE_EDITED || insistence == BY_FORCE)
        return &plan->taken;
    if (state == FILE_BASELESS)
        return insistence == AS_ASKED ? &plan->taken : &plan->baseless;
    if (insistence == AS_ASKED && was_set_aside(call, part))
        return &plan->taken;
    return state == FILE_STALE ? &plan->stale : &plan->clashing;
}

void plan_make(struct config_plan *plan, const struct call *call, const struct config *config,
               enum insistence insistence)
{
    *plan =
        (struct config_plan){.config = config, .insistence = insistence, .merged = *config->policy};
    for (int part = 0; fabric_policy_generation(call->fabric) && part < PART_COUNT; part++) {
        unsigned *set = set_for(plan, call, part, insistence);

        if (set)
            *set |= 1U << part;
        if (set != &plan->taken && set != &plan->clashing && insistence != BY_FORCE) {
            plan->merged.source.text[part] = call->fabric->policy->source.text[part];
            plan->merged.parsed[part] = call->fabric->policy->parsed[part];
        }
    }
}

static const char *file_of(const struct config_plan *plan, enum policy_part part)
{
    const char *path = config_part_path(plan->config, part);

    return path ? path : config_part_key(part);
}

static bool is_emptied(const struct config_plan *plan, const struct call *call,
                       enum policy_part part)
{
    const char *text = plan->merged.source.text[part];
    const char *in_force = call->fabric->policy->source.text[part];

    return text && !text[0] && in_force && in_force[0];
}

/* ", last in generation 7 from mgmt2", if the history tells. */
static struct phrase latest_change(const struct fabric *fabric, enum policy_part part)
{
    struct generation row;

    for (size_t i = 0; fabric_policy_history(fabric, i, &row) && row.change; i++)
        if (row.change->parts >> part & 1)
            return phrase_of(", last in generation %" PRIu64 " from %.64s", row.number,
                             row.change->node ? row.change->node : "another node");
    return (struct phrase){""};
}

static char *describe_clashes(const struct config_plan *plan, const struct call *call)
{
    struct reader writer = {0};

    for (int part = 0; part < PART_COUNT; part++) {
        const char *base = own_files_of(call->control)->base.source.text[part];

        if (!(plan->clashing >> part & 1))
            continue;
        reader_emit(&writer, "%s was edited here (%s), but the cluster's %s changed too (%s)%s. ",
                    file_of(plan, part),
                    part_changes(part, base, plan->config->policy->source.text[part]).text,
                    policy_part_name(part),
                    part_changes(part, base, call->fabric->policy->source.text[part]).text,
                    latest_change(call->fabric, part).text);
    }
    reader_emit(&writer, "To keep both, run 'smctl config pull --force' and edit again; "
                         "'smctl config apply --force' drops the cluster's change");
    return reader_finish(&writer);
}

bool plan_has_sound_files(const struct config_plan *plan, const struct call *call,
                          struct error *error)
{
    if (!policy_may_replace(&plan->merged, call->fabric->policy, error) ||
        !tenants_admit_policy(call->fabric, &plan->merged, error))
        return false;
    for (int part = 0; plan->insistence != BY_FORCE && part < PART_COUNT; part++)
        if (is_emptied(plan, call, part))
            return fail_with(error,
                             "%s: the file has become empty: restore it, or if that is meant, run "
                             "'smctl config apply --force'",
                             file_of(plan, part));
    return true;
}

char *plan_refusal(const struct config_plan *plan, const struct call *call)
{
    struct error error;

    if (!plan_has_sound_files(plan, call, &error))
        return xstrdup(error.text);
    return plan->clashing ? describe_clashes(plan, call) : NULL;
}

json_t *plan_remarks(const struct config_plan *plan)
{
    json_t *list = json_array();

    for (int part = 0; part < PART_COUNT; part++)
        if (plan->stale >> part & 1)
            append_text(list,
                        "%s: the file is stale, and is applied only with --force: 'smctl config "
                        "pull' renews it",
                        file_of(plan, part));
        else if (plan->baseless >> part & 1)
            append_text(
                list,
                "%s: the file has never agreed with the cluster's policy, and is not applied: "
                "'smctl config apply' applies it, and 'smctl config pull' replaces it",
                file_of(plan, part));
    return list;
}
