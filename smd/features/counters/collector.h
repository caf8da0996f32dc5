/*
 * Asks performance management agents for their ports' counters. It sends only Gets: other tools
 * read the same counters, so none is ever cleared.
 */
#pragma once

#include "smd/core/sm.h"
#include "smd/features/counters/counts.h"
#include "smd/topology/topology.h"

#define VISITS_MAX 64 /* at once, each with one request on the wire */

struct sample {
    uint64_t guid; /* of the node */
    uint8_t number;
    usec_t at;
    struct counts counts;
    const char *unread; /* why there are no counts, as a constant text; or NULL */
};

/* The requests to one agent: a switch's, or that of an adapter's port. */
struct visit {
    struct collector *collector; /* NULL while the place is free */
    struct mad_address to;
    struct abilities abilities;
    uint16_t attribute; /* that is being asked for */
    unsigned redirections;
    usec_t deadline;
    struct {
        uint8_t number;
        bool may_have_fec;
    } ports[UINT8_MAX];
    size_t count, done;
    struct sample sample;
};

/* The first four members are its user's to set, and the rest start as zeros. */
struct collector {
    const void *owner; /* of the requests */
    usec_t patience;   /* with one agent; its remaining ports are then unread */
    void (*take)(void *context, const struct sample *sample);
    void *context;

    struct sm *sm;
    size_t busy;
    struct visit visits[VISITS_MAX];
};

/*
 * Needs `busy` to be below VISITS_MAX. The ports share an end port. `take` gets one sample for
 * each, perhaps before this returns.
 */
void collector_visit(struct collector *collector, struct sm *sm, usec_t now,
                     const struct port *const *ports, size_t count);

/* Cancels the owner's requests. `take` gets nothing more. */
void collector_stop(struct collector *collector);
