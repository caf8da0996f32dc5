/* The process: the manager, and everything that connects it to the world. */
#pragma once

#include "replica/transport.h"
#include "smd/control_socket.h"
#include "smd/flags.h"
#include "smd/log_output.h"
#include "smd/metrics_server.h"
#include "smd/port/umad.h"
#include "smd/start.h"
#include "smd/worker.h"
#include "store/store.h"

/* Apart, so that none of the three kinds of waiting delays another. */
enum {
    WORKER_DISK,
    WORKER_ROUTES,
    WORKER_ERRANDS, /* files, host names and devices */
    WORKER_COUNT,
};

struct daemon {
    const struct flags *flags;
    struct config *config;   /* as at start-up */
    struct config *reloaded; /* the latest since whose node keys were taken up, or NULL */
    struct config *adopted;  /* the latest since that was read without a mistake, or NULL */
    struct cluster_key key;  /* as last read */

    int wake; /* an eventfd, for the other threads */
    int signals;
    struct worker *workers[WORKER_COUNT];
    struct log_output *log;
    struct store *store;
    char *state_dir; /* absolute */
    char *directory; /* the working one */
    unsigned memos_unwritten;
    struct manager *manager;
    struct transport *transport; /* NULL on a single node */
    struct control *control;
    struct control_socket *control_socket;
    struct metrics_server *metrics; /* NULL if it is off */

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

/* loop.c. Returns when the manager has stopped. */
void daemon_run(struct daemon *daemon);

/* local_port.c. After a failure the port is opened again as soon as it is back. */
bool daemon_open_port(struct daemon *daemon, struct error *error);
usec_t daemon_serve_port(struct daemon *daemon, usec_t now);

/* memos.c. The first takes the bytes. A failure goes to the log. */
void daemon_remember(struct daemon *daemon, enum memo memo, struct bytes content);
void daemon_remember_config(struct daemon *daemon, const struct config *config);

/* settings.c: what a reload may change. */
size_t daemon_members(const struct config *config, struct manager_member *members);
bool daemon_connect_peers(struct daemon *daemon, const struct config *config, struct error *error);
void daemon_set_log_level(const struct daemon *daemon, const struct config *config);

/* As struct control_env's. */
void daemon_read_files(struct daemon *daemon, uint64_t call, bool adopt);
void daemon_take_up(struct daemon *daemon, struct config *config);
