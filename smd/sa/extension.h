/* What a feature adds to the SA: `sa` in its struct feature. Every member is optional. */
#pragma once

#include "smd/ib/pkeys.h"
#include "smd/ib/sa_match.h"

struct fabric;
struct node;
struct policy;
struct port;
struct query;

/* Returns a status. See query.h. */
typedef uint16_t query_handler(struct query *query);

struct sa_record {
    struct sa_layout layout;
    query_handler *get; /* and GetTable */
    query_handler *get_multi, *set, *remove;
    /* For query_scan_topology, one of these: offers the records of a node, or of a visible port. */
    void (*offer_node)(struct query *query, const struct node *node);
    void (*offer_port)(struct query *query, const struct port *port);
    bool is_promise;                /* hosts write it, so every answer waits for the journal */
    const struct sa_layout *answer; /* if the answer holds records of another kind */
};

/* Bits of ClassPortInfo's two masks. */
struct sa_capabilities {
    uint32_t mask, mask2;
};

/* The end port that a GUID is behind. */
struct guid_owner {
    uint64_t port_guid; /* 0 if there is none */
    struct pkeys pkeys; /* the GUID's own; with no list, it has the port's */
    uint16_t lid;       /* a further LID, routed as the port's own is; with 0, it has the port's */
    uint8_t hop_limit;  /* for its paths, if its packets need a GRH */
};

typedef void guid_visitor(void *context, uint64_t guid);

struct sa_extension {
    const struct sa_record *const *records;
    struct sa_capabilities (*capabilities)(const struct policy *policy);

    /*
     * Access. The SA keeps these answers until the policy, the topology, the cluster or one of the
     * feature's own tables changes, so they may depend on nothing else.
     */

    /* Further GUIDs behind a port: whose this one is, and all of one port's. */
    struct guid_owner (*owner_of)(const struct fabric *fabric, uint64_t guid);
    void (*visit_guids)(const struct fabric *fabric, uint64_t port_guid, guid_visitor *visit,
                        void *context);
    /* The further GUID that was given this LID, or 0. Others of its port may share the LID. */
    uint64_t (*guid_at)(const struct fabric *fabric, uint16_t lid);

    /* Adds the P_Keys that it grants an end port, which may have left; and tells of one. */
    void (*add_pkeys)(const struct fabric *fabric, uint64_t port_guid, struct pkey_set *set);
    bool (*grants)(const struct fabric *fabric, uint64_t port_guid, uint16_t pkey);
};

/* Runs the statement that follows for each feature whose extension has this member. */
#define FOR_EACH_EXTENSION(feature, member)                                                        \
    FOR_EACH_FEATURE (feature, sa)                                                                 \
        if ((feature)->sa->member)
