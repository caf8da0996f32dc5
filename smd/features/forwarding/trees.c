#include "smd/features/forwarding/trees.h"

#include "base/bits.h"
#include "base/compare.h"
#include "proto/forwarding.pb-c.h"

#define KEY_MLID IB_FIELD(0, 16)

struct trees {
    struct tree *by_mlid; /* from LID_MULTICAST_MIN; the last is never empty */
    size_t count, capacity;
    struct unsettled_trees unsettled;
};

static struct trees *trees_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_TREES];
}

void tree_destroy(struct tree *tree)
{
    free(tree->switches);
    free(tree->masks);
}

static bool read_tree(const State__MulticastTree *value, struct tree *tree)
{
    size_t positions = value->n_switches ? value->n_masks / value->n_switches : 0;

    if (!positions || positions > MFT_POSITIONS_MAX || value->n_masks % value->n_switches)
        return false;
    for (size_t i = 1; i < value->n_switches; i++)
        if (value->switches[i - 1] >= value->switches[i])
            return false;
    for (size_t i = 0; i < value->n_masks; i++)
        if (value->masks[i] > UINT16_MAX)
            return false;

    tree->switch_count = value->n_switches;
    tree->switches = xmemdup(value->switches, value->n_switches * sizeof(*tree->switches));
    tree->positions = positions;
    tree->masks = xcalloc(value->n_masks, sizeof(*tree->masks));
    for (size_t i = 0; i < value->n_masks; i++)
        tree->masks[i] = value->masks[i];
    return true;
}

static bool apply_tree(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct trees *trees = trees_in(fabric);
    uint16_t mlid = ib_get(key, KEY_MLID);
    struct tree tree = {0};

    if (mlid < LID_MULTICAST_MIN || mlid > LID_MULTICAST_MAX ||
        (value && !read_tree((const State__MulticastTree *)value, &tree)))
        return false;

    size_t index = mlid - LID_MULTICAST_MIN;
    trees->by_mlid = grow(trees->by_mlid, &trees->capacity, index + 1, sizeof(*trees->by_mlid));
    while (trees->count <= index)
        trees->by_mlid[trees->count++] = (struct tree){0};
    tree_destroy(&trees->by_mlid[index]);
    trees->by_mlid[index] = tree;
    while (trees->count > 0 && !trees->by_mlid[trees->count - 1].switch_count)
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
        tree_destroy(&trees_in(fabric)->by_mlid[i]);
    free(trees_in(fabric)->by_mlid);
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

const struct tree *trees_find(const struct fabric *fabric, uint16_t mlid)
{
    const struct trees *trees = trees_in(fabric);
    size_t index = (size_t)mlid - LID_MULTICAST_MIN;

    return index < trees->count && trees->by_mlid[index].switch_count ? &trees->by_mlid[index]
                                                                      : NULL;
}

const struct unsettled_trees *trees_unsettled(const struct fabric *fabric)
{
    return &trees_in(fabric)->unsettled;
}

unsigned trees_block_count(const struct fabric *fabric)
{
    return (trees_in(fabric)->count + MLIDS_PER_BLOCK - 1) / MLIDS_PER_BLOCK;
}

static uint16_t mask_at(const struct tree *tree, uint64_t switch_guid, unsigned position)
{
    if (!tree || position >= tree->positions)
        return 0;

    const uint64_t *found = bsearch(&switch_guid, tree->switches, tree->switch_count,
                                    sizeof(switch_guid), compare_uint64);
    return found ? tree->masks[(found - tree->switches) * tree->positions + position] : 0;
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

void trees_put(struct fabric *fabric, uint16_t mlid, const struct tree *tree)
{
    State__MulticastTree value = STATE__MULTICAST_TREE__INIT;
    uint8_t key[sizeof(mlid)] = {0};

    ib_set(key, KEY_MLID, mlid);
    if (!tree->switch_count) {
        fabric_erase(fabric, &trees_table, key);
        return;
    }
    value.n_switches = tree->switch_count;
    value.switches = tree->switches;
    value.n_masks = tree->switch_count * tree->positions;
    value.masks = xcalloc(value.n_masks, sizeof(*value.masks));
    for (size_t i = 0; i < value.n_masks; i++)
        value.masks[i] = tree->masks[i];
    fabric_put(fabric, &trees_table, key, &value.base);
    free(value.masks);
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
