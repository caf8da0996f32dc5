#include "smd/control/control.h"

#include <utlist.h>

#include "base/activity.h"
#include "base/message.h"
#include "base/slice.h"
#include "smd/control/lookup.h"
#include "smd/control/task.h"
#include "smd/core/policy_change.h"
#include "smd/features/cluster/operations.h"
#include "smd/features/lids/import.h"

#define CONTROL_VERSION 2 /* 2: config rollback takes a generation */
#define ARGUMENTS_SIZE_MAX ((size_t)1 << 20)
#define DEFAULT_TIMEOUT (10 * SECOND)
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

void control_on_files(struct control *control, uint64_t call, struct config *config,
                      const char *failure)
{
    struct task *task = find_task(control, call);

    if (!task || task->files || task->files_failure)
        return;
    if (task->adopts_files)
        own_files_on_read(&control->files, config, failure);
    if (config)
        task->files = config_hold(config);
    else
        task->files_failure = xasprintf("%s%s%s", task->origin[0] ? control->name : "",
                                        task->origin[0] ? ": " : "", failure);
}

struct task *task_new(struct control *control, usec_t now)
{
    struct task *task = xcalloc(1, sizeof(*task));

    task->control = control;
    task->id = random_next(&control->env.seed);
    task->call.env = &control->env;
    task->call.manager = control->env.manager;
    task->call.fabric = manager_fabric(control->env.manager);
    task->call.sightings = control->sightings;
    task->call.files = &control->files;
    task->call.asked = control->name;
    task->call.uid = NO_USER;
    task->call.now = task->told_at = now;
    DL_APPEND(control->tasks, task);
    control->count++;
    return task;
}

static void free_task(struct control *control, struct task *task)
{
    task_enter(task, STAGE_OVER);
    DL_DELETE(control->tasks, task);
    control->count--;
    if (control->detached == task)
        control->detached = NULL;
    if (task->call.state && task->command->release)
        task->command->release(task->call.state);
    chores_on_task_end(control, task);
    config_free(task->files);
    free(task->files_failure);
    free(task->call.state);
    bytes_free(task->call.attachment);
    json_decref(task->call.arguments);
    json_decref(task->call.result);
    free(task);
}

void task_begin(struct task *task, const struct command *command)
{
    struct call *call = &task->call;

    task->command = command;
    if (!call->arguments)
        call->arguments = json_object();
    if (command->state_size)
        call->state = xcalloc(1, command->state_size);
    task->deadline = call->now + (command->timeout ? command->timeout : DEFAULT_TIMEOUT);
    if (task->origin[0])
        task_enter(task, STAGE_RUN);
    else
        task_enter(task, command->prepare ? STAGE_PREPARE : STAGE_ROUTE);
}

void task_accept(struct task *task, Control__Request *request)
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
                  task->control->name, task->command->name);
    } else if (!json_is_object(call->arguments)) {
        call_fail(call, "the arguments are malformed, or too long");
    } else if (task->control->count > CONTROL_CALLS_MAX) {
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

void control_on_log(struct control *control, usec_t now, int64_t time_ms, enum log_level level,
                    const char *line)
{
    recorder_note(&control->recorder, now, time_ms, level, line);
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
            call_fail(&task->call, "node %s gave a malformed result", task->call.node);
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
    } else if (relayed && relayed->waiting_lids) {
        waiting_lids_receive(&control->env, relayed->waiting_lids);
    } else if (relayed) {
        recorder_receive(&control->recorder, relayed);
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
    relay_to(task->call.manager, call->node, &relayed);
    free(request.arguments);
    task->heard_at = call->now;
    task_enter(task, STAGE_AWAY);
}

static void route(struct task *task)
{
    struct call *call = &task->call;
    struct manager_status status;

    manager_status(call->manager, call->now, &status);

    const struct node_status *node = status.self;
    if (task->command->on_master)
        node = status.master;
    else if (call->node[0])
        node = status_node(&status, call->node);

    if (!node && task->command->on_master) {
        call_fail(call, "no node of the cluster is master");
    } else if (!node) {
        call_fail(call, "the cluster has no node %s", call->node);
    } else if (node == status.self) {
        task_enter(task, STAGE_RUN);
    } else if (!node->reachable) {
        call_fail(call, "node %s is out of reach of the management network", node->name);
    } else {
        memcpy(call->node, node->name, sizeof(call->node));
        send_away(task);
    }
}

static bool may_run(struct task *task)
{
    struct call *call = &task->call;
    struct manager_status status;

    if (!task->command->on_master)
        return true;
    manager_status(call->manager, call->now, &status);
    if (status.master != status.self || (call->round && status.epoch != task->epoch)) {
        call_fail(call, "node %s stopped being master meanwhile", status.self->name);
        return false;
    }
    task->epoch = status.epoch;
    return manager_may_write(call->manager);
}

static void warn_if_stale(struct task *task)
{
    struct manager_status status;
    char line[160];

    manager_status(task->call.manager, task->call.now, &status);
    snprintf(line, sizeof(line), "%s is not in sync with a master, so this may be out of date",
             status.self->name);
    if (!status.self->in_sync)
        task_tell(task, CONTROL__REPLY__KIND__WARNING, line);
}

static void play_round(struct task *task, void (*function)(struct call *call))
{
    enum stage stage = task->stage;

    function(&task->call);
    if (task->stage == stage)
        task->call.round++;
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
    call->sm = manager_sm(call->manager);
    task->due = now + ROUND_INTERVAL;
    if (task->stage == STAGE_PREPARE && !prepare_with_time_left(task))
        return;
    if (task->stage == STAGE_ROUTE)
        route(task);
    if (task->stage == STAGE_RUN && call->round == 0 && task->command->reads_replica)
        warn_if_stale(task);
    if (task->stage == STAGE_RUN && may_run(task))
        play_round(task, task->command->run);
    if (task->stage == STAGE_CONCLUDE)
        play_round(task, task->command->conclude);

    if (task->stage == STAGE_AWAY && now - task->heard_at > SILENCE_MAX)
        call_fail(call, "node %s stopped answering; the command may or may not have taken effect",
                  call->node);
    else if (now >= task->deadline)
        call_fail(call, "timed out%s%s", task->progress[0] ? ": " : "", task->progress);
    else if (task->stage != STAGE_OVER && now - task->told_at >= SIGN_OF_LIFE_INTERVAL)
        task_tell(task, CONTROL__REPLY__KIND__PROGRESS, "");
}

static void obey_orders(struct control *control)
{
    struct manager *manager = control->env.manager;

    if (operations_is_drained(manager_fabric(manager), control->name) != control->drained) {
        control->drained = !control->drained;
        manager_set_drained(manager, control->drained);
    }
}

/* Long lists take turns, one slice a step, so that many at once hold the owner no longer than one.
 */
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

usec_t control_step(struct control *control, usec_t now)
{
    struct task *task, *following;

    if (manager_is_installing(control->env.manager))
        return now + ROUND_INTERVAL; /* commands wait until the state is whole */
    advance_due(control, now);
    ACTIVITY("the upkeep of commands, files and events");

    usec_t next = recorder_step(&control->recorder, now);
    obey_orders(control);
    DL_FOREACH_SAFE (control->tasks, task, following) {
        if (task->stage == STAGE_OVER)
            free_task(control, task);
        else
            next = MIN(next, task->due);
    }

    usec_t chores = chores_step(control, now);
    return MIN(next, chores);
}

struct control *control_new(const struct control_env *env)
{
    struct control *control = xcalloc(1, sizeof(*control));
    struct manager_status status;

    manager_status(env->manager, 0, &status);
    memcpy(control->name, status.self->name, sizeof(control->name));
    fabric_policy_sign(manager_fabric(env->manager), control->name, env->wall_clock_ms);
    control->env = *env;
    control->files.env = &control->env;
    control->sightings = sightings_new(manager_fabric(env->manager));
    control->recorder.manager = env->manager;
    control->recorder.seed = random_next(&control->env.seed);
    manager_set_command_handler(env->manager, on_relayed, control);
    return control;
}

void control_free(struct control *control)
{
    if (!control)
        return;
    manager_set_command_handler(control->env.manager, NULL, NULL);
    while (control->tasks)
        free_task(control, control->tasks);
    fabric_policy_sign(manager_fabric(control->env.manager), NULL, NULL);
    own_files_clear(&control->files);
    sightings_free(control->sightings);
    json_decref(control->outcome);
    free(control);
}
