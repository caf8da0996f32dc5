/*
 * A Linux host on mlx5, as an SA sees it. It caches the SM's LID, and reads it again only when its
 * port comes up, its LID or P_Keys change, or it is told to reregister. It sends a query 11 times
 * under one TID, treats any status as final, and backs off from failed joins as IPoIB does. At
 * those events, unless the P_Key keeps its index, it forgets its memberships without a leave. It
 * then joins the broadcast group, and demands that group's values of the others that it listens to.
 */
#pragma once

#include "tests/model/model.h"

#define HOST_GROUPS_MAX 8
#define HOST_SERVICES_MAX 8
#define HOST_MEMBER_SIZE 52

/* Group 0 is IPoIB's broadcast group, which the host joins by itself before any other. */
struct host_group {
    bool wanted;
    bool joined; /* as far as the host knows */
    bool left;   /* at some time */
    bool send_only;
    bool forgotten; /* without a leave while its link was up, and no join can have come since */
    uint16_t mlid;
    uint8_t record[HOST_MEMBER_SIZE]; /* the answer to its join, by which it addresses packets */
};

/* An IPoIB interface on another partition. It is up while the port holds the P_Key. */
struct host_child {
    uint16_t pkey; /* 0 if there is none */
    bool joined;   /* its broadcast group */
    unsigned refusals;
};

struct host_service {
    bool wanted;
    bool registered;
    bool left; /* at some time */
};

enum host_operation {
    HOST_JOIN,
    HOST_LEAVE,
    HOST_REGISTER,
    HOST_UNREGISTER,
    HOST_PATH,
    HOST_SUBSCRIBE,
    HOST_JOIN_CHILD,
};

/* A request that is first sent, or that has ended. */
struct host_event {
    struct host *host;
    enum host_operation operation;
    unsigned index; /* of the group or service */
    bool ended;
    bool succeeded;
    const struct model_port *answered_by; /* NULL if nobody did */
};

struct host {
    struct model_port *port;
    uint16_t sm_lid;     /* the cached one */
    uint64_t gid_prefix; /* as IPoIB that is down has it: from its start, or ClientReregister */
    struct host_group groups[HOST_GROUPS_MAX];
    struct host_service services[HOST_SERVICES_MAX];
    struct host_child child;
    bool subscribed;

    unsigned successes;
    unsigned refusals; /* answers with a status */
    unsigned timeouts; /* requests that got no answer to any of their 11 tries */
    unsigned retransmissions;
    uint16_t last_status;
    uint8_t path[64]; /* the last PathRecord */
    unsigned paths;
    unsigned reports[4]; /* of traps 64 to 67 */
    uint8_t last_reported_gid[GID_SIZE];

    void (*observe)(void *context, const struct host_event *event);
    void *observer;
    struct host_kernel *kernel;
};

/* Free hosts before their model. */
struct host *host_new(struct model_port *port);
void host_free(struct host *host);

/* Groups and services are numbered. Hosts that use one number for a group share the group. */
void host_group_mgid(unsigned group, uint8_t *mgid);
uint64_t host_service_id(unsigned service);

/* The host keeps trying these until they succeed. Only joins are repeated on ClientReregister. */
void host_join(struct host *host, unsigned group);
void host_register(struct host *host, unsigned service);
void host_subscribe(struct host *host);
void host_set_child(struct host *host, uint16_t pkey); /* 0 removes it */
/* A join to send to a group that it does not want otherwise. It is not repeated, as no packet
 * waits. */
void host_send_to(struct host *host, unsigned group);
/* These are tried a few times at most. */
void host_leave(struct host *host, unsigned group);
void host_unregister(struct host *host, unsigned service);
/* Returns false if the port is down or the last query has not ended. */
bool host_query_path(struct host *host, const struct model_port *to);

/* No request is open, and the host has all that it wants. */
bool host_is_settled(const struct host *host);
