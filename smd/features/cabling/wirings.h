/*
 * Compares the cables that are expected with those that are there. What is expected comes from the
 * cluster's memory (faults.h), or from an operator's plan (check.h).
 */
#pragma once

#include "smd/control/cli.h"

struct cable_end {
    uint64_t guid; /* of the node */
    uint8_t port;
};

/* `to.guid` is 0 where there is no cable. */
struct cable {
    struct cable_end from, to;
    struct link_mode mode;
};

struct wirings {
    const void *context;
    /* Each gives the cable that starts at this end. */
    struct cable (*expected)(const void *context, struct cable_end end);
    struct cable (*actual)(const void *context, struct cable_end end);
    bool (*is_present)(const void *context, uint64_t guid);
    json_t *(*describe)(const void *context, uint64_t guid); /* {name, guid} */
};

enum cabling_fault_kind {
    FAULT_MISSING_SWITCH,
    FAULT_MISSING,
    FAULT_SLOW,
    FAULT_MOVED,
    FAULT_SWAPPED,
    FAULT_EXTRA, /* only a plan has these, since the memory learns new links */
    FAULT_KINDS,
};

struct cabling_fault {
    enum cabling_fault_kind kind;
    struct cable expected; /* of a missing switch only `from`, with port 0; of an extra, itself */
    struct cable found[2]; /* what is at each of its ends */
    struct cable other;    /* the second of a swapped pair, from where `found[0]` leads */
};

static inline bool cable_ends_equal(struct cable_end a, struct cable_end b)
{
    return a.guid == b.guid && a.port == b.port;
}

static inline bool cable_end_is_before(struct cable_end a, struct cable_end b)
{
    return a.guid != b.guid ? a.guid < b.guid : a.port < b.port;
}

/* Whether something is wrong with the cable that is expected at this end. */
bool fault_find(const struct wirings *wirings, struct cable_end end, struct cabling_fault *fault);

/* Of all the ends at which one fault is found, this is true of just one. */
bool fault_belongs_to(const struct cabling_fault *fault, struct cable_end end);

/*
 * The node that has most of an absent switch's cables, of those whose far switch is present; or 0.
 * `taken` is how many it has.
 */
uint64_t wirings_find_successor(const struct wirings *wirings, uint64_t absent, unsigned *taken);

const char *fault_kind_name(enum cabling_fault_kind kind);

/* A sentence without its full stop. */
struct error fault_text(const struct wirings *wirings, const struct cabling_fault *fault);

json_t *fault_json(const struct wirings *wirings, const struct cabling_fault *fault);
