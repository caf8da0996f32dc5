#include "smd/program/intent.h"

#define LATE_AFTER (100 * MSEC)

void intent_mark(struct sweep *sweep)
{
    struct promises *promises = &sweep->tenure.promises;

    if (sweep->tenure.state == TENURE_DISCOVERING)
        tenure_enter(sweep, TENURE_BRINGING_UP);
    sweep->view->news |= NEWS_EVENT;
    sweep->round.mark = journal_mark(&sweep->fabric->journal);
    sweep->round.late_at = sweep->view->now + LATE_AFTER;
    if (promises->unmarked)
        promises->mark = sweep->round.mark;
    promises->unmarked = false;
}

static bool is_safe(const struct sweep *sweep)
{
    const struct journal *journal = &sweep->fabric->journal;

    return journal_replicated(journal, sweep->round.mark) &&
           (!sweep->round.writes_ports || journal_committed(journal, sweep->tenure.promises.mark));
}

bool intent_is_safe_or_late(struct sweep *sweep)
{
    return is_safe(sweep) || (sweep->view->now >= sweep->round.late_at &&
                              journal_replicated(&sweep->fabric->journal, sweep->round.mark));
}

/* Before bring-up there is nothing to repair, and routes must not leave a port's LID behind. */
bool intent_lets_routes_go_ahead(const struct sweep *sweep)
{
    return sweep->round.eventful && !is_safe(sweep) && subnet_is_up(sweep) &&
           !sweep->round.moves_lids;
}

/*
 * News from the fabric may call for another repair, and so breaks the round off. Once the promises
 * that were first put off are on disk, it does not, or a stream of new hosts would never come up.
 */
bool intent_await(struct sweep *sweep)
{
    struct promises *promises = &sweep->tenure.promises;

    if (is_safe(sweep)) {
        promises->put_off_mark = 0;
        return true;
    }
    if (!round_has_sequel(sweep) || !intent_lets_routes_go_ahead(sweep))
        return false;
    if (!promises->put_off_mark)
        promises->put_off_mark = promises->mark;
    if (journal_committed(&sweep->fabric->journal, promises->put_off_mark))
        return false;
    sweep->round.outdated = true;
    return true;
}
