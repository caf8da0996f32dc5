#include "smd/control/call.h"

#include <stdarg.h>

#include "base/message.h"
#include "smd/control/task.h"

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

void call_done(struct call *call, json_t *result)
{
    struct task *task = (struct task *)call;

    if (task->stage == STAGE_PREPARE || task->stage == STAGE_OVER) {
        json_decref(result);
        task_enter(task, task->stage == STAGE_PREPARE ? STAGE_ROUTE : STAGE_OVER);
    } else if (task->stage != STAGE_CONCLUDE && task->command->conclude && !task->origin[0]) {
        json_decref(call->result);
        call->result = result;
        task_enter(task, STAGE_CONCLUDE);
    } else {
        call_finish(call, result);
    }
}

void call_done_with_result(struct call *call)
{
    call_done(call, json_incref(call->result));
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
    struct task *task = (struct task *)call;

    snprintf(task->node, sizeof(task->node), "%s", node ? node : "");
    call_done(call, NULL);
}

void call_send_to_named_node(struct call *call)
{
    call_send_to(call, call_text(call, "node"));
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
    struct task *task = (struct task *)call;
    Control__Reply reply = CONTROL__REPLY__INIT;

    reply.kind = CONTROL__REPLY__KIND__PART;
    reply.text = "{}";
    reply.has_attachment = true;
    reply.attachment = to_wire(bytes);
    if (task->client)
        task_reply(task, &reply);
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
    return flag_of(call->arguments, name);
}

bool call_is_committed(struct call *call)
{
    struct task *task = (struct task *)call;

    if (!task->marked)
        task->mark = journal_mark(&call->fabric->journal);
    task->marked = true;
    return journal_committed(&call->fabric->journal, task->mark);
}

bool call_try_files(struct call *call, bool adopt, const struct config **config, const char **why)
{
    struct task *task = (struct task *)call;

    if (!task->files_requested) {
        task->files_requested = true;
        task->adopts_files = adopt;
        call->env->read_files(call->env->context, task->id, adopt);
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
