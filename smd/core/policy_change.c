#include "smd/core/policy_change.h"

#include "base/message.h"
#include "smd/config/changes.h"

static_assert(POLICY_SIZE_MAX + ANCESTORS_MAX * 16 + PATCH_BYTES_MAX +
                      (EARLIER_MAX + 1) * 2 * SUMMARY_SIZE <
                  RECORD_VALUE_MAX,
              "a policy is one record, with those before it");

struct bytes policy_encode(const struct policy *policy)
{
    struct policy_draft draft;

    lineage_start(&draft, NULL, &policy->source);
    return message_pack(&draft.record.base);
}

static struct parsing *parse_as_next(const struct fabric *fabric, struct parsing_order order)
{
    const struct policy_history *history = fabric->policy_history;

    order.found = history->current ? history->current->found_partitions : NULL;
    order.replaced = history->policy;
    order.replaced_id = fabric_policy_id(fabric);
    return parsing_start(&fabric->jobs, &order);
}

struct parsing *policy_decode(const struct fabric *fabric, struct bytes bytes)
{
    return parse_as_next(
        fabric,
        (struct parsing_order){.record = bytes.data ? bytes : (struct bytes){xcalloc(0, 1), 0}});
}

struct parsing *fabric_policy_earlier(const struct fabric *fabric, uint64_t *generation,
                                      struct error *error)
{
    const State__Policy *previous = generations_latest(fabric);
    struct policy_source source;

    if (*generation && *generation == fabric_policy_generation(fabric))
        return parse_as_next(
            fabric, (struct parsing_order){.source = policy_source_copy(&fabric->policy->source)});
    bool archived = fabric_policy_is_archived(fabric);
    if (!previous || (archived && previous->n_earlier == 0)) {
        fail_with(error, "there is no earlier policy to go back to");
        return NULL;
    }
    if (!*generation)
        *generation = archived ? previous->earlier[0]->generation : previous->generation;
    if (!generations_restore(previous, *generation, &source, error))
        return NULL;
    return parse_as_next(fabric, (struct parsing_order){.source = source});
}

void fabric_policy_sign(struct fabric *fabric, const char *node, int64_t (*wall_clock_ms)(void))
{
    fabric->policy_history->node = node;
    fabric->policy_history->wall_clock_ms = wall_clock_ms;
}

bool fabric_policy_is_large(const struct fabric *fabric)
{
    return policy_record_is_large(fabric->policy_history->current);
}

void fabric_policy_archive(struct fabric *fabric)
{
    if (fabric->policy_history->current && !fabric_policy_is_archived(fabric))
        generations_push(fabric, fabric->policy_history->current);
}

bool fabric_policy_change(struct fabric *fabric, const struct policy *policy,
                          const struct policy_author *author)
{
    struct policy_history *history = fabric->policy_history;
    const State__Policy *current = history->current;
    bool differs = !current || policy_differences(fabric->policy, policy);
    struct policy_draft draft;
    State__PolicyChange change = STATE__POLICY_CHANGE__INIT;
    struct policy_summary summary;

    if (!differs && !current->conflict)
        return false;
    lineage_start(&draft, current, &policy->source);
    draft.record.change = &change;
    change.cause = (char *)author->cause;
    change.node = (char *)(author->node ? author->node : history->node);
    change.has_uid = author->uid != NO_USER;
    change.uid = author->uid;
    change.has_time_ms = history->wall_clock_ms != NULL;
    change.time_ms = history->wall_clock_ms ? history->wall_clock_ms() : 0;
    change.has_restored = author->restores != 0;
    change.restored = author->restores;
    if (current) {
        summary = policy->summary && policy->summary_since == current->id
                      ? *policy->summary
                      : policy_summarise(fabric->policy, policy);
        change.has_parts = true;
        change.parts = summary.parts;
        change.summary = summary.parts ? summary.text : NULL;
        lineage_add_parent(&draft, current, fabric->policy->m_key);
        if (differs)
            fabric_policy_archive(fabric);
    }
    fabric_policy_put(fabric, &draft.record, policy);
    return true;
}

bool fabric_policy_seed(struct fabric *fabric, const struct policy *own)
{
    struct policy_author author = {.cause = "first start", .uid = NO_USER};

    return !fabric->policy_history->current && fabric_policy_change(fabric, own, &author);
}

void fabric_policy_inherit(struct fabric *fabric, const struct policy *policy)
{
    State__Policy record = *fabric->policy_history->current;

    record.found_partitions = policy->found;
    fabric_policy_put(fabric, &record, policy);
}
