/* Follows group membership: cuts trees from the forest, logs them, and has the switches updated. */
#pragma once

#include "smd/features/forwarding/mft_pass.h"
#include "smd/route/multicast.h"

enum multicast_phase {
    MULTICAST_IDLE,
    MULTICAST_READING,
    MULTICAST_CUTTING,
    MULTICAST_REPLICATING,
    MULTICAST_WRITING,
};

struct multicast {
    struct switches *switches;
    struct fabric_map *map;           /* NULL until there are routes */
    struct route_forest *forest;      /* that the latest pass began with */
    struct route_forest *next_forest; /* the map's, until a pass begins with it */

    unsigned block_count; /* blocks in use; it never falls, so MulticastFDBTop seldom changes */
    unsigned open_blocks; /* those that MulticastFDBTop lets through */
    uint64_t groups_version;
    uint32_t stale[MFT_BLOCKS_MAX];        /* MLIDs whose trees may have changed */
    uint64_t waiting[MFT_BLOCKS_MAX / 64]; /* blocks that need a pass */
    uint64_t passed[MFT_BLOCKS_MAX / 64];  /* blocks in use that have had one */
    uint64_t awaited[MFT_BLOCKS_MAX / 64]; /* those of `waiting` that hold up new links */
    unsigned next_block;

    enum multicast_phase phase;
    struct mft_pass pass;
    bool pass_awaited;
    uint64_t mark;
    usec_t rest, rest_until;
};

void multicast_init(struct multicast *multicast, struct switches *switches);
void multicast_destroy(struct multicast *multicast);

/* Cuts every tree anew, from this forest, which it takes over. */
void multicast_follow(struct multicast *multicast, struct fabric_map *map,
                      struct route_forest *forest);

/* Marks what the log left unsettled, at the start of a tenure. */
void multicast_inherit(struct multicast *multicast);

/* The switch may hold anything in the block. */
void multicast_suspect(struct multicast *multicast, struct switch_state *state, unsigned block);

/* Logs which blocks are suspect, and tries them again. */
void multicast_retry(struct multicast *multicast);

/* Until the work that is known now is done. Under a stream of joins it may never be idle. */
void multicast_await(struct multicast *multicast);
bool multicast_is_awaited(const struct multicast *multicast);

bool multicast_is_idle(const struct multicast *multicast);
usec_t multicast_step(struct multicast *multicast);
