#include "smd/program/round.h"

#include "smd/topology/reach.h"

#define LATE_AFTER (100 * MSEC)

void round_start(struct sweep *sweep)
{
    sweep->round = (struct round){.phase = sweep->phases};
    sweep->tenure.owed &= ~OWED_ROUND;
    view_begin_pass(sweep->view);
}

void round_start_for_tables(struct sweep *sweep)
{
    sweep->round = (struct round){.phase = sweep->phases, .tables_only = true};
    sweep->tenure.owed &= ~OWED_TABLES;
    view_begin_pass(sweep->view);
    while (!sweep->round.phase->for_tables)
        sweep->round.phase++;
}

enum progress {
    PHASE_DONE,
    PHASE_WAITING,
    PHASE_YIELDING
};

static enum progress visit_devices(struct sweep *sweep, const struct phase *phase,
                                   struct slice *slice)
{
    const struct device_list *list = phase->everyone ? &sweep->view->all : &sweep->view->enrolled;

    while (sweep->round.cursor < list->count) {
        if (sweep->view->queries && window_is_full(sweep->sm->requests->window))
            return PHASE_WAITING;
        if (!slice_has_time(slice))
            return PHASE_YIELDING;
        phase->visit(list->items[sweep->round.cursor++]);
    }
    return PHASE_DONE;
}

static enum progress run_phase(struct sweep *sweep, const struct phase *phase, struct slice *slice)
{
    struct round *round = &sweep->round;

    if ((round->tables_only && !phase->for_tables) ||
        (!round->begun && phase->applies && !phase->applies(sweep)))
        return PHASE_DONE;
    if (sweep->held && !phase->reads_only)
        return PHASE_WAITING;
    if (!round->begun && phase->begin)
        phase->begin(sweep);
    round->begun = true;

    enum progress progress = phase->visit ? visit_devices(sweep, phase, slice) : PHASE_DONE;
    if (progress != PHASE_DONE)
        return progress;
    if (phase->step && !phase->step(sweep))
        return phase->waits || sweep->view->queries || window_is_full(sweep->sm->requests->window)
                   ? PHASE_WAITING
                   : PHASE_YIELDING;
    if (sweep->view->queries)
        return PHASE_WAITING;
    if (phase->end)
        phase->end(sweep);
    return PHASE_DONE;
}

bool round_step(struct sweep *sweep)
{
    struct slice slice = {0}, phases = {0};

    slice_has_time(&phases); /* so that the first phase counts, even if it visits nothing */
    while (sweep->round.phase) {
        const struct phase *phase = sweep->round.phase;

        if (sweep->view->duty == DUTY_NONE) {
            sweep->round.phase = NULL;
        } else if (round_is_past_looking(sweep) &&
                   (sweep->round.outdated || sweep->view->isolated ||
                    reach_is_isolated(sweep->view))) {
            /* Reading is of use whatever is wanted. The devices stay enrolled for the next round.
             */
            if (sweep->view->queries)
                return false;
            sweep->tenure.owed |= (sweep->view->isolated ? 0 : OWED_ROUND) |
                                  (sweep->round.eventful ? OWED_ROUTES : 0) |
                                  (sweep->round.tables_only ? OWED_TABLES : 0);
            sweep->round.phase = NULL;
        } else {
            enum progress progress = run_phase(sweep, phase, &slice);

            if (progress != PHASE_DONE)
                return progress == PHASE_YIELDING;
            sweep->round.phase = phase[1].stage ? phase + 1 : NULL;
            sweep->round.begun = false;
            sweep->round.cursor = 0;
            if (!slice_has_time(&phases))
                return true;
        }
    }
    return false;
}

void intent_mark(struct sweep *sweep)
{
    struct promises *promises = &sweep->tenure.promises;

    if (sweep->view->duty == DUTY_DISCOVERY)
        sweep->view->duty = DUTY_BRING_UP;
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
