#include "smd/features/forwarding/readback.h"

void readback_inherit(struct switches *switches, uint32_t at)
{
    struct switch_state *state = &switches->list[at];
    const struct lft_record *record = forwarding_record(switches->env->fabric, state->guid);
    unsigned missing = forwarding_missing_of(switches->env->fabric, state->guid);

    for (unsigned i = 0; i < LFT_CHUNKS_MAX; i++)
        state->unread[i] = (missing >> i & 1 ? UINT64_MAX : record->unsettled[i]) &
                           bits_below(record->lid_count / LIDS_PER_BLOCK, i);
}

void readback_distrust(struct switches *switches, uint32_t at)
{
    struct switch_state *state = &switches->list[at];
    bool live = switches->map->facts[at].live;

    memset(state->unread, live ? 0xff : 0, sizeof(state->unread));
    memset(state->blank, live ? 0 : 0xff, sizeof(state->blank));
    /* If it stays silent, its copy is still the best guess at what it holds. */
    if (live)
        return;
    free(state->found.ports);
    state->found = (struct lft){0};
}

/* As far as the old table or the new one reaches. */
static unsigned block_count(const struct switches *switches, uint32_t at)
{
    const struct lft_record *record =
        forwarding_record(switches->env->fabric, switches->list[at].guid);

    return map_lft_blocks(switches->map, at,
                          MAX(switches->map->lid_count, record ? record->lid_count : 0));
}

/* Returns where the block goes in the switch's own copy, which starts as the wanted table. */
static uint8_t *found_block(const struct switches *switches, uint32_t at, unsigned block)
{
    struct lft *found = &switches->list[at].found;
    const struct lft *wanted = forwarding_table(switches->env->fabric, switches->list[at].guid);
    uint32_t end = (block + 1) * LIDS_PER_BLOCK;

    if (!found->ports && wanted->lid_count)
        *found = (struct lft){xmemdup(wanted->ports, wanted->lid_count), wanted->lid_count};
    if (found->lid_count < end) {
        /* Blocks come in order, so this is the same size nearly every time. */
        found->ports = xreallocarray(found->ports, block_count(switches, at), LIDS_PER_BLOCK);
        memset(found->ports + found->lid_count, LFT_NO_PORT, end - found->lid_count);
        found->lid_count = end;
    }
    return found->ports + block * LIDS_PER_BLOCK;
}

static bool read_next(void *context, struct transfer_client *client, uint32_t at)
{
    struct switch_state *state = &((struct switches *)context)->list[at];
    int block = BITS_FIRST(state->unread);

    if (block < 0 || !transfer_start(client, state->guid, at, ATTR_LFT, block, NULL))
        return false;
    bit_clear(state->unread, block);
    return true;
}

/* A chunk that never came from a peer is as good from the switch, if its hash is right. */
static void recover_chunks(struct fabric *fabric, struct switch_state *state)
{
    const struct lft_record *record = forwarding_record(fabric, state->guid);

    if (!record || state->found.lid_count < record->lid_count)
        return;

    struct lft found = {state->found.ports, record->lid_count};
    for (unsigned i = 0; i < lft_chunk_count(record->lid_count); i++)
        forwarding_fill(fabric, (struct chunk_id){state->guid, record->hashes[i], i},
                        lft_chunk(&found, i));

    const struct lft *wanted = forwarding_table(fabric, state->guid);
    if (!forwarding_missing_of(fabric, state->guid) && wanted->lid_count &&
        wanted->lid_count == state->found.lid_count &&
        !memcmp(wanted->ports, found.ports, wanted->lid_count)) {
        free(state->found.ports);
        state->found = (struct lft){0};
    }
}

static void block_read(void *context, const struct transfer *transfer)
{
    struct switches *switches = context;
    struct switch_state *state = transfer->state;
    struct fabric *fabric = switches->env->fabric;
    unsigned block = transfer->request->modifier;
    const uint8_t *wanted = lft_block(forwarding_table(fabric, state->guid), block);

    if (!transfer->data)
        bit_set(switch_is_silent(switches, state) ? state->unread : state->blank, block);
    /* While a chunk is missing, the bytes to compare with may still change. */
    else if (state->found.ports || !wanted || memcmp(wanted, transfer->data, LIDS_PER_BLOCK) != 0 ||
             forwarding_missing_of(fabric, state->guid))
        memcpy(found_block(switches, transfer->at, block), transfer->data, LIDS_PER_BLOCK);
    /* Now, because hashing all the tables in one step would hold up heartbeats. */
    if (state->found.ports && !BITS_ANY(state->unread))
        recover_chunks(fabric, state);
}

void readback_start(struct fanout *fanout, struct switches *switches)
{
    for (size_t at = 0; at < switches->count; at++) {
        uint64_t *unread = switches->list[at].unread;
        unsigned blocks = bits_first(unread, LFT_CHUNKS_MAX) < 0 ? 0 : block_count(switches, at);

        for (unsigned i = 0; i < LFT_CHUNKS_MAX; i++)
            unread[i] &= bits_below(blocks, i);
    }
    fanout_start(fanout, switches, switches->count, read_next, block_read, switches);
}

bool readback_finish(struct switches *switches)
{
    struct fabric *fabric = switches->env->fabric;
    bool differs = false;

    for (size_t at = 0; at < switches->count; at++) {
        struct switch_state *state = &switches->list[at];

        if (state->found.ports)
            recover_chunks(fabric, state);
        differs |= !switch_is_silent(switches, state) &&
                   table_of(state, ATTR_LFT)->uptake < UPTAKE_DROPS_SETS &&
                   (state->found.ports || BITS_ANY(state->blank) ||
                    !forwarding_record(fabric, state->guid));
    }
    return differs;
}
