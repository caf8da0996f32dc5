/* What features add to a node's manager, and what they and its own parts see of it. */
#pragma once

#include "smd/config/policy.h"
#include "smd/elect/elect.h"
#include "smd/manager/manager.h"
#include "smd/manager/sa_relay.h"
#include "smd/manager/sm.h"

/* For what a feature does whether or not the node has a port. Every member is optional. */
struct manager_feature {
    /* manager->state[ID] is this many bytes, which start as zeros. */
    size_t state_size;
    /* The node's port or its files are about to change, or the manager is about to be freed. */
    void (*reset)(struct manager *manager);

    /* Before each step of the election: adds what the feature knows. */
    void (*add_facts)(const struct manager *manager, struct elect_facts *facts);
    /* After it. Returns when it next needs a call. */
    usec_t (*step)(struct manager *manager);
    /* This node has become master. Its sweep has not started yet. */
    void (*take_over)(struct manager *manager);

    /* Each of these sees what is meant for other features too. What a member sent: */
    void (*receive)(struct manager *manager, const char *from, enum channel channel,
                    struct bytes content);
    /* The answer to a MAD, or its failure, for a feature that has a request layer of its own. */
    void (*answer)(struct manager *manager, const struct mad_in *mad);
};

/* Runs the statement that follows for each struct manager_feature that has this member. */
#define FOR_EACH_MANAGER_FEATURE(each, manager, member)                                            \
    for (const struct manager_feature *const *each##_at = (manager)->features, *(each);            \
         ((each) = *each##_at); each##_at++)                                                       \
        if ((each)->member)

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

    struct sm *sm;                                             /* NULL without a port */
    void *state[FEATURE_COUNT];                                /* each feature's own */
    const struct manager_feature *features[FEATURE_COUNT + 1]; /* ends with NULL */

    struct sa_relay relay;
    uint32_t leased_peers; /* slots */

    manager_command_handler *command_handler;
    void *command_context;

    uint64_t takeovers;
    usec_t master_lost_at;
    usec_t took_over_at;
    usec_t hosts_moved_at;

    usec_t ready_at; /* when the view last was a copy of the replica */
    usec_t released_at;
    bool stopped;
};

static inline usec_t timeout_of(const struct manager *manager)
{
    return (usec_t)manager->fabric->policy->failover_timeout_ms * MSEC;
}
