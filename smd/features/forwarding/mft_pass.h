/*
 * Brings a few blocks of every switch's multicast table from the logged trees to new ones. Ports
 * are first removed everywhere and only then added, so that at each moment the switches hold a part
 * of the old tree or a part of the new: neither has a loop.
 */
#pragma once

#include "smd/features/forwarding/transfer.h"

/* One position of a block: a port mask for each MLID. */
struct mft_row {
    uint16_t masks[MLIDS_PER_BLOCK];
};

struct mft_block {
    unsigned number;
    uint32_t stale; /* MLIDs whose trees are still to be cut anew */
    uint32_t fed;   /* MLIDs that enter a switch that failed: no other can loop through it */
    bool new_forest;
    State__MulticastTree cut[MLIDS_PER_BLOCK]; /* zeros where the logged tree stays */
    struct mft_row *have, *want;               /* [switch][position] */
    uint16_t *unread;                          /* [switch]: a bit for each position */
};

/* Starts as zeros. */
struct mft_pass {
    struct switches *switches;
    struct fabric_map *map;
    struct mft_block *blocks;
    size_t block_count, block_capacity;
    struct fanout fanout;
    size_t *cursors; /* [switch] */
    enum {
        MFT_NOT_YET,
        MFT_REMOVING,
        MFT_ADDING,
    } writing;

    /* These outlive a pass. The last two have a bit for each MLID. */
    uint64_t new_forest[MFT_BLOCKS_MAX / 64];
    uint32_t leftover[MFT_BLOCKS_MAX]; /* a switch could not be made to drop a link */
    uint32_t frozen[MFT_BLOCKS_MAX];   /* and the tree has moved: it may gain no link */
};

/* The calls of one pass, in order. The one that returns bool is repeated until it says true. */
void mft_pass_begin(struct mft_pass *pass, struct switches *switches, struct fabric_map *map);
void mft_pass_add(struct mft_pass *pass, unsigned number, uint32_t stale);
void mft_pass_start_reading(struct mft_pass *pass); /* until its fanout is done */
/* Takes over the tree, which is not logged yet. It replaces that of the block's Nth MLID. */
void mft_pass_want(struct mft_pass *pass, struct mft_block *block, unsigned index,
                   State__MulticastTree tree);
/* Makes each block suspect on the switches that are to be written. */
void mft_pass_mark_differences(struct mft_pass *pass);
bool mft_pass_write(struct mft_pass *pass);
/* Lifts the suspicion from every block that is now right. */
void mft_pass_end(struct mft_pass *pass);

void mft_pass_destroy(struct mft_pass *pass);
