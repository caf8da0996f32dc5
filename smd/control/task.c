#include "smd/control/task.h"

#include <utlist.h>

#include "base/message.h"
#include "smd/control/background.h"
#include "smd/control/walk.h"
#include "smd/mad/requests.h"

#define DEFAULT_TIMEOUT (10 * SECOND)

struct task *task_new(struct control *control, usec_t now)
{
    struct task *task = xcalloc(1, sizeof(*task));

    task->id = random_next(&control->env.seed);
    task->told_at = now;
    task->call = (struct call){
        .control = control,
        .env = &control->env,
        .manager = control->env.manager,
        .fabric = control->fabric,
        .status = &control->status,
        .asked = control->name,
        .uid = NO_USER,
        .now = now,
    };
    DL_APPEND(control->tasks, task);
    control->task_count++;
    return task;
}

void task_free(struct task *task)
{
    struct call *call = &task->call;

    task_enter(task, STAGE_OVER);
    DL_DELETE(call->control->tasks, task);
    call->control->task_count--;
    if (call->state && task->command->release)
        task->command->release(call->state);
    config_free(task->files);
    free(task->files_failure);
    free(call->state);
    bytes_free(call->attachment);
    json_decref(call->arguments);
    json_decref(call->result);
    free(task);
}

void task_begin(struct task *task, const struct command *command)
{
    struct call *call = &task->call;
    usec_t usual = command->list ? WALK_TIMEOUT : DEFAULT_TIMEOUT;

    task->command = command;
    if (command->state_size)
        call->state = xcalloc(1, command->state_size);
    task->deadline = call->now + (command->timeout ? command->timeout : usual);
    if (task->origin[0])
        task_enter(task, STAGE_RUN);
    else
        task_enter(task, command->prepare ? STAGE_PREPARE : STAGE_ROUTE);
}

void task_enter(struct task *task, enum stage stage)
{
    const struct sm *sm = manager_sm(task->call.manager);

    if (stage == STAGE_OVER && sm)
        requests_cancel(sm->requests, &task->call);
    task->stage = stage;
    task->call.round = 0;
    task->marked = false;
    task->due = task->call.now;
}

static void keep_outcome(json_t *outcome, const Control__Reply *reply)
{
    if (reply->kind == CONTROL__REPLY__KIND__DONE)
        put(outcome, "result", json_loads(reply->text, 0, NULL));
    else if (reply->kind == CONTROL__REPLY__KIND__FAILED)
        put_text(outcome, "failure", reply->text);
    else if (reply->text[0])
        put_text(outcome, "progress", reply->text);
}

void task_reply(struct task *task, Control__Reply *reply)
{
    const struct control_env *env = task->call.env;
    bool failed = reply->kind == CONTROL__REPLY__KIND__FAILED;

    task->told_at = task->call.now;
    if (task->background && task->background->outcome)
        keep_outcome(task->background->outcome, reply);
    if (task->origin[0]) {
        Control__Relayed relayed = CONTROL__RELAYED__INIT;

        relayed.has_call = true;
        relayed.call = task->id;
        relayed.reply = reply;
        manager_send(env->manager, task->origin, CHANNEL_COMMAND, &relayed.base);
    } else if (task->client) {
        struct bytes packed = message_pack(&reply->base);

        env->reply(env->context, task->client, packed,
                   failed || reply->kind == CONTROL__REPLY__KIND__DONE);
        bytes_free(packed);
    } else if (failed) {
        log_error("%s: %s", task->command ? task->command->name : "command", reply->text);
    }
}

void task_tell(struct task *task, Control__Reply__Kind kind, const char *text)
{
    Control__Reply reply = CONTROL__REPLY__INIT;

    reply.kind = kind;
    reply.text = (char *)text;
    task_reply(task, &reply);
}
