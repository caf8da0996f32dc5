#include "smd/control/control.h"

#include <utlist.h>

#include "base/activity.h"
#include "base/message.h"
#include "smd/control/background.h"
#include "smd/control/last_seen.h"
#include "smd/control/list.h"
#include "smd/core/policy_change.h"

#define CONTROL_VERSION 2 /* 2: config rollback takes a generation */
#define ARGUMENTS_SIZE_MAX ((size_t)1 << 20)
#define ROUND_INTERVAL (2 * MSEC)

/* A waiting call sends an empty line of progress, so that silence means a fault. */
#define SIGN_OF_LIFE_INTERVAL SECOND
#define SILENCE_MAX (3 * SECOND)

static struct call *find_call(const struct control *control, uint64_t id)
{
    struct call *call;

    LL_SEARCH_SCALAR(control->calls, call, id, id);
    return call;
}

bool control_give_files(struct control *control, uint64_t id, struct config *config,
                        const char *failure)
{
    struct call *call = find_call(control, id);

    if (!call || call->files || call->files_failure)
        return false;
    if (config)
        call->files = config_hold(config);
    else
        call->files_failure = xasprintf("%s%s%s", call->origin[0] ? control->name : "",
                                        call->origin[0] ? ": " : "", failure);
    return call->adopts_files;
}

static size_t count_like(const struct call *call)
{
    size_t count = 0;

    for (const struct call *each = call->control->calls; each; each = each->next)
        count += each->for_program == call->for_program;
    return count;
}

/* Starts the call, or fails it. */
static void call_accept(struct call *call, Control__Request *request)
{
    const char *arguments = request->arguments ? request->arguments : "{}";

    call->command = command_find(request->command);
    if (strlen(arguments) <= ARGUMENTS_SIZE_MAX)
        call->arguments = json_loads(arguments, 0, NULL);
    if (!call->command) {
        call_fail(call, "smd " SMD_VERSION " has no command \"%.64s\"", request->command);
    } else if (request->version > CONTROL_VERSION) {
        call_fail(call, "smd " SMD_VERSION " on node %s is too old for this form of \"%s\"",
                  call->control->name, call->command->name);
    } else if (!json_is_object(call->arguments)) {
        call_fail(call, "the arguments are malformed, or too long");
    } else if (count_like(call) > CONTROL_CALLS_MAX) {
        call_fail_for_now(call, "%d commands are running already", CONTROL_CALLS_MAX);
    } else {
        call->attachment = take_from_wire(&request->attachment);
        call->version = request->version;
        call_begin(call, call->command);
    }
}

void control_on_request(struct control *control, usec_t now, uint64_t client, struct bytes message)
{
    Control__Request *request = message.size <= CONTROL_REQUEST_MAX
                                    ? control__request__unpack(NULL, message.size, message.data)
                                    : NULL;
    struct call *call = call_new(control, now);

    call->client = client;
    if (control->env.user_of)
        call->uid = control->env.user_of(control->env.context, client);
    if (request)
        call_accept(call, request);
    else
        call_fail(call, "the request is malformed, or too long");
    control__request__free_unpacked(request, NULL);
}

void control_on_hangup(struct control *control, uint64_t client)
{
    for (struct call *call = control->calls; call; call = call->next)
        if (call->client == client)
            call->client = 0;
}

static void accept_reply(struct call *call, usec_t now, const Control__Reply *reply)
{
    call->now = call->heard_at = now;
    if (reply->kind == CONTROL__REPLY__KIND__FAILED) {
        (reply->temporary ? call_fail_for_now : call_fail)(call, "%s", reply->text);
    } else if (reply->kind == CONTROL__REPLY__KIND__DONE) {
        json_t *result = json_loads(reply->text, 0, NULL);

        if (result)
            call_done(call, result);
        else
            call_fail(call, "node %s gave a malformed result", call->node);
    } else {
        call_tell(call, reply->kind, reply->text);
    }
}

static void on_relayed(void *context, usec_t now, const char *from, struct bytes message)
{
    Control__Relayed *relayed = control__relayed__unpack(NULL, message.size, message.data);
    struct control *control = context;

    if (relayed && relayed->request) {
        struct call *call = call_new(control, now);

        call->id = relayed->call;
        snprintf(call->origin, sizeof(call->origin), "%s", from);
        call->asked = call->origin;
        call->uid = relayed->request->has_uid ? relayed->request->uid : NO_USER;
        call->for_program = relayed->request->for_program;
        call_accept(call, relayed->request);
        /* A change made after its client was told of a failure could undo that client's next. */
        if (relayed->request->has_patience_ms)
            call->deadline =
                MIN(call->deadline, now + (usec_t)relayed->request->patience_ms * MSEC);
    } else if (relayed && relayed->reply) {
        struct call *call = find_call(control, relayed->call);

        if (call && call->stage == CALL_AWAY)
            accept_reply(call, now, relayed->reply);
    } else if (relayed) {
        FOR_EACH_FEATURE (feature, control)
            if (feature->control->receive)
                feature->control->receive(control, relayed);
    }
    control__relayed__free_unpacked(relayed, NULL);
}

static void send_away(struct call *call)
{
    Control__Request request = CONTROL__REQUEST__INIT;
    Control__Relayed relayed = CONTROL__RELAYED__INIT;

    request.command = (char *)call->command->name;
    request.arguments = json_dumps(call->arguments, JSON_COMPACT);
    request.has_attachment = call->attachment.size > 0;
    request.attachment = to_wire(call->attachment);
    request.has_version = call->version > request.version;
    request.version = MAX(call->version, request.version);
    request.has_uid = call->uid != NO_USER;
    request.uid = call->uid;
    request.has_for_program = request.for_program = request.has_patience_ms = call->for_program;
    request.patience_ms = (uint32_t)((MAX(call->deadline, call->now) - call->now) / MSEC);
    relayed.has_call = true;
    relayed.call = call->id;
    relayed.request = &request;
    manager_send(call->manager, call->node, CHANNEL_COMMAND, &relayed.base);
    free(request.arguments);
    call->heard_at = call->now;
    call_enter(call, CALL_AWAY);
}

static void route(struct call *call)
{
    const struct manager_status *status = call->status;
    const struct node_status *node = status->self;

    if (call->command->on_master)
        node = status->master;
    else if (call->node[0])
        node = status_node(status, call->node);

    if (!node && call->command->on_master) {
        call_fail_for_now(call, "no node of the cluster is master");
    } else if (!node) {
        call_fail(call, "the cluster has no node %s", call->node);
    } else if (node == status->self) {
        call_enter(call, CALL_RUN);
    } else if (!node->reachable) {
        call_fail_for_now(call, "node %s is out of reach of the management network", node->name);
    } else {
        memcpy(call->node, node->name, sizeof(call->node));
        send_away(call);
    }
}

static bool may_run(struct call *call)
{
    const struct manager_status *status = call->status;

    if (!call->command->on_master)
        return true;
    if (status->master != status->self || (call->round && status->epoch != call->epoch))
        return call_fail_for_now(call, "node %s stopped being master meanwhile",
                                 status->self->name);
    call->epoch = status->epoch;
    return manager_may_write(call->manager);
}

static void warn_if_stale(struct call *call)
{
    const char *remark = "is not in sync with a master, so this may be out of date";

    if ((call->command->reads_replica || call->command->list) && !call->status->self->in_sync)
        call_tell(call, CONTROL__REPLY__KIND__WARNING,
                  phrase_of("%s %s", call->control->name, remark).text);
}

static void play_round(struct call *call, void (*function)(struct call *call))
{
    enum call_stage stage = call->stage;

    function(call);
    if (call->stage == stage)
        call->round++;
}

static void send_list(struct call *call)
{
    list_send(call, call->command->list);
}

/* To attach a large policy may be enough for one turn. */
static bool prepare_with_time_left(struct call *call)
{
    struct slice slice = {0};

    slice_has_time(&slice);
    play_round(call, call->command->prepare);
    return call->stage != CALL_ROUTE || slice_has_time(&slice);
}

static void advance(struct call *call, usec_t now)
{
    ACTIVITY("the command", .command = call->command->name);
    call->now = now;
    manager_status(call->manager, now, &call->control->status);
    call->sm = manager_sm(call->manager);
    call->due = now + ROUND_INTERVAL;
    if (call->stage == CALL_PREPARE && !prepare_with_time_left(call))
        return;
    if (call->stage == CALL_ROUTE)
        route(call);
    if (call->stage == CALL_RUN && call->round == 0)
        warn_if_stale(call);
    if (call->stage == CALL_RUN && may_run(call))
        play_round(call, call->command->run ? call->command->run : send_list);
    if (call->stage == CALL_CONCLUDE)
        play_round(call, call->command->conclude);

    if (call->stage == CALL_AWAY && now - call->heard_at > SILENCE_MAX)
        call_fail_for_now(call,
                          "node %s stopped answering; the command may or may not have taken effect",
                          call->node);
    else if (now >= call->deadline)
        call_fail_for_now(call, "timed out%s%s", call->progress[0] ? ": " : "", call->progress);
    else if (call->stage != CALL_OVER && now - call->told_at >= SIGN_OF_LIFE_INTERVAL)
        call_tell(call, CONTROL__REPLY__KIND__PROGRESS, "");
}

/* Long lists take turns, one slice a step: many at once hold the owner no longer than one. */
static void advance_due(struct control *control, usec_t now)
{
    struct call *longest_waiting = NULL;

    for (struct call *call = control->calls; call; call = call->next) {
        if (call->stage == CALL_OVER || now < call->due)
            continue;
        if (!call->sliced)
            advance(call, now);
        else if (!longest_waiting || call->due < longest_waiting->due)
            longest_waiting = call;
    }
    if (longest_waiting)
        advance(longest_waiting, now);
}

/* Returns when the first of the others is due. */
static usec_t free_ended(struct control *control)
{
    struct call *call, *following;
    usec_t next = NEVER;

    DL_FOREACH_SAFE (control->calls, call, following) {
        if (call->stage != CALL_OVER) {
            next = MIN(next, call->due);
            continue;
        }
        if (call->background)
            background_end(call->background, call->now);
        call_free(call);
    }
    return next;
}

usec_t control_step(struct control *control, usec_t now)
{
    if (manager_is_installing(control->env.manager))
        return now + ROUND_INTERVAL; /* commands wait until the state is whole */
    advance_due(control, now);
    ACTIVITY("the upkeep of commands, files and events");

    usec_t next = free_ended(control);
    FOR_EACH_FEATURE (feature, control) {
        usec_t due = feature->control->step ? feature->control->step(control, now) : NEVER;

        next = MIN(next, due);
    }
    return next;
}

struct control *control_new(const struct control_env *env)
{
    struct control *control = xcalloc(1, sizeof(*control));

    control->env = *env;
    control->fabric = manager_fabric(env->manager);
    control->last_seen = last_seen_new(control->fabric);
    manager_status(env->manager, 0, &control->status);
    memcpy(control->name, control->status.self->name, sizeof(control->name));
    fabric_policy_sign(control->fabric, control->name, env->wall_clock_ms);
    manager_set_command_handler(env->manager, on_relayed, control);
    for (int id = 0; id < FEATURE_COUNT; id++)
        if (features[id]->control && features[id]->control->state_size)
            control->state[id] = xcalloc(1, features[id]->control->state_size);
    return control;
}

void control_free(struct control *control)
{
    if (!control)
        return;
    manager_set_command_handler(control->env.manager, NULL, NULL);
    while (control->calls)
        call_free(control->calls);
    for (int id = FEATURE_COUNT; id-- > 0;) {
        if (features[id]->control && features[id]->control->close)
            features[id]->control->close(control);
        free(control->state[id]);
    }
    fabric_policy_sign(control->fabric, NULL, NULL);
    last_seen_free(control->last_seen);
    free(control);
}
