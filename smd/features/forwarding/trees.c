#include "smd/features/forwarding/trees.h"

#include "base/bits.h"
#include "base/compare.h"

#define KEY_MLID IB_FIELD(0, 16)

struct trees {
    State__MulticastTree *by_mlid[MFT_BLOCKS_MAX * MLIDS_PER_BLOCK]; /* from LID_MULTICAST_MIN */
    size_t count; /* up to the last that is there */
    struct unsettled_trees unsettled;
};

static struct trees *trees_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_TREES];
}

static bool is_valid(const State__MulticastTree *tree)
{
    if (!tree->n_switches || tree->n_masks % tree->n_switches || !tree_positions(tree) ||
        tree_positions(tree) > MFT_POSITIONS_MAX)
        return false;
    for (size_t i = 1; i < tree->n_switches; i++)
        if (tree->switches[i - 1] >= tree->switches[i])
            return false;
    for (size_t i = 0; i < tree->n_masks; i++)
        if (tree->masks[i] > UINT16_MAX)
            return false;
    return true;
}

static bool apply_tree(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct trees *trees = trees_in(fabric);
    uint16_t mlid = ib_get(key, KEY_MLID);

    if (mlid < LID_MULTICAST_MIN || mlid > LID_MULTICAST_MAX ||
        (value && !is_valid((const State__MulticastTree *)value)))
        return false;

    size_t index = mlid - LID_MULTICAST_MIN;
    state__multicast_tree__free_unpacked(trees->by_mlid[index], NULL);
    trees->by_mlid[index] = value ? record_take(value) : NULL;
    trees->count = MAX(trees->count, index + 1);
    while (trees->count > 0 && !trees->by_mlid[trees->count - 1])
        trees->count--;
    return true;
}

static bool apply_unsettled(struct fabric *fabric, const uint8_t *key UNUSED,
                            const ProtobufCMessage *message)
{
    static const State__UnsettledTrees none = STATE__UNSETTLED_TREES__INIT;
    const State__UnsettledTrees *value = message ? (const State__UnsettledTrees *)message : &none;
    struct unsettled_trees unsettled = {.block_count = value->block_count};

    if (value->block_count > MFT_BLOCKS_MAX)
        return false;
    for (size_t i = 0; i < value->n_blocks; i++) {
        if (value->blocks[i] >= MFT_BLOCKS_MAX)
            return false;
        bit_set(unsettled.blocks, value->blocks[i]);
    }
    unsettled.switch_count = value->n_switches;
    if (value->n_switches)
        unsettled.switches = xmemdup(value->switches, value->n_switches * sizeof(uint64_t));
    free(trees_in(fabric)->unsettled.switches);
    trees_in(fabric)->unsettled = unsettled;
    return true;
}

static void close_trees(struct fabric *fabric)
{
    for (size_t i = 0; i < trees_in(fabric)->count; i++)
        state__multicast_tree__free_unpacked(trees_in(fabric)->by_mlid[i], NULL);
    free(trees_in(fabric)->unsettled.switches);
}

const struct table trees_table = {
    .id = TABLE_TREES,
    .name = "multicast trees",
    .message = &state__multicast_tree__descriptor,
    .key_size = sizeof(uint16_t),
    .part_size = sizeof(struct trees),
    .close = close_trees,
    .apply = apply_tree,
};

const struct table unsettled_trees_table = {
    .id = TABLE_UNSETTLED_TREES,
    .name = "unsettled trees",
    .message = &state__unsettled_trees__descriptor,
    .apply = apply_unsettled,
};

const State__MulticastTree *trees_find(const struct fabric *fabric, uint16_t mlid)
{
    const struct trees *trees = trees_in(fabric);
    size_t index = (size_t)mlid - LID_MULTICAST_MIN;

    return index < trees->count ? trees->by_mlid[index] : NULL;
}

const struct unsettled_trees *trees_unsettled(const struct fabric *fabric)
{
    return &trees_in(fabric)->unsettled;
}

unsigned trees_block_count(const struct fabric *fabric)
{
    return (trees_in(fabric)->count + MLIDS_PER_BLOCK - 1) / MLIDS_PER_BLOCK;
}

static uint16_t mask_at(const State__MulticastTree *tree, uint64_t switch_guid, unsigned position)
{
    if (!tree || position >= tree_positions(tree))
        return 0;

    const uint64_t *found = bsearch(&switch_guid, tree->switches, tree->n_switches,
                                    sizeof(switch_guid), compare_uint64);
    return found ? tree->masks[(found - tree->switches) * tree_positions(tree) + position] : 0;
}

bool trees_block(const struct fabric *fabric, uint64_t switch_guid, unsigned block,
                 unsigned position, uint8_t data[SMP_DATA_SIZE])
{
    bool any = false;

    memset(data, 0, SMP_DATA_SIZE);
    for (unsigned i = 0; block < MFT_BLOCKS_MAX && i < MLIDS_PER_BLOCK; i++) {
        uint16_t mlid = LID_MULTICAST_MIN + block * MLIDS_PER_BLOCK + i;
        uint16_t mask = mask_at(trees_find(fabric, mlid), switch_guid, position);

        ib_set(data, MFT_ENTRY(i), mask);
        any |= mask != 0;
    }
    return any;
}

void trees_put(struct fabric *fabric, uint16_t mlid, const State__MulticastTree *tree)
{
    uint8_t key[sizeof(mlid)] = {0};

    ib_set(key, KEY_MLID, mlid);
    if (tree->n_switches)
        fabric_put(fabric, &trees_table, key, &tree->base);
    else
        fabric_erase(fabric, &trees_table, key);
}

void trees_put_unsettled(struct fabric *fabric, const struct unsettled_trees *unsettled)
{
    State__UnsettledTrees value = STATE__UNSETTLED_TREES__INIT;
    uint32_t blocks[MFT_BLOCKS_MAX];

    value.block_count = unsettled->block_count;
    value.n_switches = unsettled->switch_count;
    value.switches = unsettled->switches;
    value.blocks = blocks;
    for (unsigned block = 0; block < MFT_BLOCKS_MAX; block++)
        if (bit_test(unsettled->blocks, block))
            blocks[value.n_blocks++] = block;
    fabric_put(fabric, &unsettled_trees_table, NULL, &value.base);
}
