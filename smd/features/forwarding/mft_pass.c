#include "smd/features/forwarding/mft_pass.h"

static size_t switch_count(const struct mft_pass *pass)
{
    return pass->map->graph.switch_count;
}

static uint64_t guid_at(const struct mft_pass *pass, uint32_t at)
{
    return pass->map->graph.switches[at].guid;
}

/* NULL if the switch has left since the pass's map. */
static struct switch_state *state_at(const struct mft_pass *pass, uint32_t at)
{
    return pass->map == pass->switches->map ? &pass->switches->list[at]
                                            : switches_find(pass->switches, guid_at(pass, at));
}

static size_t row_at(const struct mft_pass *pass, uint32_t at, unsigned position)
{
    return (size_t)at * pass->map->positions + position;
}

static unsigned positions_in(const struct mft_pass *pass, const struct mft_block *block,
                             uint32_t at)
{
    return block->number < map_mft_blocks(pass->map, at) ? map_mft_positions(pass->map, at) : 0;
}

static bool is_right(const struct mft_pass *pass, const struct mft_block *block, uint32_t at)
{
    size_t row = row_at(pass, at, 0);

    return !block->unread[at] && !memcmp(&block->have[row], &block->want[row],
                                         positions_in(pass, block, at) * sizeof(struct mft_row));
}

/* Copies a tree into one column of the rows, or takes it out. */
static void paint(const struct mft_pass *pass, struct mft_row *rows, unsigned index,
                  const State__MulticastTree *tree, bool erase)
{
    for (size_t i = 0; tree && i < tree->n_switches; i++) {
        uint32_t at = map_find(pass->map, tree->switches[i]);
        size_t stride = tree_positions(tree), positions = MIN(stride, pass->map->positions);

        for (unsigned position = 0; at != ROUTE_NO_SWITCH && position < positions; position++)
            rows[row_at(pass, at, position)].masks[index] =
                erase ? 0 : tree->masks[i * stride + position];
    }
}

static const State__MulticastTree *logged_tree(const struct mft_pass *pass, unsigned block,
                                               unsigned index)
{
    return trees_find(pass->switches->env->fabric,
                      LID_MULTICAST_MIN + block * MLIDS_PER_BLOCK + index);
}

void mft_pass_begin(struct mft_pass *pass, struct switches *switches, struct fabric_map *map)
{
    pass->switches = switches;
    pass->writing = MFT_NOT_YET;
    pass->map = map_hold(map);
    pass->cursors = xcalloc(switch_count(pass), sizeof(*pass->cursors));
    for (size_t i = 0; i < switches->count; i++)
        switches->list[i].suspected_anew = false;
}

void mft_pass_add(struct mft_pass *pass, unsigned number, uint32_t stale)
{
    size_t rows = row_at(pass, switch_count(pass), 0);
    struct mft_block block = {
        .number = number,
        .stale = stale,
        .new_forest = bit_test(pass->new_forest, number),
        .have = xcalloc(rows, sizeof(*block.have)),
        .unread = xcalloc(switch_count(pass), sizeof(*block.unread)),
    };

    bit_clear(pass->new_forest, number);
    for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++)
        paint(pass, block.have, i, logged_tree(pass, number, i), false);
    block.want = xmemdup(block.have, rows * sizeof(*block.have));
    for (size_t at = 0; at < switch_count(pass); at++) {
        const struct switch_state *state = state_at(pass, at);

        if (state && bit_test(state->suspect, number))
            block.unread[at] = (1U << positions_in(pass, &block, at)) - 1;
    }
    pass->blocks = grow(pass->blocks, &pass->block_capacity, pass->block_count + 1, sizeof(block));
    pass->blocks[pass->block_count++] = block;
}

/* Moves on to the switch's next row. Returns NULL after the last. */
static struct mft_block *advance(struct mft_pass *pass, uint32_t at, unsigned *position)
{
    while (pass->cursors[at] < pass->block_count * MFT_POSITIONS_MAX) {
        struct mft_block *block = &pass->blocks[pass->cursors[at] / MFT_POSITIONS_MAX];

        *position = pass->cursors[at]++ % MFT_POSITIONS_MAX;
        if (*position < positions_in(pass, block, at))
            return block;
        pass->cursors[at] += MFT_POSITIONS_MAX - 1 - *position;
    }
    return NULL;
}

static struct mft_block *block_of(const struct mft_pass *pass, const struct smp_request *request)
{
    struct mft_block *block = pass->blocks;

    while (block->number != MFT_MODIFIER_BLOCK(request->modifier))
        block++;
    return block;
}

static void unpack_row(struct mft_row *row, const uint8_t *data)
{
    for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++)
        row->masks[i] = ib_get(data, MFT_ENTRY(i));
}

static void start_fanout(struct mft_pass *pass, fanout_next *next, transfer_done *done)
{
    memset(pass->cursors, 0, switch_count(pass) * sizeof(*pass->cursors));
    fanout_start(&pass->fanout, pass->switches, switch_count(pass), next, done, pass);
}

static bool read_next(void *context, struct transfer_client *client, uint32_t at)
{
    struct mft_pass *pass = context;
    const struct mft_block *block;
    unsigned position;

    while ((block = advance(pass, at, &position)))
        if (block->unread[at] >> position & 1)
            return transfer_start(client, guid_at(pass, at), at, ATTR_MFT,
                                  MFT_MODIFIER(block->number, position), NULL);
    return false;
}

static void row_read(void *context, const struct transfer *transfer)
{
    struct mft_pass *pass = context;
    struct mft_block *block = block_of(pass, transfer->request);
    unsigned position = MFT_MODIFIER_POSITION(transfer->request->modifier);
    struct mft_row *have = &block->have[row_at(pass, transfer->at, position)];

    if (transfer->data)
        unpack_row(have, transfer->data);
    else if (transfer->state && !switch_is_silent(pass->switches, transfer->state))
        memset(have, 0xff, sizeof(*have)); /* it will not say, so assume the worst */
    else
        return;
    block->unread[transfer->at] &= ~(1U << position);
}

void mft_pass_start_reading(struct mft_pass *pass)
{
    start_fanout(pass, read_next, row_read);
}

void mft_pass_want(struct mft_pass *pass, struct mft_block *block, unsigned index,
                   State__MulticastTree tree)
{
    paint(pass, block->want, index, logged_tree(pass, block->number, index), true);
    paint(pass, block->want, index, &tree, false);
    block->cut[index] = tree;
}

void mft_pass_mark_differences(struct mft_pass *pass)
{
    for (size_t i = 0; i < pass->block_count; i++)
        for (size_t at = 0; at < switch_count(pass); at++)
            if (!is_right(pass, &pass->blocks[i], at) && state_at(pass, at))
                bit_set(state_at(pass, at)->suspect, pass->blocks[i].number);
}

/* The ports of one position that lead to other switches. */
static uint16_t link_mask(const struct mft_pass *pass, uint32_t at, unsigned position)
{
    const struct route_switch *here = &pass->map->graph.switches[at];
    uint16_t mask = 0;

    for (unsigned i = 0; i < PORTS_PER_POSITION; i++) {
        unsigned port = position * PORTS_PER_POSITION + i;

        if (port <= here->port_count && here->links[port].peer != ROUTE_NO_SWITCH)
            mask |= 1U << i;
    }
    return mask;
}

/* What a row should hold after this half of the pass. Returns whether that takes a write. */
static bool next_contents(const struct mft_pass *pass, const struct mft_block *block, uint32_t at,
                          unsigned position, uint8_t data[SMP_DATA_SIZE])
{
    const struct mft_row *have = &block->have[row_at(pass, at, position)];
    const struct mft_row *want = &block->want[row_at(pass, at, position)];
    bool differs = false;

    if (block->unread[at] || !memcmp(have, want, sizeof(*have)))
        return false;

    uint16_t links = link_mask(pass, at, position);
    for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++) {
        uint16_t barred = (pass->frozen[block->number] & block->fed) >> i & 1 ? links : 0;
        uint16_t mask =
            want->masks[i] & (have->masks[i] | (pass->writing == MFT_ADDING ? ~barred : 0));

        ib_set(data, MFT_ENTRY(i), mask);
        differs |= mask != have->masks[i];
    }
    return differs;
}

static bool write_next(void *context, struct transfer_client *client, uint32_t at)
{
    struct mft_pass *pass = context;
    const struct mft_block *block;
    unsigned position;
    uint8_t data[SMP_DATA_SIZE] = {0};

    while ((block = advance(pass, at, &position)))
        if (next_contents(pass, block, at, position, data))
            return transfer_start(client, guid_at(pass, at), at, ATTR_MFT,
                                  MFT_MODIFIER(block->number, position), data);
    return false;
}

static void row_written(void *context, const struct transfer *transfer)
{
    struct mft_pass *pass = context;
    size_t row = row_at(pass, transfer->at, MFT_MODIFIER_POSITION(transfer->request->modifier));

    if (transfer->data)
        unpack_row(&block_of(pass, transfer->request)->have[row], transfer->request->data);
}

/* The ports of one position that lead to no end port, and so may come to lead to a switch. */
static uint16_t possible_link_mask(const struct mft_pass *pass, uint32_t at, unsigned position)
{
    const struct route_graph *graph = &pass->map->graph;
    uint16_t mask = UINT16_MAX;

    for (size_t i = pass->map->facts[at].first_destination;
         i < graph->destination_count && graph->destinations[i].at == at; i++)
        if (graph->destinations[i].port / PORTS_PER_POSITION == position)
            mask &= ~(1U << graph->destinations[i].port % PORTS_PER_POSITION);
    return mask;
}

/* MLIDs for which the switch still forwards by such a port, which their trees have lost. */
static uint32_t leftover_ports(const struct mft_pass *pass, const struct mft_block *block,
                               uint32_t at,
                               uint16_t (*mask_of)(const struct mft_pass *, uint32_t, unsigned))
{
    uint32_t mlids = 0;

    for (unsigned position = 0; position < positions_in(pass, block, at); position++) {
        size_t row = row_at(pass, at, position);
        if (!memcmp(&block->have[row], &block->want[row], sizeof(struct mft_row)))
            continue;

        uint16_t ports = mask_of(pass, at, position);
        for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++)
            if (block->have[row].masks[i] & ~block->want[row].masks[i] & ports)
                mlids |= 1U << i;
    }
    return mlids;
}

/* MLIDs that some neighbour sends to the switch, or is about to. */
static uint32_t fed_by_neighbours(const struct mft_pass *pass, const struct mft_block *block,
                                  uint32_t at)
{
    const struct route_switch *here = &pass->map->graph.switches[at];
    uint32_t mlids = 0;

    for (unsigned port = 1; port <= here->port_count; port++) {
        const struct route_link *link = &here->links[port];
        if (link->peer == ROUTE_NO_SWITCH)
            continue;
        if (block->unread[link->peer])
            return UINT32_MAX;

        size_t row = row_at(pass, link->peer, link->peer_port / PORTS_PER_POSITION);
        unsigned bit = 1U << link->peer_port % PORTS_PER_POSITION;
        for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++)
            if ((block->have[row].masks[i] | block->want[row].masks[i]) & bit)
                mlids |= 1U << i;
    }
    return mlids;
}

/* A link left from an old forest could close a loop with those of a new one. */
static void freeze_unsafe_trees(struct mft_pass *pass, struct mft_block *block)
{
    uint32_t leftover = 0, dormant = 0;

    for (size_t at = 0; at < switch_count(pass); at++) {
        const struct switch_state *state = state_at(pass, at);

        if (!state || state->trouble == TROUBLE_NONE || is_right(pass, block, at))
            continue;
        leftover |= leftover_ports(pass, block, at, link_mask);
        dormant |= leftover_ports(pass, block, at, possible_link_mask);
        block->fed |= fed_by_neighbours(pass, block, at);
        if (block->unread[at])
            leftover |= pass->leftover[block->number];
    }
    /* A link that is down may return while the switch cannot be read. */
    pass->leftover[block->number] = leftover | dormant;
    pass->frozen[block->number] =
        leftover & (block->new_forest ? UINT32_MAX : pass->frozen[block->number]);
}

bool mft_pass_write(struct mft_pass *pass)
{
    while (fanout_step(&pass->fanout)) {
        if (pass->writing == MFT_ADDING)
            return true;
        for (size_t i = 0; pass->writing == MFT_REMOVING && i < pass->block_count; i++)
            freeze_unsafe_trees(pass, &pass->blocks[i]);
        pass->writing++;
        start_fanout(pass, write_next, row_written);
    }
    return false;
}

static void release(struct mft_pass *pass)
{
    for (size_t i = 0; i < pass->block_count; i++) {
        for (unsigned index = 0; index < MLIDS_PER_BLOCK; index++) {
            free(pass->blocks[i].cut[index].switches);
            free(pass->blocks[i].cut[index].masks);
        }
        free(pass->blocks[i].have);
        free(pass->blocks[i].want);
        free(pass->blocks[i].unread);
    }
    free(pass->cursors);
    map_release(pass->map);
    pass->block_count = 0;
    pass->cursors = NULL;
    pass->map = NULL;
}

void mft_pass_end(struct mft_pass *pass)
{
    for (size_t at = 0; at < switch_count(pass); at++) {
        struct switch_state *state = state_at(pass, at);

        for (size_t i = 0; state && !state->suspected_anew && i < pass->block_count; i++)
            if (bit_test(state->suspect, pass->blocks[i].number) &&
                is_right(pass, &pass->blocks[i], at))
                bit_clear(state->suspect, pass->blocks[i].number);
    }
    release(pass);
}

void mft_pass_destroy(struct mft_pass *pass)
{
    release(pass);
    free(pass->blocks);
    free(pass->fanout.turns);
}
