/* The process: the manager, and everything that connects it to the world. */
#pragma once

#include "smd/io/control_listener.h"
#include "smd/io/control_socket.h"
#include "smd/io/flags.h"
#include "smd/io/http_server.h"
#include "smd/io/log/output.h"
#include "smd/io/start.h"
#include "smd/io/transport/transport.h"
#include "smd/io/turn_meter.h"
#include "smd/io/umad/umad.h"
#include "smd/io/worker.h"
#include "store/store.h"

/* Apart, so that one kind of waiting never delays another. */
enum {
    WORKER_DISK,
    WORKER_ROUTES,
    WORKER_FILES, /* of the configuration */
    WORKER_MEMOS,
    WORKER_NAMES, /* of peers */
    WORKER_PORT,
    WORKER_SYSTEMD,
    WORKER_FIRST_DUTY,
    WORKER_COUNT = WORKER_FIRST_DUTY + 4,
};

struct daemon {
    const struct flags *flags;
    struct config *config;   /* as at start-up */
    struct config *reloaded; /* the latest since whose node keys were taken up, or NULL */
    struct config *adopted;  /* the latest since that was read without a mistake, or NULL */
    struct cluster_key key;  /* as a reload last read it */

    int wake; /* an eventfd, for the other threads */
    int signals;
    struct worker *workers[WORKER_COUNT];
    struct log_output *log;
    usec_t log_review_due;
    unsigned log_faults; /* reviews in a row that found one */
    struct turn_meter turns;
    struct store *store;
    char *state_dir;                /* absolute */
    char *directory;                /* the working one */
    struct bytes memos[MEMO_COUNT]; /* as they should be on disk; no data if unknown */
    unsigned memos_unwritten;
    usec_t memos_due; /* to be written again */
    struct manager *manager;
    struct transport *transport; /* NULL on a single node, or until it can listen */
    struct control *control;
    struct control_socket *control_socket;
    struct http_server *http; /* NULL if it is off, or until it can listen */
    struct bytes metrics_page;
    usec_t metrics_expire;
    struct control_listener listener;
    struct duty *duties;
    bool has_pid_file;

    struct sm_port *port; /* NULL while it is lost */
    uint64_t port_guid;
    usec_t reopen_at;

    /* Of a drill. */
    enum fault fault;
    usec_t fault_at, fault_length;

    bool stopping;
    bool abandoned; /* told a second time to stop */
};

/* daemon.c. Takes the configuration. daemon_close follows, even after a failure. */
bool daemon_open(struct daemon *daemon, const struct flags *flags, const struct start *start,
                 struct error *error);
void daemon_close(struct daemon *daemon);

struct alarms *daemon_alarms(const struct daemon *daemon);

/* duties.c. A review follows a change of configuration. */
void daemon_start_duties(struct daemon *daemon);
void daemon_review_duties(struct daemon *daemon);
usec_t daemon_step_duties(struct daemon *daemon, usec_t now);

/* loop.c. Returns when the manager has stopped. */
void daemon_run(struct daemon *daemon);

/* local_port.c. After a failure the port is opened again as soon as it is back. */
bool daemon_open_port(struct daemon *daemon, struct error *error);
usec_t daemon_serve_port(struct daemon *daemon, usec_t now);

/* memos.c. The first takes the bytes. A failure costs an alarm and a retry. */
void daemon_remember(struct daemon *daemon, enum memo memo, struct bytes content);
void daemon_remember_config(struct daemon *daemon, const struct config *config);
usec_t daemon_step_memos(struct daemon *daemon, usec_t now);

/* settings.c: what a reload may change. */
size_t daemon_members(const struct config *config, struct manager_member *members);
struct config *daemon_config(const struct daemon *daemon); /* whose node keys are in force */
const struct cluster_node *config_own_node(const struct config *config); /* or NULL */
bool config_find_own_address(const struct config *config, struct address *address,
                             struct error *error); /* may block */
bool daemon_listen_for_peers(struct daemon *daemon, const struct address *address,
                             const struct cluster_key *key, struct error *error);
void daemon_set_log_level(const struct daemon *daemon, const struct config *config);

/* As struct control_env's. */
void daemon_read_files(struct daemon *daemon, uint64_t call, bool adopt);
void daemon_take_up(struct daemon *daemon, struct config *config);
