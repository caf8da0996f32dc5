#include "smd/io/daemon.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "smd/features/files/apply.h"
#include "smd/features/history/recorder.h"
#include "smd/features/lids/lids.h"
#include "smd/io/config_files.h"
#include "smd/io/duties.h"
#include "smd/io/local_port.h"
#include "smd/io/spare_port.h"
#include "smd/manager/node_keys.h"

struct read_job {
    struct job job;
    struct daemon *daemon;
    uint64_t call;
    bool adopt;
    bool is_alone; /* so far, with no network for a cluster */
    struct config *config;
    struct cluster_key key;
    struct error error;
};

/* Then the process exits with the jobs unfinished, so that no disk or lookup can hold its port. */
#define CLOSING_PATIENCE (3 * SECOND)

static const struct alarm_kind store_unsafe_alarm = {.name = "store-unsafe"};
static const struct alarm_kind store_replaced_alarm = {.name = "store-replaced"};

struct write_job {
    struct job job;
    struct daemon *daemon;
    struct batch *batch;
    bool written, replaced;
    bool has_replaced;
    const char *unsafe_medium;
    struct error error;
};

static void reload_take_up(void *context, struct config *config)
{
    struct daemon *daemon = context;
    struct manager_member members[CLUSTER_NODES_MAX];

    for (unsigned path = 0; path < CLUSTER_PATHS_MAX; path++)
        if (daemon->transports[path] && config_own_node(config) && daemon->key.count)
            transport_set_key(daemon->transports[path], &daemon->key);
    peers_set(daemon, config);
    log_output_set_level(flags_log_level(daemon->flags, config));
    node_keys_warn_of_fixed(daemon->config, config, daemon->transports[0] != NULL);
    node_keys_point_to_handover(daemon->manager, clock_now(), daemon_config(daemon), config);
    manager_set_members(daemon->manager, members, node_keys_members(config, members));
    manager_accept_hazards(daemon->manager, config->accept_hazards);
    for (size_t i = 0; i < config->warnings.count; i++)
        log_warning("%s", config->warnings.lines[i]);
    memos_write_config(&daemon->memos, config, &daemon->flags->request);
    config_free(daemon->reloaded);
    daemon->reloaded = config_hold(config);
}

/* A lone node must not take on members that it could not hear. */
static bool could_join(struct read_job *read)
{
    return cluster_key_load(read->config->cluster_key_file, &read->key, &read->error) &&
           (!read->adopt || !read->is_alone || peers_could_listen(read->config, &read->error));
}

static void run_read(struct job *job)
{
    struct read_job *read = (struct read_job *)job;

    read->config = config_load(&read->daemon->flags->request, &read->error);
    if (read->config && config_own_node(read->config) && !could_join(read)) {
        config_free(read->config);
        read->config = NULL;
    }
}

static bool adopt_files(struct daemon *daemon, struct read_job *read)
{
    if (strcmp(read->config->node_name, daemon->config->node_name) != 0)
        return fail_with(&read->error,
                         "this node would be renamed from %s to %s, which needs a restart",
                         daemon->config->node_name, read->config->node_name);
    if (config_own_node(read->config))
        daemon->key = read->key;
    manager_set_own_policy(daemon->manager, read->config->policy);
    config_free(daemon->adopted);
    daemon->adopted = config_hold(read->config);
    return true;
}

static void finish_read(struct job *job)
{
    struct read_job *read = (struct read_job *)job;
    struct daemon *daemon = read->daemon;
    /* A failed copy leaves a blank file, which would put every key back to its default. */
    bool good = read->config &&
                (!read->config->blank || daemon_config(daemon)->blank ||
                 config_refuse_blank(read->config, &read->error)) &&
                (!read->adopt || adopt_files(daemon, read));

    files_on_read(daemon->control, read->call, good ? read->config : NULL, read->error.text);
    config_free(read->config);
    free(read);
}

static void reload_read_files(void *context, uint64_t call, bool adopt)
{
    struct daemon *daemon = context;
    struct read_job read = {{run_read, finish_read}, daemon, call, .adopt = adopt};

    read.is_alone = !daemon->transports[0] && !config_own_node(daemon_config(daemon));
    worker_start(daemon->workers[WORKER_FILES], xmemdup(&read, sizeof(read)));
}

static void run_write(struct job *job)
{
    struct write_job *write = (struct write_job *)job;

    write->written = store_write(write->daemon->store, write->batch, &write->error);
    write->replaced = write->written && write->batch->replace;
    write->has_replaced = store_has_replaced(write->daemon->store);
    write->unsafe_medium = store_unsafe_medium(write->daemon->store);
    batch_free(write->batch);
}

static void review_medium(const struct daemon *daemon, const char *unsafe)
{
    if (unsafe)
        alarm_raise(daemon_alarms(daemon), &store_unsafe_alarm, 0,
                    "the state directory %s is on %s", daemon->state_dir, unsafe);
    else
        alarm_clear(daemon_alarms(daemon), &store_unsafe_alarm, 0);
}

static void finish_write(struct job *job)
{
    struct write_job *write = (struct write_job *)job;

    if (write->replaced) /* the memos may have been lost with the store */
        write->daemon->memos.due = 0;
    review_medium(write->daemon, write->unsafe_medium);
    if (write->has_replaced)
        alarm_raise(daemon_alarms(write->daemon), &store_replaced_alarm, 0,
                    "%s/store.mdb.replaced-1 was found in the store's place, and may hold state "
                    "that this node lacks",
                    write->daemon->state_dir);
    else
        alarm_clear(daemon_alarms(write->daemon), &store_replaced_alarm, 0);
    manager_on_written(write->daemon->manager, clock_now(),
                       write->written ? NULL : write->error.text);
    free(write);
}

static void start_write(void *context, struct batch *batch)
{
    struct write_job write = {{run_write, finish_write}, .daemon = context, .batch = batch};

    worker_start(write.daemon->workers[WORKER_DISK], xmemdup(&write, sizeof(write)));
}

static void send_mad(void *context, const struct mad_address *to, const uint8_t *mad, size_t size,
                     unsigned timeout_ms)
{
    struct daemon *daemon = context;

    if (daemon->port)
        sm_port_send(daemon->port, to, mad, size, timeout_ms);
}

static void send_to_peer(void *context, const char *peer, struct bytes message)
{
    struct transport *const *transports = ((struct daemon *)context)->transports;

    if (transports[1])
        transport_send(transports[1], peer,
                       (struct bytes){xmemdup(message.data, message.size), message.size});
    if (transports[0])
        transport_send(transports[0], peer, message);
    else
        bytes_free(message);
}

static void reply_to_client(void *context, uint64_t client, struct bytes message, bool last)
{
    control_socket_reply(((struct daemon *)context)->control_socket, client, message, last);
}

static void remember(void *context, enum memo memo, struct bytes content)
{
    memos_write(&((struct daemon *)context)->memos, memo, content);
}

static bool is_remembering(void *context)
{
    return ((const struct daemon *)context)->memos.unwritten > 0;
}

static uint32_t user_of(void *context, uint64_t client)
{
    return control_socket_user(((const struct daemon *)context)->control_socket, client);
}

static int64_t wall_clock_ms(void)
{
    struct timespec time;

    clock_gettime(CLOCK_REALTIME, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static bool draw_secret(void *secret, size_t size, struct error *error)
{
    return getentropy(secret, size) == 0 ||
           fail_with(error, "cannot get random numbers: %s", strerror(errno));
}

static enum log_level change_log_level(void *context UNUSED, const enum log_level *level)
{
    if (level)
        log_output_set_level(*level);
    return log_output_level();
}

static void plan_fault(void *context, enum fault fault, usec_t when, usec_t length)
{
    struct daemon *daemon = context;

    daemon->fault = fault;
    daemon->fault_at = when;
    daemon->fault_length = length;
}

static void record_line(void *context, enum log_level level, const char *line)
{
    struct daemon *daemon = context;

    if (level > LEVEL_NOTICE)
        return;
    history_record(daemon->control, clock_now(), wall_clock_ms(), level, line);
    eventfd_write(daemon->wake, 1); /* control's step may be over for this turn */
}

static bool load_record(void *context, struct bytes key, struct bytes value)
{
    return manager_load(context, key, value);
}

/* Before any thread starts, so that all inherit the mask. */
static bool catch_signals(struct daemon *daemon, struct error *error)
{
    const int caught[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&set, caught[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file that is too large is a failed write like any other */
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, the store's check could not be waited for */
    daemon->signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    return daemon->signals >= 0 || fail_with(error, "cannot catch signals: %s", strerror(errno));
}

static bool start_workers(struct daemon *daemon, struct error *error)
{
    static const char *const names[WORKER_FIRST_DUTY] = {"smd disk",   "smd routes", "smd files",
                                                         "smd memos",  "smd names",  "smd systemd",
                                                         "smd closing"};

    daemon->wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (daemon->wake < 0)
        return fail_with(error, "cannot create an eventfd: %s", strerror(errno));
    for (size_t i = 0; i < WORKER_COUNT; i++)
        if (!(daemon->workers[i] =
                  worker_new(i < WORKER_FIRST_DUTY ? names[i] : "smd duty", daemon->wake, error)))
            return false;
    return true;
}

static bool start_manager(struct daemon *daemon, uint64_t seed, struct error *error)
{
    struct manager_member members[CLUSTER_NODES_MAX];
    struct manager_settings settings = {
        .name = daemon->config->node_name,
        .seed = seed,
        .members = members,
        .member_count = node_keys_members(daemon->config, members),
        .policy = daemon->config->policy,
        .accepted_hazards = daemon->config->accept_hazards,
        .inactive = daemon->config->sm_inactive,
    };
    struct manager_io io = {
        .mads = {daemon, send_mad},
        .jobs = worker_runner(daemon->workers[WORKER_ROUTES]),
        .context = daemon,
        .send_to_peer = send_to_peer,
        .write = start_write,
    };

    daemon->manager = manager_new(&settings, &io);
    return store_visit(daemon->store, load_record, daemon->manager, error);
}

static bool start_control(struct daemon *daemon, uint64_t seed, struct error *error)
{
    struct control_env env = {
        .manager = daemon->manager,
        .state_dir = daemon->state_dir,
        .context = daemon,
        .seed = seed,
        .reply = reply_to_client,
        .user_of = user_of,
        .wall_clock_ms = wall_clock_ms,
        .draw_secret = draw_secret,
        .request = &daemon->flags->request,
        .directory = daemon->directory ? daemon->directory : "/",
        .owner = geteuid(),
        .read_files = reload_read_files,
        .take_up = reload_take_up,
        .remember = remember,
        .is_remembering = is_remembering,
        .log_level = change_log_level,
        .inject = plan_fault,
    };

    daemon->control = control_new(&env);
    log_output_tap(record_line, daemon);
    daemon->control_socket = control_socket_open(daemon->control);
    daemon->api = api_listener_new(daemon->wake);

    /* Any other failure is left to the duty that keeps the socket there. */
    enum listening outcome =
        control_listener_open(&daemon->listener, daemon->config->control_socket, error);
    if (outcome == LISTENING)
        control_socket_listen(daemon->control_socket, daemon->listener.fd);
    return outcome != LISTENING_TAKEN;
}

static void resume_work(struct daemon *daemon, const struct start *start)
{
    struct config *config = daemon->config;
    const char *fault = start->fault.text[0] ? start->fault.text : NULL;
    struct bytes base = memo_read(config->state_dir, MEMO_BASE);
    struct bytes waiting_lids = memo_read(config->state_dir, MEMO_WAITING_LIDS);

    daemon->memos.contents[MEMO_BASE] = base;
    daemon->memos.contents[MEMO_WAITING_LIDS] = waiting_lids;
    for (size_t i = 0; i < config->warnings.count; i++)
        log_warning("%s", config->warnings.lines[i]);
    if (!start->guessed || !fault)
        memos_write_config(&daemon->memos, config, &daemon->flags->request);
    if (waiting_lids.data)
        lids_add_waiting(manager_fabric(daemon->manager), (const char *)waiting_lids.data);
    files_on_start(daemon->control, clock_now(), config, fault, base);
}

bool daemon_open(struct daemon *daemon, const struct flags *flags, const struct start *start,
                 struct error *error)
{
    struct config *config = start->config;
    struct error lost;
    uint64_t seeds[2];

    *daemon =
        (struct daemon){.flags = flags, .config = config, .listener.fd = -1, .fault_at = NEVER};
    if (!draw_secret(seeds, sizeof(seeds), error) || !catch_signals(daemon, error) ||
        !(daemon->store = store_attach(config->state_dir, records_newest_format(), &lost, error)) ||
        !log_output_open(config, error))
        return false;
    log_output_set_level(flags_log_level(flags, config));
    if (!start_workers(daemon, error) || !start_manager(daemon, seeds[0], error) ||
        !start_suits(start, manager_fabric(daemon->manager), error))
        return false;
    daemon->state_dir = realpath(config->state_dir, NULL);
    if (!daemon->state_dir)
        daemon->state_dir = xstrdup(config->state_dir);
    daemon->memos = (struct memos){.state_dir = config->state_dir,
                                   .worker = daemon->workers[WORKER_MEMOS],
                                   .alarms = daemon_alarms(daemon),
                                   .due = NEVER};
    daemon->directory = getcwd(NULL, 0);
    if (!start_control(daemon, seeds[1], error) || !local_port_open(daemon, error))
        return false;
    if (lost.text[0])
        manager_store_lost(daemon->manager, lost.text);
    review_medium(daemon, store_unsafe_medium(daemon->store));
    resume_work(daemon, start);
    spare_port_adopt(daemon, NULL);
    duties_start(daemon);
    return true;
}

/* The process ends next, and takes its threads, descriptors and small allocations along. */
void daemon_close(struct daemon *daemon)
{
    bool finished = workers_await(daemon->workers, WORKER_COUNT, clock_now() + CLOSING_PATIENCE);

    if (control_listener_is_at(&daemon->listener, daemon->config->control_socket))
        unlink(daemon->config->control_socket);
    if (daemon->has_pid_file)
        unlink(daemon->config->pid_file);
    if (!finished) {
        log_warning("exiting, though a disk or a lookup has yet to answer");
        log_writer_flush(SECOND);
        _exit(EXIT_SUCCESS);
    }
    if (daemon->port)
        sm_port_stop(daemon->port);
    if (daemon->spare)
        sm_port_stop(daemon->spare);
    for (unsigned path = 0; path < CLUSTER_PATHS_MAX; path++) {
        transport_free(daemon->transports[path]);
        daemon->transports[path] = NULL;
    }
    log_output_tap(NULL, NULL);
    if (daemon->control_socket)
        control_socket_flush(daemon->control_socket);
    control_free(daemon->control);
    api_listener_stop(daemon->api);
    manager_free(daemon->manager);
    store_close(daemon->store);
    log_output_close();
}
