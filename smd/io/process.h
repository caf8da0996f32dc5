/* What the daemon holds: the logic, and everything that connects it to the world. */
#pragma once

#include "smd/config/flags.h"
#include "smd/io/api_listener.h"
#include "smd/io/control_socket.h"
#include "smd/io/http_server.h"
#include "smd/io/log/output.h"
#include "smd/io/memos.h"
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
    WORKER_SYSTEMD,
    WORKER_CLOSING, /* of ports */
    WORKER_FIRST_DUTY,
    WORKER_COUNT = WORKER_FIRST_DUTY + 9,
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
    usec_t log_review_due;
    unsigned log_faults; /* reviews in a row that found one */
    struct turn_meter turns;
    struct store *store;
    char *state_dir; /* absolute */
    char *directory; /* the working one */
    struct memos memos;
    struct manager *manager;
    struct transport
        *transports[CLUSTER_PATHS_MAX];   /* NULL without that address, or until it can listen */
    enum medium media[CLUSTER_PATHS_MAX]; /* of their addresses */
    struct control *control;
    struct control_socket *control_socket;
    struct http_server *http; /* NULL if it is off, or until it can listen */
    struct bytes metrics_page;
    usec_t metrics_expire;
    struct ports_request *ports_requests; /* for the page of all ports, oldest first */
    struct api_listener *api;
    struct control_listener listener;
    struct duty *duties;
    bool has_pid_file;

    struct sm_port *port; /* NULL while it is lost */
    uint64_t port_guid;
    struct sm_port *lost_port; /* until it is closed */
    struct port_memory port_memory;
    struct sm_port *spare; /* open for reading, or NULL */
    uint64_t spare_guid;   /* 0 without one */

    /* Of a drill. */
    enum fault fault;
    usec_t fault_at, fault_length;

    enum {
        DAEMON_RUNNING,
        DAEMON_STOPPING,  /* and handing over first */
        DAEMON_ABANDONED, /* told a second time to stop */
    } state;
};

static inline struct alarms *daemon_alarms(const struct daemon *daemon)
{
    return &manager_fabric(daemon->manager)->alarms;
}

/* The configuration whose node keys are in force. */
static inline struct config *daemon_config(const struct daemon *daemon)
{
    return daemon->reloaded ? daemon->reloaded : daemon->config;
}
