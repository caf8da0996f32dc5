/* The wanted multicast tree of each MLID. The switches' multicast tables follow from them. */
#pragma once

#include "proto/forwarding.pb-c.h"
#include "smd/core/fabric.h"
#include "smd/ib/attributes.h"
#include "smd/ib/smp.h"

#define MFT_BLOCKS_MAX 512
#define MFT_POSITIONS_MAX 16
#define MFT_MODIFIER(block, position) ((uint32_t)(position) << 28 | (block))
#define MFT_MODIFIER_BLOCK(modifier) ((modifier) & (MFT_BLOCKS_MAX - 1))
#define MFT_MODIFIER_POSITION(modifier) ((modifier) >> 28)
/* The port mask of a block's Nth MLID. */
#define MFT_ENTRY(index) IB_FIELD((index)*16, 16)

/* One more than the last block in which any MLID has a tree. */
unsigned trees_block_count(const struct fabric *fabric);

/* Fills in a block of a switch's table, as on the wire. Returns whether it names any port. */
bool trees_block(const struct fabric *fabric, uint64_t switch_guid, unsigned block,
                 unsigned position, uint8_t data[SMP_DATA_SIZE]);

/* How many masks, of the ports out of which it copies the MLID's packets, each switch has. */
static inline size_t tree_positions(const State__MulticastTree *tree)
{
    return tree->n_masks / tree->n_switches;
}

/* NULL if the MLID has none. Valid until the next change. */
const State__MulticastTree *trees_find(const struct fabric *fabric, uint16_t mlid);

/*
 * Every switch holds the trees in its first `block_count` blocks, except that each switch listed
 * may hold anything in each block listed.
 */
struct unsettled_trees {
    unsigned block_count;
    uint64_t blocks[MFT_BLOCKS_MAX / 64]; /* a bit for each */
    uint64_t *switches;
    size_t switch_count;
};

const struct unsettled_trees *trees_unsettled(const struct fabric *fabric);

/* On the master. A tree without switches is erased. */
void trees_put(struct fabric *fabric, uint16_t mlid, const State__MulticastTree *tree);
void trees_put_unsettled(struct fabric *fabric, const struct unsettled_trees *unsettled);

#define TABLE_TREES 34
#define TABLE_UNSETTLED_TREES 35
extern const struct table trees_table, unsettled_trees_table;
