#include "smd/core/parsing.h"

#include "smd/config/changes.h"
#include "smd/core/lineage.h"

struct parsing {
    struct job job;
    bool over, abandoned;

    /* The job's, until it is over. */
    struct parsing_order order;
    char *found;
    struct policy *replaced; /* only read there */
    State__Policy *record;
    struct policy *policy;
    struct error error;
};

bool parsing_is_brief(const struct policy_source *source, const char *found)
{
    return policy_source_size(source) + (found ? strlen(found) : 0) <= BRIEF_SIZE_MAX;
}

static void load(struct parsing *parsing)
{
    const State__Policy *record = parsing->record;
    struct policy_source source = record ? source_of_record(record) : parsing->order.source;
    struct policy *policy = parsing->policy = policy_load(&source, &parsing->error);

    if (!policy)
        return;
    if (parsing->found)
        policy_use_found(policy, found_text_beside(&source, parsing->found));
    else if (record)
        policy_use_found(policy, record->found_partitions);
    if (parsing->replaced) {
        struct policy_summary summary = policy_summarise(parsing->replaced, policy);

        policy->summary = xmemdup(&summary, sizeof(summary));
        policy->summary_since = parsing->order.replaced_id;
    }
}

static void parse(struct job *job)
{
    struct parsing *parsing = (struct parsing *)job;
    struct bytes packed = parsing->order.record;

    if (packed.data && !(parsing->record = state__policy__unpack(NULL, packed.size, packed.data)))
        fail_with(&parsing->error, "the request holds no policy");
    else
        load(parsing);
    policy_source_free(&parsing->order.source);
    bytes_free(packed);
    free(parsing->found);
}

static void end(struct job *job)
{
    struct parsing *parsing = (struct parsing *)job;

    parsing->over = true;
    policy_free(parsing->replaced);
    if (parsing->abandoned)
        parsing_free(parsing);
}

struct parsing *parsing_start(const struct job_runner *jobs, const struct parsing_order *order)
{
    struct parsing *parsing = xcalloc(1, sizeof(*parsing));
    bool brief = parsing_is_brief(&order->source, order->found) &&
                 order->record.size <= BRIEF_SIZE_MAX &&
                 (!order->replaced || parsing_is_brief(&order->replaced->source, NULL));

    parsing->job = (struct job){parse, end};
    parsing->order = *order;
    parsing->found = order->found ? xstrdup(order->found) : NULL;
    parsing->replaced = order->replaced ? policy_hold(order->replaced) : NULL;
    if (jobs->start && !brief) {
        jobs->start(jobs->context, &parsing->job);
    } else {
        parse(&parsing->job);
        parsing->over = true;
        policy_free(parsing->replaced);
    }
    return parsing;
}

bool parsing_is_over(const struct parsing *parsing)
{
    return parsing->over;
}

struct policy *parsing_result(const struct parsing *parsing, struct error *error)
{
    assert(parsing->over);
    if (parsing->policy)
        return policy_hold(parsing->policy);
    *error = parsing->error;
    return NULL;
}

const struct policy *parsing_policy(const struct parsing *parsing)
{
    return parsing && parsing->over ? parsing->policy : NULL;
}

const State__Policy *parsing_record(const struct parsing *parsing)
{
    assert(parsing->over);
    return parsing->record;
}

void parsing_free(struct parsing *parsing)
{
    if (!parsing)
        return;
    parsing->abandoned = true;
    if (!parsing->over)
        return;
    policy_free(parsing->policy);
    state__policy__free_unpacked(parsing->record, NULL);
    free(parsing);
}

struct disposal {
    struct job job;
    struct policy *policy;
};

static void dispose(struct job *job)
{
    policy_free(((struct disposal *)job)->policy);
}

static void free_job(struct job *job)
{
    free(job);
}

void parsed_policy_free(const struct job_runner *jobs, struct policy *policy)
{
    struct disposal disposal = {{dispose, free_job}, policy};

    if (jobs->start && policy && !policy->other_holders &&
        !parsing_is_brief(&policy->source, policy->found))
        jobs->start(jobs->context, xmemdup(&disposal, sizeof(disposal)));
    else
        policy_free(policy);
}
