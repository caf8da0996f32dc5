/*
 * What a round waits for between publishing and writing. Standbys must know what it will write, and
 * if it writes to ports, promises such as LIDs must be on disk too. Routes promise nothing, so
 * their repair goes ahead of a disk that is late.
 */
#include "smd/program/round.h"

#define LATE_AFTER (100 * MSEC)

void intent_mark(struct sweep *sweep)
{
    struct intent *intent = &sweep->round.intent;

    sweep->serving = true;
    sweep->round.routine = false;
    intent->mark = journal_mark(&sweep->fabric->journal);
    intent->late_at = sweep->now + LATE_AFTER;
    if (intent->promised)
        intent->promise_mark = intent->mark;
    intent->promised = false;
}

static bool is_safe(const struct sweep *sweep)
{
    const struct journal *journal = &sweep->fabric->journal;

    return journal_replicated(journal, sweep->round.intent.mark) &&
           (!sweep->round.intent.writes_ports ||
            journal_committed(journal, sweep->round.intent.promise_mark));
}

bool intent_is_safe_or_late(struct sweep *sweep)
{
    return is_safe(sweep) ||
           (sweep->now >= sweep->round.intent.late_at &&
            journal_replicated(&sweep->fabric->journal, sweep->round.intent.mark));
}

/* Before bring-up there is nothing to repair, and routes must not leave a port's LID behind. */
bool intent_lets_routes_go_ahead(const struct sweep *sweep)
{
    return sweep->round.eventful && !is_safe(sweep) && sweep->subnet_up &&
           !sweep->round.intent.moves_lids;
}

/*
 * News from the fabric may call for another repair, and so breaks the round off. Once the promises
 * that were first put off are on disk, it does not, or a stream of new hosts would never come up.
 */
bool intent_await(struct sweep *sweep)
{
    struct intent *intent = &sweep->round.intent;

    if (is_safe(sweep)) {
        intent->put_off_mark = 0;
        return true;
    }
    if (!round_has_sequel(sweep) || !intent_lets_routes_go_ahead(sweep))
        return false;
    if (!intent->put_off_mark)
        intent->put_off_mark = intent->promise_mark;
    if (journal_committed(&sweep->fabric->journal, intent->put_off_mark))
        return false;
    sweep->round.outdated = sweep->reroute = true;
    return true;
}
