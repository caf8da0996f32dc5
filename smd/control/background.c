#include "smd/control/background.h"

#include "smd/control/health.h"
#include "smd/control/task.h"

#define PAUSE_MIN (20 * MSEC)
#define PAUSE_MAX (60 * SECOND)

struct call *background_start(struct background *background, struct control *control, usec_t now,
                              const struct command *command)
{
    struct task *task = task_new(control, now);

    if (background->task)
        background->task->background = NULL;
    background->task = task;
    task->background = background;
    task->call.arguments = json_object();
    task_begin(task, command);
    return &task->call;
}

void background_end(struct background *background, usec_t now)
{
    background->task = NULL;
    background->due = now + background->pause;
    background->pause = MIN(MAX(2 * background->pause, PAUSE_MIN), PAUSE_MAX);
}

usec_t background_repeat(struct background *background, struct control *control, usec_t now,
                         const struct command *command, bool wanted)
{
    if (!wanted)
        background->due = background->pause = 0;
    if (!wanted || background->task)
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
    return !background->task && (!wanted || background->pause > SECOND);
}
