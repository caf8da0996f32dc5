#include "smd/control/background.h"

#include "smd/control/health.h"

#define PAUSE_MIN (20 * MSEC)
#define PAUSE_MAX (60 * SECOND)

struct call *background_start(struct background *background, struct control *control, usec_t now,
                              const struct command *command)
{
    struct call *call = call_new(control, now);

    if (background->call)
        background->call->background = NULL;
    background->call = call;
    call->background = background;
    call->arguments = json_object();
    call_begin(call, command);
    return call;
}

void background_end(struct background *background, usec_t now)
{
    background->call = NULL;
    background->due = now + background->pause;
    background->pause = MIN(MAX(2 * background->pause, PAUSE_MIN), PAUSE_MAX);
}

usec_t background_repeat(struct background *background, struct control *control, usec_t now,
                         const struct command *command, bool wanted)
{
    if (!wanted)
        background->due = background->pause = 0;
    if (!wanted || background->call)
        return NEVER;
    manager_status(control->env.manager, now, &control->status);
    if (!self_is_in_touch(&control->status))
        return NEVER;
    if (now < background->due)
        return background->due;
    background_start(background, control, now, command);
    return now;
}

bool background_is_done(const struct background *background, bool wanted)
{
    return !background->call && (!wanted || background->pause > SECOND);
}
