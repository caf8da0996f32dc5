/* What a node says of itself in every heartbeat. The numbers here are part of the protocol. */
#pragma once

#include "replica/link.h"
#include "smd/ib/attributes.h"

enum fitness {
    FIT_NOT = 0,         /* no working port, disabled, outdated, or stopping */
    FIT_LAST_RESORT = 1, /* drained, or its store, log or port does not work as it should */
    FIT_FULLY = 2,
};

enum {
    STANDING_LEASED = 1 << 0,
    STANDING_IN_SYNC = 1 << 1, /* leased, and it has every forwarding table */
    STANDING_DRAINED = 1 << 2,
    STANDING_STARTING = 1 << 3,      /* the node does not know yet whether its port works */
    STANDING_UNDER_FOREIGN = 1 << 4, /* the node stands by under an SM outside the cluster */
    STANDING_WANTS_ROLE = 1 << 5,    /* the node was told by SMInfo to take over */
    STANDING_ONLY_LOG = 1 << 6,      /* last for its log alone, it would serve well */
    /* A master's: */
    STANDING_PORT_TROUBLE = 1 << 8, /* the master will yield if that lasts */
    STANDING_SUBNET_UP = 1 << 9,
    STANDING_HOSTS_MOVED = 1 << 10,
    STANDING_BUSY = 1 << 11,
    STANDING_IN_DOUBT = 1 << 12,
};

struct standing {
    uint64_t port_guid;
    uint64_t superseded; /* for a short while, the epoch that it gave up to another master */
    usec_t since;        /* its tenure's start, on its own clock */
    enum sm_state state;
    enum fitness fitness;
    uint32_t flags;
    uint32_t alarms;
    uint16_t lid;
    uint8_t priority;
    char offer_to[NODE_NAME_MAX + 1]; /* for a short while, the node that it handed over to */
    char why[128];
    char unfit[128]; /* why it is not fully fit */
};

/* Free the result with bytes_free. */
struct bytes standing_pack(const struct standing *standing);

/* What cannot be read gives a node that is unfit. */
void standing_unpack(struct standing *standing, struct bytes packed);
