/* Takes a round through its phases, a slice at a time. */
#include "smd/program/round.h"

#include "base/slice.h"

static void enter(struct sweep *sweep, const struct phase *phase)
{
    sweep->round.phase = phase < round_phases + round_phase_count ? phase : NULL;
    sweep->round.begun = false;
    sweep->round.cursor = 0;
}

void round_start(struct sweep *sweep)
{
    sweep->round.number++;
    sweep->round.outdated = false;
    enter(sweep, round_phases);
}

void round_resume_survey(struct sweep *sweep)
{
    sweep->round.outdated = false;
    enter(sweep, &round_phases[PHASE_FIRST_PLAN]);
}

/* Its devices stay enrolled for the next round, which reads again whatever is still owed. */
static void break_off(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->round.devices.count; i++) {
        struct device *device = sweep->round.devices.items[i];

        device->looks = device->misses = 0;
    }
    sweep->round.phase = NULL;
    sweep->round.outdated = !sweep->isolated;
}

enum progress {
    PHASE_DONE,
    PHASE_WAITING,
    PHASE_YIELDING
};

static void prefetch(const void *start, size_t size)
{
    for (size_t at = 0; start && at < size; at += 64)
        __builtin_prefetch((const char *)start + at);
}

/* A large fabric is not in the cache. Each stage follows the pointers that the last one fetched. */
static void look_ahead(const struct device_list *list, size_t at)
{
    if (at + 8 >= list->count)
        return;
    prefetch(list->items[at + 8], sizeof(struct device));
    prefetch(list->items[at + 6]->end, sizeof(struct port));
    prefetch(list->items[at + 4]->end->node, sizeof(struct node));
    prefetch(list->items[at + 4]->end->peer, sizeof(struct port));
    prefetch(notes_of(list->items[at + 2]->end), sizeof(struct notes));
}

static enum progress visit_devices(struct sweep *sweep, const struct phase *phase,
                                   struct slice *slice)
{
    const struct device_list *list = phase->everyone ? &sweep->all : &sweep->round.devices;

    while (sweep->round.cursor < list->count) {
        if (sweep->queries && window_is_full(sweep->requests->window))
            return PHASE_WAITING;
        if (!slice_has_time(slice))
            return PHASE_YIELDING;

        look_ahead(list, sweep->round.cursor);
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
        return phase->waits || sweep->queries || window_is_full(sweep->requests->window)
                   ? PHASE_WAITING
                   : PHASE_YIELDING;
    if (sweep->queries)
        return PHASE_WAITING;
    if (phase->end)
        phase->end(sweep);
    return PHASE_DONE;
}

/* Reading is of use whatever is wanted, so only the later phases are broken off. */
static bool must_break_off(const struct sweep *sweep)
{
    return sweep->round.phase >= &round_phases[PHASE_FIRST_PLAN] &&
           (sweep->round.outdated || sweep->isolated || reach_is_isolated(sweep));
}

bool round_step(struct sweep *sweep)
{
    struct slice slice = {0}, phases = {0};

    slice_has_time(&phases); /* so that the first phase counts, even if it visits nothing */
    while (sweep->round.phase) {
        const struct phase *phase = sweep->round.phase;

        if (sweep->mode == MODE_STOPPED) {
            sweep->round.phase = NULL;
        } else if (must_break_off(sweep)) {
            if (sweep->queries)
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

const char *round_phase_name(const struct sweep *sweep)
{
    return sweep->round.phase && !sweep->round.routine ? sweep->round.phase->name : "idle";
}

bool round_is_looking(const struct sweep *sweep)
{
    return sweep->round.phase == &round_phases[PHASE_LOOK];
}

bool round_is_past_looking(const struct sweep *sweep)
{
    return sweep->round.phase && sweep->round.phase >= &round_phases[PHASE_FIRST_PLAN];
}
