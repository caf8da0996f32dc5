/*
 * The subnet administrator. It reads fabric's replica, so that a standby answers as the master
 * would. A reply that reveals a promise is held until the journal has committed it.
 */
#pragma once

#include "smd/core/sm.h"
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
    void *context;
    void (*reply)(void *context, const struct sa_origin *to, const uint8_t *mad, size_t size);
    /* Lists up to `max` subnet managers, this node included, and returns how many. Optional. */
    size_t (*list_managers)(void *context, struct sa_manager *list, size_t max);
};

struct sa *sa_new(const struct sa_env *env);
void sa_free(struct sa *sa);

/*
 * The journal's marks are void, because a tenure ended here or elsewhere. Held replies and queued
 * writes are dropped.
 */
void sa_stop(struct sa *sa);

/* Whether only the master can handle this request. */
static inline bool sa_is_write(const uint8_t *mad)
{
    return ib_get(mad, MAD_METHOD) == METHOD_SET || ib_get(mad, MAD_METHOD) == METHOD_DELETE;
}

/* Takes a request; a write only while leading. It may be answered at once, later, or never. */
void sa_request(struct sa *sa, usec_t now, const struct sa_origin *origin, const uint8_t *mad,
                size_t size);

/* Whether no request is queued and no reply held. */
bool sa_is_drained(const struct sa *sa);

/* Serves queued requests and releases committed replies. Returns when it next needs a call. */
usec_t sa_step(struct sa *sa, usec_t now);

/* The upper bounds of the latency buckets are 1 ms, 10 ms, 100 ms, 1 s and none. */
#define SA_LATENCY_BUCKETS 5

struct sa_statistics {
    uint64_t requests;
    uint64_t answered; /* with any status */
    uint64_t refused;  /* with a status other than "no records" */
    uint64_t dropped;  /* past a limit, from an unknown LID, or with a wrong key or GID */
    uint64_t latency_buckets[SA_LATENCY_BUCKETS]; /* each answer counts in one */
    usec_t latency_total;
};

const struct sa_statistics *sa_statistics(const struct sa *sa);
