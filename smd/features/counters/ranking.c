#include "smd/features/counters/ranking.h"

#include "base/compare.h"

/* A counter that has run up to its maximum shows no rate any more, and is the worst of all. */
static double score(const struct trend *trend, enum condition condition)
{
    struct rise rise = trend_rise(trend);

    switch (condition) {
    case CONDITION_ERRING:
    case CONDITION_ERRORS:
        return trend->erring && trend->last.saturated & COUNTER_BIT(trend->cause)
                   ? (double)UINT64_MAX
                   : rise_per_second(&rise, 0, ERRORS_END);
    case CONDITION_SATURATED:
    case CONDITION_OLD_ERRORS:
        return trend->sums[SUM_ERRORS];
    default:
        return rise_per_second(&rise, ERRORS_END, TROUBLES_END);
    }
}

struct ranked ranked_of(const struct port *port, const struct trend *trend,
                        enum condition condition)
{
    return (struct ranked){port->node->guid, score(trend, condition), port->number, condition};
}

void ranking_add(struct ranking *ranking, struct ranked port)
{
    ranking->list =
        grow(ranking->list, &ranking->capacity, ranking->count + 1, sizeof(*ranking->list));
    ranking->list[ranking->count++] = port;
}

static int worst_first(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;

    if (a->condition != b->condition)
        return COMPARE(a->condition, b->condition);
    if (a->score != b->score)
        return COMPARE(b->score, a->score);
    return a->guid != b->guid ? COMPARE(a->guid, b->guid) : COMPARE(a->number, b->number);
}

void ranking_sort(struct ranking *ranking)
{
    if (ranking->count)
        qsort(ranking->list, ranking->count, sizeof(*ranking->list), worst_first);
}

void ranking_cut(struct ranking *ranking, size_t count)
{
    ranking_sort(ranking);
    ranking->count = MIN(ranking->count, count);
}

/* Once the ranking has `most` ports, its first `most` are always sorted. */
void ranking_offer(struct ranking *ranking, struct ranked port, size_t most)
{
    if (ranking->count >= most && worst_first(&port, &ranking->list[most - 1]) > 0)
        return;
    ranking_add(ranking, port);
    if (ranking->count == most || ranking->count == 4 * most)
        ranking_cut(ranking, most);
}
