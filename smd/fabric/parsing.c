#include "smd/fabric/parsing.h"

#include "smd/policy/changes.h"
#include "smd/policy/parts.h"

#define BRIEF_SIZE_MAX ((size_t)64 << 10)

struct parsing {
    struct job job;
    bool over, abandoned;

    /* The job's, until it is over. */
    struct policy_source source;
    char *found;
    struct policy *replaced; /* only read there */
    uint64_t replaced_id;
    struct policy *policy;
    struct error error;
};

bool parsing_is_brief(const struct policy_source *source, const char *found)
{
    return policy_source_size(source) + (found ? strlen(found) : 0) <= BRIEF_SIZE_MAX;
}

static void parse(struct job *job)
{
    struct parsing *parsing = (struct parsing *)job;

    parsing->policy = policy_load(&parsing->source, &parsing->error);
    if (parsing->policy)
        policy_use_found(parsing->policy, parsing->found);
    if (parsing->policy && parsing->replaced) {
        struct policy_summary summary = policy_summarise(parsing->replaced, parsing->policy);

        parsing->policy->summary = xmemdup(&summary, sizeof(summary));
        parsing->policy->summary_since = parsing->replaced_id;
    }
    policy_source_free(&parsing->source);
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
                 (!order->replaced || parsing_is_brief(&order->replaced->source, NULL));

    parsing->job = (struct job){parse, end};
    parsing->source = policy_source_copy(&order->source);
    parsing->found = order->found ? xstrdup(order->found) : NULL;
    parsing->replaced = order->replaced ? policy_hold(order->replaced) : NULL;
    parsing->replaced_id = order->replaced_id;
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

void parsing_free(struct parsing *parsing)
{
    if (!parsing)
        return;
    parsing->abandoned = true;
    if (!parsing->over)
        return;
    policy_free(parsing->policy);
    free(parsing);
}
