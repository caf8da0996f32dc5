/* What a node has a master do without being asked, as soon as there is one. */
#include "smd/control/health.h"
#include "smd/control/task.h"
#include "smd/features/files/config.h"
#include "smd/features/lids/import.h"
#include "smd/features/lids/lids.h"

#define PAUSE_MIN (20 * MSEC)
#define PAUSE_MAX (60 * SECOND)

static void begin(struct control *control, struct chore *chore, usec_t now,
                  const struct command *command, uint32_t uid)
{
    struct task *task = task_new(control, now);

    task->call.uid = uid;
    chore->task = task;
    task_begin(task, command);
}

void control_on_start(struct control *control, usec_t now, const struct control_start *start)
{
    own_files_start(&control->files, start);
    if (start->waiting_lids.data)
        lids_add_waiting(manager_fabric(control->env.manager),
                         (const char *)start->waiting_lids.data);
    if (start->fault)
        return;
    control->files.cause = "start";
    control->files.uid = NO_USER;
    begin(control, &control->applying, now, &config_resume_command, NO_USER);
}

void control_on_reload(struct control *control, usec_t now, uint32_t uid)
{
    control->applying.pause = 0;
    begin(control, &control->applying, now, &config_reload_command, uid);
}

void control_on_link_up(struct control *control, const char *peer)
{
    waiting_lids_send(&control->env, peer);
}

/* One that keeps failing is given up on. */
static bool is_done(const struct chore *chore, bool wanted)
{
    return !chore->task && (!wanted || chore->pause > SECOND);
}

static bool lids_wait(const struct control *control)
{
    return lids_count_waiting(manager_fabric(control->env.manager)) > 0;
}

bool control_is_settled(const struct control *control)
{
    return is_done(&control->applying, control->files.cause) &&
           is_done(&control->importing, lids_wait(control));
}

static void note_end(struct chore *chore, const struct task *task)
{
    if (chore->task != task)
        return;
    chore->task = NULL;
    chore->due = task->call.now + chore->pause;
    chore->pause = MIN(MAX(2 * chore->pause, PAUSE_MIN), PAUSE_MAX);
}

void chores_on_task_end(struct control *control, const struct task *task)
{
    note_end(&control->applying, task);
    note_end(&control->importing, task);
}

static usec_t step_chore(struct control *control, struct chore *chore, usec_t now, bool wanted,
                         const struct command *command)
{
    struct manager_status status;

    if (!wanted)
        chore->due = chore->pause = 0;
    if (!wanted || chore->task)
        return NEVER;
    manager_status(control->env.manager, now, &status);
    if (!self_is_in_touch(&status))
        return NEVER;
    if (now < chore->due)
        return chore->due;
    begin(control, chore, now, command, NO_USER);
    return now;
}

usec_t chores_step(struct control *control, usec_t now)
{
    usec_t base = own_files_step(&control->files, now);
    usec_t applying =
        step_chore(control, &control->applying, now, control->files.cause, &config_resume_command);
    usec_t importing =
        step_chore(control, &control->importing, now, lids_wait(control), &import_waiting_command);

    return MIN(base, MIN(applying, importing));
}
