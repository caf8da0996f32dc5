/* The manager's state, shared by its parts. */
#pragma once

#include "base/log.h"
#include "smd/config/policy.h"
#include "smd/elect/elect.h"
#include "smd/features/migration/rehearsal.h"
#include "smd/manager/manager.h"
#include "smd/manager/sm.h"

/* Of the replica's parcels. These numbers are part of the protocol. */
enum channel {
    CHANNEL_COMMAND = 1,
    CHANNEL_SA_WRITE = 2,
    CHANNEL_SA_ANSWER = 3,
    CHANNEL_CHUNKS_WANTED = 4,
    CHANNEL_CHUNKS = 5,
};

struct sa_front {
    struct waiting_write *waiting; /* for a master to take them, oldest first */
    size_t waiting_count;
    usec_t reads_until;  /* our replica is good enough to answer from until then */
    usec_t former_until; /* hosts may still take this node for the master until then */
    usec_t last_request_at;
    struct log_limit complaints;
};

struct caution {
    struct rehearsal *rehearsal; /* while one runs */
    unsigned rehearsals;
    usec_t started_at, next_at;
    bool judged; /* and then: */
    hazard_set hazards;
    struct finding found[HAZARD_COUNT];
    bool alarmed;
};

struct manager {
    struct manager_io io;
    char name[NODE_NAME_MAX + 1];
    struct {
        char name[NODE_NAME_MAX + 1];
        uint8_t priority;
    } members[CLUSTER_NODES_MAX];
    size_t member_count;
    hazard_set accepted_hazards;
    usec_t now;

    struct fabric *fabric;
    struct replica *replica;
    struct elect *elect;
    struct elect_facts facts;

    struct sm *sm; /* NULL without a port */
    struct caution caution;

    struct sa_front front;
    usec_t next_chunk_request;
    uint32_t leased_peers; /* slots */

    manager_command_handler *command_handler;
    void *command_context;

    uint64_t takeovers;
    usec_t master_lost_at;
    usec_t took_over_at;
    usec_t hosts_moved_at;

    usec_t released_at;
    bool stopped;
};

static inline usec_t timeout_of(const struct manager *manager)
{
    return (usec_t)manager->fabric->policy->failover_timeout_ms * MSEC;
}

/* manager.c */
void manager_wake(struct manager *manager, usec_t now);

/* tenure.c */
struct elect_hooks tenure_elect_hooks(struct manager *manager);
struct sm_hooks tenure_sm_hooks(struct manager *manager);
void tenure_doubt(struct manager *manager, const char *reason);
void tenure_step(struct manager *manager);

/* caution.c */
/* What a rehearsal found no longer holds. */
void caution_forget(struct manager *manager);
void caution_receive(struct manager *manager, const struct mad_in *mad);
usec_t caution_step(struct manager *manager);

/* front.c */
void front_init(struct sa_front *front);
void front_clear(struct sa_front *front);
void front_on_request(struct manager *manager, const struct mad_in *mad);
void front_on_parcel(struct manager *manager, enum channel channel, struct bytes content);
void front_reply(void *context, const struct sa_origin *to, const uint8_t *mad, size_t size);
void front_on_step_down(struct manager *manager, bool orderly);
bool front_step(struct manager *manager); /* whether it gave the SA new work */
bool front_is_needed(const struct manager *manager);

/* chunks.c */
void chunks_on_request(struct manager *manager, const char *from, struct bytes content);
void chunks_on_answer(struct manager *manager, struct bytes content);
usec_t chunks_step(struct manager *manager);
