#include "smd/program/state.h"

bool takeover_inherits(const struct sweep *sweep)
{
    return sweep->view->duty == DUTY_TAKEOVER && !(sweep->tenure.owed & OWED_FULL_LOOK) &&
           sweep->view->own;
}

void sweep_owe(struct sweep *sweep, unsigned work)
{
    sweep->tenure.owed |= work;
    sweep->view->news |= NEWS_EVENT;
}

bool sweep_take_owed(struct sweep *sweep, enum owed work)
{
    bool owed = sweep->tenure.owed & work;

    sweep->tenure.owed &= ~work;
    return owed;
}

void sweep_replan(struct sweep *sweep)
{
    sweep_owe(sweep, OWED_PLAN | OWED_ROUTES);
    sweep->round.outdated |= round_is_past_looking(sweep);
}

bool round_is_eventful(const struct sweep *sweep)
{
    return sweep->round.eventful;
}

bool round_is_past_looking(const struct sweep *sweep)
{
    return sweep->round.phase && sweep->round.phase->stage >= STAGE_ENROL;
}

bool round_has_sequel(const struct sweep *sweep)
{
    return sweep->view->queue.count > 0 || sweep->tenure.owed & OWED_FULL_LOOK;
}

/* What is wanted now may not be committed. The next round takes the device up again. */
void round_set(struct port *port, uint16_t attribute, uint32_t modifier, const uint8_t *data,
               answer_handler *handler)
{
    if (!sweep_of(device_of(port))->round.outdated)
        ask_set(port, attribute, modifier, data, handler);
}
