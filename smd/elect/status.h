/* What one node knows of the cluster at one moment, and the alarms that follow from it. */
#pragma once

#include "replica/link.h"
#include "smd/ib/attributes.h"

#define FOREIGN_SMS_MAX 16

/* These numbers are part of the protocol. */
enum spare_state {
    SPARE_UNEXAMINED = 0,
    SPARE_READY = 1,
    SPARE_ABSENT = 2,
    SPARE_DOWN = 3,
    SPARE_SILENT = 4,
    SPARE_ELSEWHERE = 5, /* on another subnet */
};

struct spare_port {
    uint64_t guid; /* 0 without one */
    enum spare_state state;
};

/* A replication path from this node to another. */
struct path_status {
    bool works;
    bool over_fabric;
};

static inline const char *path_name(unsigned path)
{
    return path ? "second" : "first";
}

struct node_status {
    char name[NODE_NAME_MAX + 1];
    bool self;
    bool reachable; /* by a replication path; if not, the rest is what was last known */
    bool key_denied;
    enum sm_state state;
    char why[128];     /* why it leads, or why it does not */
    bool eligible;     /* its port, store and log work, and it is neither drained nor stopping */
    const char *unfit; /* why it is not, or NULL; valid until the manager's next step */
    bool drained;
    bool in_sync; /* a master, or a standby with a lease and all forwarding tables */
    uint8_t priority;
    uint64_t port_guid;
    uint16_t lid;
    uint64_t epoch;     /* of its latest delta */
    uint64_t sequence;  /* likewise */
    uint64_t digest;    /* of its records at that position */
    uint32_t format;    /* the newest record format that it can apply; 0 if unknown */
    uint64_t lag;       /* deltas behind the master */
    usec_t network_age; /* since its latest heartbeat; NEVER if there was none */
    usec_t fabric_age;  /* since it answered SMInfo; likewise */
    unsigned alarms;
    struct spare_port spare;
    struct path_status paths[CLUSTER_PATHS_MAX];
    unsigned path_count;
};

struct foreign_sm {
    uint64_t port_guid;
    uint8_t priority;
    enum sm_state state;
    bool ignored; /* its key differs, or its GUID is not allowed */
};

struct manager_status {
    struct node_status nodes[CLUSTER_NODES_MAX]; /* in the order of the configuration */
    size_t node_count;
    const struct node_status *self;
    const struct node_status *master; /* NULL if no member is */
    struct foreign_sm foreign[FOREIGN_SMS_MAX];
    size_t foreign_count;

    /* Of the master's tenure, as the master last told. */
    uint64_t epoch;
    usec_t tenure_age;
    bool subnet_up;
    bool hosts_moved;
    bool busy; /* the sweep is at work */
    bool in_doubt;

    /* Of this node's latest takeover, on its own clock. */
    uint64_t takeovers;
    usec_t master_lost_at; /* the last sign of life from the predecessor */
    usec_t noticed_at;     /* when it found that there was no master */
    usec_t took_over_at;
    usec_t hosts_moved_at; /* NEVER until then */
};

/* NULL if no member has that name. */
static inline const struct node_status *status_node(const struct manager_status *status,
                                                    const char *name)
{
    for (size_t i = 0; i < status->node_count; i++)
        if (strcmp(status->nodes[i].name, name) == 0)
            return &status->nodes[i];
    return NULL;
}

struct elect;

/* Fills in all but the takeover's times. The nodes' names and priorities are set already. */
void elect_status(const struct elect *elect, usec_t now, struct manager_status *status);

void elect_review_alarms(struct elect *elect);
