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

static void load(struct parsing *parsing, const struct policy_source *source, const char *found)
{
    struct policy *policy = parsing->policy = policy_load(source, &parsing->error);

    if (!policy)
        return;
    policy_use_found(policy, parsing->found ? found_text_beside(source, parsing->found) : found);
    if (parsing->replaced) {
        struct policy_summary summary = policy_summarise(parsing->replaced, policy);

        policy->summary = xmemdup(&summary, sizeof(summary));
        policy->summary_since = parsing->order.replaced_id;
    }
}

static void load_record(struct parsing *parsing, struct bytes packed)
{
    parsing->record = state__policy__unpack(NULL, packed.size, packed.data);
    if (!parsing->record) {
        fail_with(&parsing->error, "the request holds no policy");
        return;
    }

    struct policy_source source = source_of_record(parsing->record);
    load(parsing, &source, parsing->record->found_partitions);
}

static void parse(struct job *job)
{
    struct parsing *parsing = (struct parsing *)job;
    struct parsing_order *order = &parsing->order;

    if (order->record.data)
        load_record(parsing, order->record);
    else
        load(parsing, &order->source, NULL);
    policy_source_free(&order->source);
    bytes_free(order->record);
    free(parsing->found);
}

static void conclude(struct parsing *parsing)
{
    parsing->over = true;
    policy_free(parsing->replaced);
}

static void end(struct job *job)
{
    struct parsing *parsing = (struct parsing *)job;

    conclude(parsing);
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
        conclude(parsing);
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
