/*
 * The subnet administrator. It reads fabric's replica, so that a standby answers as the master
 * would. A reply that reveals a promise is held until the journal has committed it.
 */
#pragma once

#include "smd/core/fabric.h"
#include "smd/ib/attributes.h"
#include "smd/ib/mad.h"

/* Whom to answer. `via` is 0, or names the node that relayed the request, and is given back. */
struct sa_origin {
    struct mad_address address;
    uint32_t via;
};

/* A subnet manager, as an SMInfoRecord shows it. */
struct sa_manager {
    uint64_t port_guid;
    uint8_t priority;
    enum sm_state state;
};

struct sa_env {
    struct sm *sm;
    struct fabric *fabric;
    struct local_port port;
    struct mad_sender sender; /* for Reports */
    void *context;
    void (*reply)(void *context, const struct sa_origin *to, const uint8_t *mad, size_t size);
    /* Lists up to `max` subnet managers, this node included, and returns how many. Optional. */
    size_t (*list_managers)(void *context, struct sa_manager *list, size_t max);
    /* A port that was told to reregister has no membership left to renew. */
    void (*port_renewed)(void *context, uint64_t port_guid);
};

struct sa *sa_new(const struct sa_env *env);
void sa_free(struct sa *sa);

/* A tenure starts: from now on it writes, expires leases and sends Reports. */
void sa_lead(struct sa *sa);

/*
 * The journal's marks are void, because a tenure ended here or elsewhere. Held replies and queued
 * writes are dropped, and it writes no more until sa_lead.
 */
void sa_stop(struct sa *sa);

/* While leading: a standby has joined, and must learn what is left of each service's lease. */
void sa_peer_joined(struct sa *sa);

/* Whether only the master can handle this request. */
bool sa_is_write(const uint8_t *mad);

/* Takes a request; a write only while leading. It may be answered at once, later, or never. */
void sa_request(struct sa *sa, usec_t now, const struct sa_origin *origin, const uint8_t *mad,
                size_t size);

/* Takes the answer to a Report, or its failure. */
void sa_response(struct sa *sa, usec_t now, const struct mad_in *mad);

/* Whether no request is queued and no reply held. */
bool sa_is_drained(const struct sa *sa);

/* From the sweep, while leading. */
void sa_port_changed(struct sa *sa, uint64_t port_guid, bool in_service);
void sa_port_is_told_to_reregister(struct sa *sa, uint64_t port_guid);
void sa_port_has_heard(struct sa *sa, usec_t now, uint64_t port_guid);
bool sa_port_is_renewing(const struct sa *sa, uint64_t port_guid);
void sa_trap(struct sa *sa, uint16_t source_lid, const uint8_t *notice);

/*
 * Serves queued requests and releases committed replies. While leading, it also keeps the groups
 * that the policy names, and pending Reports going. Returns when it next needs a call.
 */
usec_t sa_step(struct sa *sa, usec_t now);

/* The upper bounds of the latency buckets are 1 ms, 10 ms, 100 ms, 1 s and none. */
#define SA_LATENCY_BUCKETS 5

struct sa_statistics {
    uint64_t requests;
    uint64_t answered; /* with any status */
    uint64_t refused;  /* with a status other than "no records" */
    uint64_t dropped;  /* past a limit, from an unknown LID, or with a wrong key or GID */
    uint64_t reports;  /* first tries */
    uint64_t reports_unanswered;
    uint64_t latency_buckets[SA_LATENCY_BUCKETS]; /* each answer counts in one */
    usec_t latency_total;
};

const struct sa_statistics *sa_statistics(const struct sa *sa);

/* Why this node last refused one of the port's joins, if that was recent; or NULL. */
const char *sa_last_refusal(const struct sa *sa, uint64_t port_guid);
