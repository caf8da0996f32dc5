#include "smd/control/control.h"

#include <utlist.h>

#include "base/activity.h"
#include "base/message.h"
#include "base/slice.h"
#include "smd/control/background.h"
#include "smd/control/last_seen.h"
#include "smd/control/list.h"
#include "smd/control/task.h"
#include "smd/core/policy_change.h"

#define CONTROL_VERSION 2 /* 2: config rollback takes a generation */
#define ARGUMENTS_SIZE_MAX ((size_t)1 << 20)
#define ROUND_INTERVAL (2 * MSEC)

/* A waiting call sends an empty line of progress, so that silence means a fault. */
#define SIGN_OF_LIFE_INTERVAL SECOND
#define SILENCE_MAX (3 * SECOND)

static struct task *find_task(const struct control *control, uint64_t id)
{
    struct task *task = control->tasks;

    while (task && task->id != id)
        task = task->next;
    return task;
}

bool control_give_files(struct control *control, uint64_t call, struct config *config,
                        const char *failure)
{
    struct task *task = find_task(control, call);

    if (!task || task->files || task->files_failure)
        return false;
    if (config)
        task->files = config_hold(config);
    else
        task->files_failure = xasprintf("%s%s%s", task->origin[0] ? control->name : "",
                                        task->origin[0] ? ": " : "", failure);
    return task->adopts_files;
}

/* Starts the task, or fails it. */
static void task_accept(struct task *task, Control__Request *request)
{
    const char *arguments = request->arguments ? request->arguments : "{}";
    struct call *call = &task->call;

    task->command = command_find(request->command);
    if (strlen(arguments) <= ARGUMENTS_SIZE_MAX)
        call->arguments = json_loads(arguments, 0, NULL);
    if (!task->command) {
        call_fail(call, "smd " SMD_VERSION " has no command \"%.64s\"", request->command);
    } else if (request->version > CONTROL_VERSION) {
        call_fail(call, "smd " SMD_VERSION " on node %s is too old for this form of \"%s\"",
                  call->control->name, task->command->name);
    } else if (!json_is_object(call->arguments)) {
        call_fail(call, "the arguments are malformed, or too long");
    } else if (call->control->task_count > CONTROL_CALLS_MAX) {
        call_fail(call, "%d commands are running already", CONTROL_CALLS_MAX);
    } else {
        call->attachment = take_from_wire(&request->attachment);
        task->version = request->version;
        task_begin(task, task->command);
    }
}

void control_on_request(struct control *control, usec_t now, uint64_t client, struct bytes message)
{
    Control__Request *request = message.size <= CONTROL_REQUEST_MAX
                                    ? control__request__unpack(NULL, message.size, message.data)
                                    : NULL;
    struct task *task = task_new(control, now);

    task->client = client;
    if (control->env.user_of)
        task->call.uid = control->env.user_of(control->env.context, client);
    if (request)
        task_accept(task, request);
    else
        call_fail(&task->call, "the request is malformed, or too long");
    control__request__free_unpacked(request, NULL);
}

void control_on_hangup(struct control *control, uint64_t client)
{
    for (struct task *task = control->tasks; task; task = task->next)
        if (task->client == client)
            task->client = 0;
}

static void accept_reply(struct task *task, usec_t now, const Control__Reply *reply)
{
    task->call.now = task->heard_at = now;
    if (reply->kind == CONTROL__REPLY__KIND__FAILED) {
        call_fail(&task->call, "%s", reply->text);
    } else if (reply->kind == CONTROL__REPLY__KIND__DONE) {
        json_t *result = json_loads(reply->text, 0, NULL);

        if (result)
            call_done(&task->call, result);
        else
            call_fail(&task->call, "node %s gave a malformed result", task->node);
    } else {
        task_tell(task, reply->kind, reply->text);
    }
}

static void on_relayed(void *context, usec_t now, const char *from, struct bytes message)
{
    Control__Relayed *relayed = control__relayed__unpack(NULL, message.size, message.data);
    struct control *control = context;

    if (relayed && relayed->request) {
        struct task *task = task_new(control, now);

        task->id = relayed->call;
        snprintf(task->origin, sizeof(task->origin), "%s", from);
        task->call.asked = task->origin;
        task->call.uid = relayed->request->has_uid ? relayed->request->uid : NO_USER;
        task_accept(task, relayed->request);
    } else if (relayed && relayed->reply) {
        struct task *task = find_task(control, relayed->call);

        if (task && task->stage == STAGE_AWAY)
            accept_reply(task, now, relayed->reply);
    } else if (relayed) {
        FOR_EACH_FEATURE (feature, control)
            if (feature->control->receive)
                feature->control->receive(control, relayed);
    }
    control__relayed__free_unpacked(relayed, NULL);
}

static void send_away(struct task *task)
{
    Control__Request request = CONTROL__REQUEST__INIT;
    Control__Relayed relayed = CONTROL__RELAYED__INIT;
    const struct call *call = &task->call;

    request.command = (char *)task->command->name;
    request.arguments = json_dumps(call->arguments, JSON_COMPACT);
    request.has_attachment = call->attachment.size > 0;
    request.attachment = to_wire(call->attachment);
    request.has_version = task->version > request.version;
    request.version = MAX(task->version, request.version);
    request.has_uid = call->uid != NO_USER;
    request.uid = call->uid;
    relayed.has_call = true;
    relayed.call = task->id;
    relayed.request = &request;
    manager_send(call->manager, task->node, CHANNEL_COMMAND, &relayed.base);
    free(request.arguments);
    task->heard_at = call->now;
    task_enter(task, STAGE_AWAY);
}

static void route(struct task *task)
{
    struct call *call = &task->call;
    const struct manager_status *status = call->status;
    const struct node_status *node = status->self;

    if (task->command->on_master)
        node = status->master;
    else if (task->node[0])
        node = status_node(status, task->node);

    if (!node && task->command->on_master) {
        call_fail(call, "no node of the cluster is master");
    } else if (!node) {
        call_fail(call, "the cluster has no node %s", task->node);
    } else if (node == status->self) {
        task_enter(task, STAGE_RUN);
    } else if (!node->reachable) {
        call_fail(call, "node %s is out of reach of the management network", node->name);
    } else {
        memcpy(task->node, node->name, sizeof(task->node));
        send_away(task);
    }
}

static bool may_run(struct task *task)
{
    struct call *call = &task->call;
    const struct manager_status *status = call->status;

    if (!task->command->on_master)
        return true;
    if (status->master != status->self || (call->round && status->epoch != task->epoch)) {
        call_fail(call, "node %s stopped being master meanwhile", status->self->name);
        return false;
    }
    task->epoch = status->epoch;
    return manager_may_write(call->manager);
}

static void warn_if_stale(struct task *task)
{
    const struct node_status *self = task->call.status->self;
    char line[160];

    snprintf(line, sizeof(line), "%s is not in sync with a master, so this may be out of date",
             self->name);
    if (!self->in_sync)
        task_tell(task, CONTROL__REPLY__KIND__WARNING, line);
}

static void play_round(struct task *task, void (*function)(struct call *call))
{
    enum stage stage = task->stage;

    function(&task->call);
    if (task->stage == stage)
        task->call.round++;
}

static void send_list(struct call *call)
{
    list_send(call, ((struct task *)call)->command->list);
}

/* To attach a large policy may be enough for one turn. */
static bool prepare_with_time_left(struct task *task)
{
    struct slice slice = {0};

    slice_has_time(&slice);
    play_round(task, task->command->prepare);
    return task->stage != STAGE_ROUTE || slice_has_time(&slice);
}

static void advance(struct task *task, usec_t now)
{
    struct call *call = &task->call;

    ACTIVITY("the command", .command = task->command->name);
    call->now = now;
    manager_status(call->manager, now, &call->control->status);
    call->sm = manager_sm(call->manager);
    task->due = now + ROUND_INTERVAL;
    if (task->stage == STAGE_PREPARE && !prepare_with_time_left(task))
        return;
    if (task->stage == STAGE_ROUTE)
        route(task);
    if (task->stage == STAGE_RUN && call->round == 0 &&
        (task->command->reads_replica || task->command->list))
        warn_if_stale(task);
    if (task->stage == STAGE_RUN && may_run(task))
        play_round(task, task->command->run ? task->command->run : send_list);
    if (task->stage == STAGE_CONCLUDE)
        play_round(task, task->command->conclude);

    if (task->stage == STAGE_AWAY && now - task->heard_at > SILENCE_MAX)
        call_fail(call, "node %s stopped answering; the command may or may not have taken effect",
                  task->node);
    else if (now >= task->deadline)
        call_fail(call, "timed out%s%s", task->progress[0] ? ": " : "", task->progress);
    else if (task->stage != STAGE_OVER && now - task->told_at >= SIGN_OF_LIFE_INTERVAL)
        task_tell(task, CONTROL__REPLY__KIND__PROGRESS, "");
}

/* Long lists take turns, one slice a step: many at once hold the owner no longer than one. */
static void advance_due(struct control *control, usec_t now)
{
    struct task *longest_waiting = NULL;

    for (struct task *task = control->tasks; task; task = task->next) {
        if (task->stage == STAGE_OVER || now < task->due)
            continue;
        if (!task->sliced)
            advance(task, now);
        else if (!longest_waiting || task->due < longest_waiting->due)
            longest_waiting = task;
    }
    if (longest_waiting)
        advance(longest_waiting, now);
}

/* Returns when the first of the others is due. */
static usec_t free_ended(struct control *control)
{
    struct task *task, *following;
    usec_t next = NEVER;

    DL_FOREACH_SAFE (control->tasks, task, following) {
        if (task->stage != STAGE_OVER) {
            next = MIN(next, task->due);
            continue;
        }
        if (task->background)
            background_end(task->background, task->call.now);
        task_free(task);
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
    while (control->tasks)
        task_free(control->tasks);
    for (int id = FEATURE_COUNT; id-- > 0;) {
        if (features[id]->control && features[id]->control->close)
            features[id]->control->close(control);
        free(control->state[id]);
    }
    fabric_policy_sign(control->fabric, NULL, NULL);
    last_seen_free(control->last_seen);
    free(control);
}
