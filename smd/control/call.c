/* What a command may do with its call. */
#include <stdarg.h>

#include "base/message.h"
#include "smd/control/task.h"
#include "smd/mad/requests.h"

static void keep_outcome(json_t *outcome, Control__Reply__Kind kind, const char *text)
{
    if (kind == CONTROL__REPLY__KIND__DONE)
        put(outcome, "result", json_loads(text, 0, NULL));
    else if (kind == CONTROL__REPLY__KIND__FAILED)
        put_text(outcome, "failure", text);
    else if (text[0])
        put_text(outcome, "progress", text);
}

static void send_to_client(const struct task *task, const Control__Reply *reply)
{
    const struct control_env *env = &task->control->env;
    struct bytes packed = message_pack(&reply->base);

    env->reply(env->context, task->client, packed,
               reply->kind == CONTROL__REPLY__KIND__DONE ||
                   reply->kind == CONTROL__REPLY__KIND__FAILED);
    bytes_free(packed);
}

void task_tell(struct task *task, Control__Reply__Kind kind, const char *text)
{
    Control__Reply reply = CONTROL__REPLY__INIT;

    reply.kind = kind;
    reply.text = (char *)text;
    task->told_at = task->call.now;
    if (task == task->control->detached)
        keep_outcome(task->control->outcome, kind, text);
    if (task->origin[0]) {
        Control__Relayed relayed = CONTROL__RELAYED__INIT;

        relayed.has_call = true;
        relayed.call = task->id;
        relayed.reply = &reply;
        relay_to(task->call.manager, task->origin, &relayed);
    } else if (task->client) {
        send_to_client(task, &reply);
    } else if (kind == CONTROL__REPLY__KIND__FAILED) {
        log_error("%s: %s", task->command ? task->command->name : "command", text);
    }
}

/* Takes the value. */
static void tell_json(struct task *task, Control__Reply__Kind kind, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));

    if (text)
        task_tell(task, kind, text);
    else
        call_fail(&task->call, "the result could not be encoded");
    free(text);
    json_decref(value);
}

void task_enter(struct task *task, enum stage stage)
{
    const struct sm *sm = manager_sm(task->call.manager);

    if (stage == STAGE_OVER && sm)
        requests_cancel(sm->requests, &task->call);
    task->stage = stage;
    task->call.round = 0;
    task->due = task->call.now;
}

void call_done(struct call *call, json_t *result)
{
    struct task *task = (struct task *)call;

    if (task->stage == STAGE_PREPARE || task->stage == STAGE_OVER) {
        json_decref(result);
        task_enter(task, task->stage == STAGE_PREPARE ? STAGE_ROUTE : STAGE_OVER);
    } else if (task->stage != STAGE_CONCLUDE && task->command->conclude && !task->origin[0]) {
        call->result = result;
        task_enter(task, STAGE_CONCLUDE);
    } else {
        call_finish(call, result);
    }
}

void call_finish(struct call *call, json_t *result)
{
    tell_json((struct task *)call, CONTROL__REPLY__KIND__DONE, result);
    task_enter((struct task *)call, STAGE_OVER);
}

void call_restart(struct call *call)
{
    json_decref(call->result);
    call->result = NULL;
    task_enter((struct task *)call, STAGE_PREPARE);
}

void call_send_to(struct call *call, const char *node)
{
    snprintf(call->node, sizeof(call->node), "%s", node ? node : "");
    call_done(call, NULL);
}

void call_fail(struct call *call, const char *format, ...)
{
    struct task *task = (struct task *)call;
    char text[FAILURE_SIZE];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    if (task->stage != STAGE_OVER)
        task_tell(task, CONTROL__REPLY__KIND__FAILED, text);
    task_enter(task, STAGE_OVER);
}

void call_part(struct call *call, json_t *part)
{
    struct task *task = (struct task *)call;

    if (task->stage == STAGE_OVER)
        json_decref(part);
    else
        tell_json(task, CONTROL__REPLY__KIND__PART, part);
    task->sliced = true;
    task->due = call->now;
}

void call_attach(struct call *call, struct bytes bytes)
{
    const struct task *task = (struct task *)call;
    Control__Reply reply = CONTROL__REPLY__INIT;

    reply.kind = CONTROL__REPLY__KIND__PART;
    reply.text = "{}";
    reply.has_attachment = true;
    reply.attachment = to_wire(bytes);
    if (task->client)
        send_to_client(task, &reply);
}

void call_progress(struct call *call, const char *format, ...)
{
    struct task *task = (struct task *)call;
    char line[sizeof(task->progress)];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    if (strcmp(line, task->progress) == 0)
        return;
    memcpy(task->progress, line, sizeof(line));
    task_tell(task, CONTROL__REPLY__KIND__PROGRESS, line);
}

const char *call_text(const struct call *call, const char *name)
{
    return json_string_value(json_object_get(call->arguments, name));
}

bool call_flag(const struct call *call, const char *name)
{
    return json_is_true(json_object_get(call->arguments, name));
}

bool call_try_files(struct call *call, bool adopt, const struct config **config, const char **why)
{
    struct task *task = (struct task *)call;
    const struct control_env *env = &task->control->env;

    if (!task->files_requested) {
        task->files_requested = true;
        task->adopts_files = adopt;
        env->read_files(env->context, task->id, adopt);
    }
    *config = task->files;
    *why = task->files_failure;
    return *config || *why;
}

const struct config *call_read_files(struct call *call, bool adopt)
{
    const struct config *config;
    const char *why;

    if (call_try_files(call, adopt, &config, &why) && !config)
        call_fail(call, "%s", why);
    return config;
}

bool call_detach(struct call *call, const char *command, uint64_t *id)
{
    struct control *control = ((struct task *)call)->control;
    Control__Request request = CONTROL__REQUEST__INIT;

    if (control->detached)
        return false;

    struct task *task = task_new(control, call->now);
    control->detached = task;
    json_decref(control->outcome);
    control->outcome = json_pack("{s:o}", "id", json_hex(*id = task->id));
    request.command = (char *)command;
    request.arguments = json_dumps(call->arguments, JSON_COMPACT);
    task_accept(task, &request);
    free(request.arguments);
    return true;
}

const json_t *call_detached_outcome(const struct call *call)
{
    return ((const struct task *)call)->control->outcome;
}
