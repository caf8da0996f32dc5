#include "smd/features/forwarding/audit.h"

/*
 * A lone request costs several times as much in wake-ups as one of a burst. Unused multicast
 * blocks are many and seldom wrong, so they are read more slowly still.
 */
#define REST_PER_BLOCK (4 * MSEC)
#define REST_PER_UNUSED_BLOCK (40 * MSEC)
#define REST_FOR_ROUTE SECOND
#define AUDIT_BURST 128

/* `audit_next` counts unicast blocks, and then each position of each multicast block. */
#define FIRST_MFT_ROW (LFT_CHUNKS_MAX * CHUNK_BLOCKS)

static void note_mismatch(struct audit *audit, const struct switch_state *state, const char *table,
                          unsigned block)
{
    struct switches *switches = audit->client.switches;

    switches->env->stats->audit_mismatches++;
    log_limited(&switches->log_limit, switches->now, LEVEL_WARNING,
                "block %u of the %s table of switch %s is not as it should be; mending it", block,
                table, switches_name(switches, state->guid).text);
}

static void compare_lft(struct audit *audit, struct switch_state *state, unsigned block,
                        const uint8_t *data)
{
    const struct fabric *fabric = audit->client.switches->env->fabric;
    const uint8_t *wanted = lft_block(forwarding_table(fabric, state->guid), block);

    /* The tables are changing, so it is read again afterwards. */
    if (audit->unicast->phase != UNICAST_IDLE) {
        state->audit_next = MIN(state->audit_next, block);
        return;
    }
    if (state->found.ports || !wanted || !memcmp(wanted, data, LIDS_PER_BLOCK))
        return;
    note_mismatch(audit, state, "unicast", block);
    bit_set(state->unread, block);
    audit->unicast->again = true;
}

static void compare_mft(struct audit *audit, struct switch_state *state, uint32_t modifier,
                        const uint8_t *data)
{
    unsigned block = MFT_MODIFIER_BLOCK(modifier);
    uint8_t wanted[SMP_DATA_SIZE];

    trees_block(audit->client.switches->env->fabric, state->guid, block,
                MFT_MODIFIER_POSITION(modifier), wanted);
    if (bit_test(state->suspect, block) || !memcmp(wanted, data, sizeof(wanted)))
        return;
    note_mismatch(audit, state, "multicast", block);
    multicast_suspect(audit->unicast->multicast, state, block);
}

static void block_read(void *context, const struct transfer *transfer)
{
    struct audit *audit = context;
    struct switch_state *state = transfer->state;

    audit->in_flight--;
    if (!state || !transfer->data)
        return;
    if (transfer->request->attribute == ATTR_LFT)
        compare_lft(audit, state, transfer->request->modifier, transfer->data);
    else
        compare_mft(audit, state, transfer->request->modifier, transfer->data);
}

static unsigned mft_blocks_to_read(const struct audit *audit, uint32_t at)
{
    const struct fabric_map *map = audit->client.switches->map;
    unsigned blocks = map_mft_blocks(map, at);

    return map->facts[at].obeys_top ? MIN(blocks, audit->unicast->multicast->block_count) : blocks;
}

static bool ask(struct audit *audit, const struct switch_state *state, uint16_t attribute,
                uint32_t modifier, usec_t rest)
{
    if (!transfer_start(&audit->client, state->guid, 0, attribute, modifier, NULL))
        return false;
    audit->in_flight++;
    audit->resume_at += rest;
    return true;
}

/* Returns false when the switch is done, or does not answer. */
static bool read_next(struct audit *audit, uint32_t at)
{
    struct switches *switches = audit->client.switches;
    struct switch_state *state = &switches->list[at];
    const struct lft *wanted = forwarding_table(switches->env->fabric, state->guid);

    if (lft_block(wanted, state->audit_next))
        return ask(audit, state, ATTR_LFT, state->audit_next++, REST_PER_BLOCK);

    unsigned row = MAX(state->audit_next, FIRST_MFT_ROW) - FIRST_MFT_ROW;
    unsigned positions = map_mft_positions(switches->map, at), block = row / positions;
    bool used = block < audit->unicast->multicast->block_count;
    state->audit_next = FIRST_MFT_ROW + row + 1;
    return block < mft_blocks_to_read(audit, at) &&
           ask(audit, state, ATTR_MFT, MFT_MODIFIER(block, row % positions),
               used ? REST_PER_BLOCK : REST_PER_UNUSED_BLOCK);
}

/* No switch is in reach until a full sweep has found it again. */
static bool must_wait(const struct switches *switches, const struct switch_state *state)
{
    const struct forward_env *env = switches->env;

    return state->trouble != TROUBLE_BLAMED &&
           (switch_is_silent(switches, state) ||
            !env->address(env->context, state->guid, &(struct smp_request){0}));
}

/* One block from each switch, so that a silent one holds up little, and all are asked at once. */
static void read_burst(struct audit *audit)
{
    struct switches *switches = audit->client.switches;
    bool waiting = false;

    for (size_t i = 0; i < switches->count && audit->in_flight < AUDIT_BURST; i++) {
        uint32_t at = audit->next_switch++ % switches->count;
        struct switch_state *state = &switches->list[at];

        if (state->audit_next == AUDIT_DONE)
            continue;
        if (must_wait(switches, state))
            waiting = true;
        else if (!read_next(audit, at))
            state->audit_next = AUDIT_DONE;
    }
    audit->running = audit->in_flight > 0 || waiting;
    if (!audit->in_flight)
        audit->resume_at += REST_FOR_ROUTE;
}

usec_t audit_step(struct audit *audit)
{
    usec_t now = audit->client.switches->now;

    if (!audit->running || audit->in_flight || audit->unicast->phase != UNICAST_IDLE)
        return NEVER;
    if (now < audit->resume_at)
        return audit->resume_at;
    audit->resume_at = now;
    read_burst(audit);
    return audit->running && !audit->in_flight ? audit->resume_at : NEVER;
}

void audit_switch(struct audit *audit, struct switch_state *state)
{
    state->audit_next = 0;
    audit->running = true;
}

void audit_unused_blocks(struct audit *audit, struct switch_state *state)
{
    const struct switches *switches = audit->client.switches;
    unsigned positions = map_mft_positions(switches->map, state - switches->list);
    unsigned used = audit->unicast->multicast->open_blocks;

    state->audit_next = MIN(state->audit_next, FIRST_MFT_ROW + used * positions);
    audit->running = true;
}

void audit_init(struct audit *audit, struct unicast *unicast)
{
    *audit = (struct audit){.client = {unicast->switches, audit, block_read}, .unicast = unicast};
}
