#include "smd/io/duties.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "smd/features/lids/import.h"
#include "smd/features/spare/port.h"
#include "smd/io/http_pages.h"
#include "smd/io/local_port.h"
#include "smd/io/spare_port.h"
#include "smd/manager/node_keys.h"

#define RETRY_INTERVAL SECOND
#define START_PATIENCE SECOND
#define HUNG_AFTER (5 * SECOND)
#define FIRST_SUBJECT 16 /* of alarms; apart from those about the policy's files */

static const struct alarm_kind files_refused_alarm = {.name = "files-refused"};
static const struct alarm_kind service_failed_alarm = {.name = "service-failed"};

struct duty_type {
    const char *purpose; /* for its alarm, or NULL if another tells of the lack */
    bool (*is_wanted)(const struct daemon *daemon); /* NULL: always */
    bool (*attempt)(struct duty *duty);             /* on its thread */
    bool (*conclude)(struct duty *duty);            /* then on the owner's */
    void (*begin)(struct duty *duty); /* optional; before the attempt, on the owner's */
    unsigned path;                    /* of a transport */
};

struct duty {
    struct job job;
    const struct duty_type *type;
    struct daemon *daemon;
    struct worker *worker;
    usec_t due; /* while an attempt runs: when it counts as hung */
    bool alarmed;

    /* Of an attempt. */
    struct config *config;
    bool succeeded, key_refused;
    struct error error;
    struct address address;
    enum medium medium;
    struct cluster_key key;
    struct control_listener listener;
    struct api_setup api;
    struct sm_port *port;
    uint64_t port_guid;
    bool is_move;
    struct port_choice spare;
};

static void on_peer_message(void *context, usec_t now, struct bytes message)
{
    const struct duty *duty = context;

    manager_on_peer_message(duty->daemon->manager, now, duty->type->path, message);
}

static void on_link(void *context, usec_t now, const char *peer, enum link_event event)
{
    const struct duty *duty = context;

    if (event == LINK_UP)
        waiting_lids_send(duty->daemon->control, peer);
    manager_on_link(duty->daemon->manager, now, peer, duty->type->path, event);
}

/* May block. `whose` is for the error. */
static bool find_address(const struct endpoint *endpoint, const char *whose,
                         struct address *address, struct error *error)
{
    int code = address_resolve(endpoint->host, endpoint->port, AF_UNSPEC, address);

    return !code || fail_with(error, "cannot find the address %s, %s: %s", whose, endpoint->host,
                              gai_strerror(code));
}

static void set_peers_of(struct transport *transport, unsigned path, const struct config *config)
{
    const struct cluster_node *own = config_own_node(config);
    struct transport_node peers[CLUSTER_NODES_MAX];
    size_t count = 0;

    for (size_t i = 0; i < config->cluster_node.count; i++) {
        const struct cluster_node *node = &config->cluster_node.list[i];
        const struct endpoint *address = &node->addresses[path];

        if (node != own && address->port && own->addresses[path].port)
            peers[count++] = (struct transport_node){node->name, address->host, address->port};
    }
    transport_set_peers(transport, peers, count);
}

void peers_set(const struct daemon *daemon, const struct config *config)
{
    for (unsigned path = 0; path < CLUSTER_PATHS_MAX; path++)
        if (daemon->transports[path])
            set_peers_of(daemon->transports[path], path, config);
}

bool peers_could_listen(const struct config *config, struct error *error)
{
    struct address address;

    if (!find_address(config_own_node(config)->addresses, "of this node", &address, error))
        return false;

    int fd = address_listen(&address), cause = errno;
    if (fd < 0)
        return fail_with(error, "cannot listen for the cluster at %s: %s",
                         address_text(&address).text, strerror(cause));
    close(fd);
    return true;
}

/* At boot smd may listen before the address has an interface, or its bond a member. */
static bool path_is_unfinished(const struct daemon *daemon, unsigned path)
{
    if (daemon->transports[path] && daemon->media[path] != MEDIUM_UNKNOWN)
        return false;

    const struct cluster_node *own = config_own_node(daemon_config(daemon));
    return own && own->addresses[path].port;
}

static bool lacks_transport(const struct daemon *daemon)
{
    return path_is_unfinished(daemon, 0);
}

static bool lacks_second_transport(const struct daemon *daemon)
{
    return path_is_unfinished(daemon, 1);
}

static bool find_key_and_address(struct duty *duty)
{
    duty->key_refused = !cluster_key_load(duty->config->cluster_key_file, &duty->key, &duty->error);
    if (duty->key_refused ||
        !find_address(&config_own_node(duty->config)->addresses[duty->type->path], "of this node",
                      &duty->address, &duty->error))
        return false;
    duty->medium = address_medium(&duty->address);
    return true;
}

static bool start_transport(struct duty *duty)
{
    struct daemon *daemon = duty->daemon;
    struct transport_env env = {worker_runner(daemon->workers[WORKER_NAMES]), duty, on_peer_message,
                                on_link};
    unsigned path = duty->type->path;

    if (duty->config != daemon_config(daemon))
        return fail_with(&duty->error, "the configuration changed meanwhile");
    if (!daemon->transports[path])
        daemon->transports[path] = transport_new(&duty->address, &duty->key, &env, &duty->error);
    if (!daemon->transports[path])
        return false;
    set_peers_of(daemon->transports[path], path, duty->config);
    daemon->media[path] = duty->medium;
    manager_set_path_over_fabric(daemon->manager, path, duty->medium != MEDIUM_ETHERNET);
    if (duty->medium == MEDIUM_OTHER)
        log_info("the %s replication path is not on Ethernet, so it counts as over the fabric",
                 path_name(path));
    return true;
}

static bool lacks_metrics(const struct daemon *daemon)
{
    return !daemon->http && daemon->config->metrics_listen.port;
}

static bool find_metrics_address(struct duty *duty)
{
    return find_address(&duty->daemon->config->metrics_listen, "for metrics", &duty->address,
                        &duty->error);
}

static bool start_metrics(struct duty *duty)
{
    duty->daemon->http = http_pages_open(&duty->address, duty->daemon);

    int cause = errno;
    return duty->daemon->http || fail_with(&duty->error, "cannot serve metrics at %s: %s",
                                           address_text(&duty->address).text, strerror(cause));
}

/* The socket's file may be deleted at any time. */
static bool api_is_stale(const struct daemon *daemon)
{
    return api_listener_is_stale(daemon->api, daemon_config(daemon));
}

static bool prepare_api(struct duty *duty)
{
    return api_listener_prepare(duty->daemon->api, duty->config, &duty->api, &duty->error);
}

static bool take_up_api(struct duty *duty)
{
    return api_listener_take_up(duty->daemon->api, duty->config, &duty->api, &duty->error);
}

static bool renew_listener(struct duty *duty)
{
    const char *path = duty->daemon->config->control_socket;

    duty->listener = duty->daemon->listener;
    return control_listener_is_at(&duty->listener, path) ||
           control_listener_open(&duty->listener, path, &duty->error) == LISTENING;
}

static bool adopt_listener(struct duty *duty)
{
    struct daemon *daemon = duty->daemon;

    if (duty->listener.fd != daemon->listener.fd)
        control_socket_listen(daemon->control_socket, duty->listener.fd);
    daemon->listener = duty->listener;
    return true;
}

static bool lacks_pid_file(const struct daemon *daemon)
{
    return daemon->config->pid_file && !daemon->has_pid_file;
}

static bool write_pid_file(struct duty *duty)
{
    const char *path = duty->daemon->config->pid_file;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
    bool written =
        (fd >= 0 && dprintf(fd, "%d\n", getpid()) > 0) ||
        fail_with(&duty->error, "cannot write the pid file %s: %s", path, strerror(errno));

    if (fd >= 0)
        close(fd);
    return written;
}

static bool note_pid_file(struct duty *duty)
{
    duty->daemon->has_pid_file = true;
    return true;
}

static bool lacks_port(const struct daemon *daemon)
{
    return !daemon->port;
}

static void take_lost_port(struct duty *duty)
{
    duty->port = duty->daemon->lost_port;
    duty->port_guid = duty->daemon->port_guid;
    duty->daemon->lost_port = NULL;
}

/* By GUID: the device may come back under another name, and any other may be another subnet's. */
static bool reopen_port(struct duty *duty)
{
    if (duty->port)
        sm_port_close(duty->port);
    duty->port = sm_port_open(&(struct port_wish){.guid = duty->port_guid}, PORT_TO_MANAGE,
                              duty->daemon->wake, &duty->error);
    if (!duty->port)
        log_debug("%s", duty->error.text);
    return duty->port != NULL;
}

static bool adopt_port(struct duty *duty)
{
    if (duty->daemon->port || duty->port_guid != duty->daemon->port_guid) /* it moved meanwhile */
        local_port_retire(duty->daemon, duty->port);
    else
        local_port_adopt(duty->daemon, duty->port);
    return true;
}

static bool spare_needs_opening(const struct daemon *daemon)
{
    return daemon->spare_guid && (!daemon->spare || spare_is_wanted(daemon->manager, clock_now()));
}

static void choose_use_of_spare(struct duty *duty)
{
    duty->port_guid = duty->daemon->spare_guid;
    duty->is_move = duty->daemon->spare != NULL;
    if (duty->is_move)
        duty->spare = sm_port_choice(duty->daemon->spare);
}

/* A spare that cannot even be read has an alarm of its own. */
static bool open_spare(struct duty *duty)
{
    int wake = duty->daemon->wake;

    duty->port = duty->is_move ? sm_port_open_chosen(&duty->spare, wake, &duty->error)
                               : sm_port_open(&(struct port_wish){.guid = duty->port_guid},
                                              PORT_TO_READ, wake, &duty->error);
    if (!duty->port)
        log_debug("%s", duty->error.text);
    return duty->port || !duty->is_move;
}

static bool adopt_spare(struct duty *duty)
{
    struct daemon *daemon = duty->daemon;

    if (duty->is_move && spare_is_wanted(daemon->manager, clock_now()))
        spare_port_move(daemon, duty->port);
    else if (duty->is_move)
        local_port_retire(daemon, duty->port);
    else if (duty->port)
        spare_port_adopt(daemon, duty->port);
    return true;
}

static bool has_spare(const struct daemon *daemon)
{
    return daemon->spare != NULL;
}

static void name_spare(struct duty *duty)
{
    duty->spare = sm_port_choice(duty->daemon->spare);
}

static bool read_spare_link(struct duty *duty)
{
    duty->spare.smp.link_up = host_port_has_link(&duty->spare.smp);
    return true;
}

static bool note_spare_link(struct duty *duty)
{
    if (duty->spare.smp.guid == duty->daemon->spare_guid)
        spare_set_link(duty->daemon->manager, duty->spare.smp.link_up);
    return true;
}

static const struct duty_type types[] = {
    {"this node is cut off from the others' network", lacks_transport, find_key_and_address,
     .conclude = start_transport},
    {"there is no second replication path", lacks_second_transport, find_key_and_address,
     start_transport, .path = 1},
    {"metrics are not served", lacks_metrics, find_metrics_address, .conclude = start_metrics},
    {"the API is not served as configured", api_is_stale, prepare_api, .conclude = take_up_api},
    {"smctl cannot reach this node", NULL, renew_listener, .conclude = adopt_listener},
    {"there is no pid file", lacks_pid_file, write_pid_file, .conclude = note_pid_file},
    {NULL, lacks_port, reopen_port, adopt_port, .begin = take_lost_port},
    {"this node cannot move to its spare port", spare_needs_opening, open_spare, adopt_spare,
     .begin = choose_use_of_spare},
    {NULL, has_spare, read_spare_link, note_spare_link, .begin = name_spare},
};

static void set_alarm(struct duty *duty, const char *why, bool of_file)
{
    struct alarms *alarms = daemon_alarms(duty->daemon);
    uint64_t subject = FIRST_SUBJECT + (uint64_t)(duty->type - types);

    duty->alarmed = why && duty->type->purpose;
    if (duty->alarmed && of_file)
        alarm_raise(alarms, &files_refused_alarm, subject, "%s: %s", duty->type->purpose, why);
    else
        alarm_clear(alarms, &files_refused_alarm, subject);
    if (duty->alarmed && !of_file)
        alarm_raise(alarms, &service_failed_alarm, subject, "%s: %s", duty->type->purpose, why);
    else
        alarm_clear(alarms, &service_failed_alarm, subject);
}

static void run_attempt(struct job *job)
{
    struct duty *duty = (struct duty *)job;

    duty->succeeded = duty->type->attempt(duty);
}

static void finish_attempt(struct job *job)
{
    struct duty *duty = (struct duty *)job;

    set_alarm(duty, duty->succeeded && duty->type->conclude(duty) ? NULL : duty->error.text,
              duty->key_refused);
    config_free(duty->config);
    duty->config = NULL;
    duty->due = next_multiple(clock_now(), RETRY_INTERVAL);
}

static usec_t step_duty(struct duty *duty, usec_t now)
{
    bool idle = worker_is_idle(duty->worker);

    if (idle && duty->type->is_wanted && !duty->type->is_wanted(duty->daemon)) {
        if (duty->alarmed)
            set_alarm(duty, NULL, false);
        return NEVER;
    }
    if (now < duty->due)
        return duty->due;
    if (!idle) {
        set_alarm(duty, "a lookup, an adapter or a file system does not answer", false);
        return duty->due = NEVER;
    }
    duty->config = config_hold(daemon_config(duty->daemon));
    if (duty->type->begin)
        duty->type->begin(duty);
    worker_start(duty->worker, &duty->job);
    return duty->due = now + HUNG_AFTER;
}

usec_t duties_step(struct daemon *daemon, usec_t now)
{
    usec_t next = NEVER;

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        usec_t due = step_duty(&daemon->duties[i], now);
        next = MIN(next, due);
    }
    return next;
}

/* The first election should not be held without the other members, only to save a moment. */
void duties_start(struct daemon *daemon)
{
    static_assert(COUNT_OF(types) == WORKER_COUNT - WORKER_FIRST_DUTY, "each has a worker");
    daemon->duties = xcalloc(COUNT_OF(types), sizeof(*daemon->duties));
    for (size_t i = 0; i < COUNT_OF(types); i++)
        daemon->duties[i] = (struct duty){.job = {run_attempt, finish_attempt},
                                          .type = &types[i],
                                          .daemon = daemon,
                                          .worker = daemon->workers[WORKER_FIRST_DUTY + i]};
    duties_step(daemon, clock_now());
    workers_await(daemon->workers + WORKER_FIRST_DUTY, COUNT_OF(types),
                  clock_now() + START_PATIENCE);
}
