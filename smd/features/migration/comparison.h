/*
 * Asks the running SA for broadcast groups and a sample of paths, one at a time, and holds smd's
 * answers beside its.
 */
#pragma once

#include "smd/features/migration/shadow.h"
#include "smd/sa/access.h"

#define LINK_KINDS_MAX 64
#define PATH_SAMPLE_MAX 256

struct link_kind {
    struct link_mode mode;
    uint8_t mtu;
    bool between_switches;
    bool routed; /* some route uses one, as none does a cable from a switch to itself */
    size_t links;
};

/* Pairs of ports whose paths, between them, cross every kind of link that they can. */
struct path_sample {
    struct link_kind kinds[LINK_KINDS_MAX]; /* of the whole fabric */
    size_t kind_count;
    struct sampled_path {
        const struct port *from, *to;
        uint16_t pkey;
        uint64_t kinds; /* a bit for each that it crosses */
    } paths[PATH_SAMPLE_MAX];
    size_t path_count;
};

/* Starts as zeros. */
struct comparison {
    struct path_sample sample;
    size_t same, unanswered;
    struct finding differences;
    uint64_t kinds_compared; /* a bit for each of the sample's */
    size_t groups_compared;
    struct finding group_changes;

    /* The rest is its own. */
    struct sm *sm; /* the rehearsal's */
    const struct shadow *seen;
    const struct port *own; /* as smd would leave it */
    struct mad_address sa;
    size_t next_pkey; /* of this port's, since an SA tells only of those partitions */
    size_t next;
    bool asking;
    unsigned silences; /* queries in a row */
    _Alignas(8) uint8_t request[MAD_SIZE],
        own_answer[MAD_SIZE]; /* the rehearsal fills in the last */
};

/* The rehearsal's sweep must be over. */
void comparison_start(struct comparison *comparison, struct sm *sm, const struct shadow *seen);

/* Returns whether it has ended. */
bool comparison_step(struct comparison *comparison, usec_t now);
