#include "smd/program/round.h"

#include "smd/topology/reach.h"

static void enter(struct sweep *sweep, const struct phase *phase)
{
    sweep->round.phase = phase->stage ? phase : NULL;
    sweep->round.begun = false;
    sweep->round.cursor = 0;
}

void round_start(struct sweep *sweep)
{
    sweep->round = (struct round){.phase = sweep->phases};
    sweep->tenure.owed &= ~OWED_ROUND;
    view_begin_pass(sweep->view);
}

void round_resume_survey(struct sweep *sweep)
{
    sweep->round = (struct round){.phase = sweep->phases};
    while (!round_is_past_looking(sweep))
        sweep->round.phase++;
}

/* The devices stay enrolled for the next round, which reads again whatever is still owed. */
static void break_off(struct sweep *sweep)
{
    if (!sweep->view->isolated)
        sweep->tenure.owed |= OWED_ROUND;
    if (sweep->round.eventful)
        sweep->tenure.owed |= OWED_ROUTES;
    sweep->round.phase = NULL;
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

    if (!round->begun && phase->applies && !phase->applies(sweep))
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

/* Reading is of use whatever is wanted, so only the later phases are broken off. */
static bool must_break_off(const struct sweep *sweep)
{
    return round_is_past_looking(sweep) &&
           (sweep->round.outdated || sweep->view->isolated || reach_is_isolated(sweep->view));
}

bool round_step(struct sweep *sweep)
{
    struct slice slice = {0}, phases = {0};

    slice_has_time(&phases); /* so that the first phase counts, even if it visits nothing */
    while (sweep->round.phase) {
        const struct phase *phase = sweep->round.phase;

        if (sweep->tenure.state == TENURE_NONE) {
            sweep->round.phase = NULL;
        } else if (must_break_off(sweep)) {
            if (sweep->view->queries)
                return false;
            break_off(sweep);
        } else {
            enum progress progress = run_phase(sweep, phase, &slice);

            if (progress != PHASE_DONE)
                return progress == PHASE_YIELDING;
            enter(sweep, phase + 1);
            if (!slice_has_time(&phases))
                return true;
        }
    }
    return false;
}
