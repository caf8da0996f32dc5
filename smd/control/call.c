#include "smd/control/call.h"

#include <stdarg.h>
#include <utlist.h>

#include "base/message.h"
#include "smd/control/background.h"
#include "smd/mad/requests.h"

#define DEFAULT_TIMEOUT (10 * SECOND)

struct call *call_new(struct control *control, usec_t now)
{
    struct call *call = xcalloc(1, sizeof(*call));

    *call = (struct call){
        .control = control,
        .env = &control->env,
        .manager = control->env.manager,
        .fabric = control->fabric,
        .status = &control->status,
        .asked = control->name,
        .uid = NO_USER,
        .began = now,
        .now = now,
        .id = random_next(&control->env.seed),
        .told_at = now,
    };
    DL_APPEND(control->calls, call);
    return call;
}

void call_free(struct call *call)
{
    call_enter(call, CALL_OVER);
    DL_DELETE(call->control->calls, call);
    if (call->state && call->command->release)
        call->command->release(call->state);
    config_free(call->files);
    free(call->files_failure);
    free(call->state);
    bytes_free(call->attachment);
    json_decref(call->arguments);
    json_decref(call->result);
    free(call);
}

void call_begin(struct call *call, const struct command *command)
{
    usec_t usual = command->list ? WALK_TIMEOUT : DEFAULT_TIMEOUT;

    call->command = command;
    if (command->state_size)
        call->state = xcalloc(1, command->state_size);
    call->deadline = call->now + (command->timeout ? command->timeout : usual);
    if (call->origin[0])
        call_enter(call, CALL_RUN);
    else
        call_enter(call, command->prepare ? CALL_PREPARE : CALL_ROUTE);
}

void call_enter(struct call *call, enum call_stage stage)
{
    const struct sm *sm = manager_sm(call->manager);

    if (stage == CALL_OVER && sm)
        requests_cancel(sm->requests, call);
    call->stage = stage;
    call->round = 0;
    call->marked = false;
    call->due = call->now;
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

static void send_reply(struct call *call, Control__Reply *reply)
{
    const struct control_env *env = call->env;
    bool failed = reply->kind == CONTROL__REPLY__KIND__FAILED;

    call->told_at = call->now;
    if (call->background && call->background->outcome)
        keep_outcome(call->background->outcome, reply);
    if (call->background && call->background->hear) {
        call->background->hear(call->background, reply);
    } else if (call->origin[0]) {
        Control__Relayed relayed = CONTROL__RELAYED__INIT;

        relayed.has_call = true;
        relayed.call = call->id;
        relayed.reply = reply;
        manager_send(env->manager, call->origin, CHANNEL_COMMAND, &relayed.base);
    } else if (call->client) {
        struct bytes packed = message_pack(&reply->base);

        env->reply(env->context, call->client, packed,
                   failed || reply->kind == CONTROL__REPLY__KIND__DONE);
        bytes_free(packed);
    } else if (failed) {
        log_error("%s: %s", call->command ? call->command->name : "command", reply->text);
    }
}

void call_tell(struct call *call, Control__Reply__Kind kind, const char *text)
{
    Control__Reply reply = CONTROL__REPLY__INIT;

    reply.kind = kind;
    reply.text = (char *)text;
    send_reply(call, &reply);
}

/* Takes the value. */
static void tell_json(struct call *call, Control__Reply__Kind kind, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));

    if (text)
        call_tell(call, kind, text);
    else
        call_fail(call, "the result could not be encoded");
    free(text);
    json_decref(value);
}

void call_done(struct call *call, json_t *result)
{
    if (call->stage == CALL_PREPARE || call->stage == CALL_OVER) {
        json_decref(result);
        call_enter(call, call->stage == CALL_PREPARE ? CALL_ROUTE : CALL_OVER);
    } else if (call->stage != CALL_CONCLUDE && call->command->conclude && !call->origin[0]) {
        json_decref(call->result);
        call->result = result;
        call_enter(call, CALL_CONCLUDE);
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
    tell_json(call, CONTROL__REPLY__KIND__DONE, result);
    call_enter(call, CALL_OVER);
}

void call_restart(struct call *call)
{
    json_decref(call->result);
    call->result = NULL;
    call_enter(call, CALL_PREPARE);
}

void call_send_to(struct call *call, const char *node)
{
    snprintf(call->node, sizeof(call->node), "%s", node ? node : "");
    call_done(call, NULL);
}

void call_send_to_named_node(struct call *call)
{
    call_send_to(call, call_text(call, "node"));
}

PRINTF_LIKE(3, 0)
static void fail(struct call *call, bool temporary, const char *format, va_list args)
{
    Control__Reply reply = CONTROL__REPLY__INIT;
    char text[FAILURE_SIZE];

    vsnprintf(text, sizeof(text), format, args);
    reply.kind = CONTROL__REPLY__KIND__FAILED;
    reply.text = text;
    reply.has_temporary = reply.temporary = temporary;
    if (call->stage != CALL_OVER)
        send_reply(call, &reply);
    call_enter(call, CALL_OVER);
}

bool call_fail(struct call *call, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    fail(call, false, format, args);
    va_end(args);
    return false;
}

bool call_fail_for_now(struct call *call, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    fail(call, true, format, args);
    va_end(args);
    return false;
}

void call_part(struct call *call, json_t *part)
{
    if (call->stage == CALL_OVER)
        json_decref(part);
    else
        tell_json(call, CONTROL__REPLY__KIND__PART, part);
    call->sliced = true;
    call->due = call->now;
}

void call_attach(struct call *call, struct bytes bytes)
{
    Control__Reply reply = CONTROL__REPLY__INIT;

    reply.kind = CONTROL__REPLY__KIND__PART;
    reply.text = "{}";
    reply.has_attachment = true;
    reply.attachment = to_wire(bytes);
    if (call->client)
        send_reply(call, &reply);
}

void call_progress(struct call *call, const char *format, ...)
{
    char line[sizeof(call->progress)];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    if (strcmp(line, call->progress) == 0)
        return;
    memcpy(call->progress, line, sizeof(line));
    call_tell(call, CONTROL__REPLY__KIND__PROGRESS, line);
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
    if (!call->marked)
        call->mark = journal_mark(&call->fabric->journal);
    call->marked = true;
    return journal_committed(&call->fabric->journal, call->mark);
}

bool call_try_files(struct call *call, bool adopt, const struct config **config, const char **why)
{
    if (!call->files_requested) {
        call->files_requested = true;
        call->adopts_files = adopt;
        call->env->read_files(call->env->context, call->id, adopt);
    }
    *config = call->files;
    *why = call->files_failure;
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
