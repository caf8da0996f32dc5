/*
 * What a node says of itself: its standing in every heartbeat, whose numbers are part of the
 * protocol, and SMInfo. An smd node marks its SMInfo requests in the attribute's unused tail, and a
 * marked request gets a marked answer that names the node and how it ranks. So members know each
 * other even when the management network is down or their keys differ, and no other SM ever
 * receives an answer that is not plain.
 */
#pragma once

#include "replica/link.h"
#include "smd/elect/status.h"
#include "smd/ib/attributes.h"
#include "smd/ib/smp.h"

enum fitness {
    FIT_NOT = 0,         /* no working port, disabled, outdated, or stopping */
    FIT_LAST_RESORT = 1, /* drained, or its store, log or port does not work as it should */
    FIT_FULLY = 2,
};

enum {
    STANDING_LEASED = 1 << 0,
    STANDING_IN_SYNC = 1 << 1, /* leased, and it has every forwarding table */
    STANDING_DRAINED = 1 << 2,
    STANDING_STARTING = 1 << 3,       /* the node does not know yet whether its port works */
    STANDING_UNDER_FOREIGN = 1 << 4,  /* the node stands by under an SM outside the cluster */
    STANDING_WANTS_ROLE = 1 << 5,     /* the node was told by SMInfo to take over */
    STANDING_ONLY_LOG = 1 << 6,       /* last for its log alone, it would serve well */
    STANDING_SEES_LINK_DOWN = 1 << 7, /* the master's, which should answer with TOLD_LINK_DOWN */
    STANDING_RELAYS = 1 << 16,        /* its release can serve hosts that are pointed at it */
    /* A master's: */
    STANDING_PORT_TROUBLE = 1 << 8, /* the master will yield if that lasts */
    STANDING_SUBNET_UP = 1 << 9,
    STANDING_HOSTS_MOVED = 1 << 10,
    STANDING_BUSY = 1 << 11,
    STANDING_IN_DOUBT = 1 << 12,
    STANDING_TOLD_LINK_DOWN = 1 << 13,
};

struct standing {
    uint64_t port_guid;
    struct spare_port spare;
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

/* What decides who succeeds, most significant first. */
struct rank {
    bool offered;
    bool leased;
    enum fitness fitness;
    uint32_t epoch_number; /* these two count only between nodes without a lease */
    uint64_t sequence;
    uint8_t priority;
    uint64_t port_guid;
};

struct sm_info {
    uint64_t port_guid;
    uint64_t key;
    uint32_t activity;
    uint8_t priority;
    enum sm_state state;

    uint64_t name_hash; /* 0 if unmarked; the rest is then zero too */
    bool unconfirmed;   /* a master that stalled, and does not know yet whether it still leads */
    bool under_foreign;
    uint64_t offer_to; /* the hash of the name that it handed over to, or 0 */
    struct rank rank;
};

uint64_t sm_name_hash(const char *name);
void sm_info_write(uint8_t data[SMP_DATA_SIZE], const struct sm_info *info);
struct sm_info sm_info_read(const uint8_t data[SMP_DATA_SIZE]);

bool rank_above(const struct rank *a, const struct rank *b);

/* InfiniBand's own order: the higher priority, then the lower GUID. */
bool sm_outranks(const struct sm_info *a, const struct sm_info *b);
