#include "smd/features/forwarding/rollout.h"

/*
 * During a rollout, `unread` marks the blocks whose write failed or was left out. A switch has its
 * own copy, `found`, once it holds a block that is half old and half new.
 */

/* An entry that drops the LID, or delivers it, sends nothing back. */
static bool may_pass_on(const struct plan *plan, uint32_t at, unsigned lid)
{
    const struct route_switch *here = &plan->graph.switches[at];
    uint8_t port = lft_port(&plan->switches[at].previous, lid);

    return bit_test(plan->switches[at].forced, lid / LIDS_PER_BLOCK) ||
           (port <= here->port_count && here->links[port].peer != ROUTE_NO_SWITCH);
}

static bool is_stuck(const struct rollout *rollout, uint32_t at, unsigned lid)
{
    const struct planned_switch *planned = &rollout->plan->switches[at];
    const struct switch_state *state = &rollout->switches->list[at];
    unsigned block = lid / LIDS_PER_BLOCK;

    return bit_test(planned->record.unsettled, block) &&
           (switch_is_silent(rollout->switches, state) || bit_test(state->unread, block)) &&
           may_pass_on(rollout->plan, at, lid) &&
           lft_port(&planned->previous, lid) != route_table(&rollout->plan->result.tables, at)[lid];
}

static bool leads_to_stuck_switch(const struct rollout *rollout, uint32_t at, unsigned lid)
{
    const struct plan *plan = rollout->plan;

    for (unsigned hops = 0; hops < plan->graph.switch_count; hops++) {
        const struct route_switch *here = &plan->graph.switches[at];
        uint8_t port = route_table(&plan->result.tables, at)[lid];

        if (port > here->port_count || here->links[port].peer == ROUTE_NO_SWITCH)
            break;
        at = here->links[port].peer;
        if (is_stuck(rollout, at, lid))
            return true;
    }
    return false;
}

/*
 * A switch that kept its old route could send packets straight back, so routes that would lead to
 * it stay as they are. The rest of the block is written, since it may be a repair.
 */
static void hold_back_loops(const struct rollout *rollout, const struct route_write *write,
                            uint8_t *data)
{
    const struct planned_switch *planned = &rollout->plan->switches[write->at];
    const struct lft *found = &rollout->switches->list[write->at].found;
    bool is_known = !bit_test(planned->forced, write->block);

    for (unsigned i = 0; rollout->stuck && i < LIDS_PER_BLOCK; i++) {
        unsigned lid = write->block * LIDS_PER_BLOCK + i;
        uint8_t held = lft_port(found->ports ? found : &planned->previous, lid);

        if (data[i] != held && leads_to_stuck_switch(rollout, write->at, lid))
            data[i] = is_known ? held : LFT_NO_PORT;
    }
}

static const uint8_t *final_block(const struct plan *plan, uint32_t at, unsigned block)
{
    return route_table(&plan->result.tables, at) + block * LIDS_PER_BLOCK;
}

static bool write_next(void *context, struct transfer_client *client, uint32_t at)
{
    struct rollout *rollout = context;
    struct plan *plan = rollout->plan;
    struct planned_switch *planned = &plan->switches[at];
    struct switch_state *state = &rollout->switches->list[at];
    int block = BITS_FIRST(planned->simple);

    if (block >= 0 &&
        transfer_start(client, state->guid, at, ATTR_LFT, block, final_block(plan, at, block))) {
        bit_clear(planned->simple, block);
        return true;
    }
    for (; block >= 0; block = BITS_FIRST(planned->simple)) {
        bit_clear(planned->simple, block);
        bit_set(state->unread, block);
    }
    while (planned->next < planned->end &&
           plan->result.writes.list[planned->next].wave == rollout->wave) {
        const struct route_write *write = &plan->result.writes.list[planned->next++];
        uint8_t data[LIDS_PER_BLOCK];

        route_write_data(&plan->graph, &plan->result.tables, write, data);
        hold_back_loops(rollout, write, data);
        if (transfer_start(client, state->guid, at, ATTR_LFT, write->block, data))
            return true;
        bit_set(state->unread, write->block);
    }
    return false;
}

/* Until it can be read, the best guess at an unwritten block is that it is as it was. */
static void make_own_copy(const struct plan *plan, uint32_t at, struct lft *found)
{
    const struct planned_switch *planned = &plan->switches[at];
    uint32_t lid_count = planned->record.lid_count;

    *found = (struct lft){xmemdup(final_block(plan, at, 0), lid_count), lid_count};
    for (unsigned block = 0; block < lid_count / LIDS_PER_BLOCK; block++)
        if (bit_test(planned->record.unsettled, block) && lft_block(&planned->previous, block))
            memcpy(found->ports + block * LIDS_PER_BLOCK, lft_block(&planned->previous, block),
                   LIDS_PER_BLOCK);
}

static void block_written(void *context, const struct transfer *transfer)
{
    struct rollout *rollout = context;
    struct switch_state *state = transfer->state;
    unsigned block = transfer->request->modifier;

    if (!transfer->data) {
        bit_set(state->unread, block);
        return;
    }
    if (!memcmp(transfer->request->data, final_block(rollout->plan, transfer->at, block),
                LIDS_PER_BLOCK)) {
        bit_clear(rollout->plan->switches[transfer->at].record.unsettled, block);
        bit_clear(state->unread, block);
    } else if (!state->found.ports) {
        make_own_copy(rollout->plan, transfer->at, &state->found);
    }
    if (lft_block(&state->found, block))
        memcpy(state->found.ports + block * LIDS_PER_BLOCK, transfer->request->data,
               LIDS_PER_BLOCK);
}

static void start_wave(struct rollout *rollout, unsigned wave)
{
    rollout->wave = wave;
    rollout->stuck = false;
    for (size_t at = 0; at < rollout->switches->count; at++)
        rollout->stuck |= BITS_ANY(rollout->switches->list[at].unread);
    fanout_start(rollout->fanout, rollout->switches, rollout->switches->count, write_next,
                 block_written, rollout);
}

static void note_leftovers(const struct plan *plan, uint32_t at, struct switch_state *state)
{
    memcpy(state->unread, plan->switches[at].record.unsettled, sizeof(state->unread));
    if (!BITS_ANY(state->unread)) {
        free(state->found.ports);
        state->found = (struct lft){0};
    } else if (!state->found.ports) {
        make_own_copy(plan, at, &state->found);
    }
}

void rollout_start(struct rollout *rollout, struct switches *switches, struct plan *plan,
                   struct fanout *fanout)
{
    *rollout = (struct rollout){.switches = switches, .plan = plan, .fanout = fanout};
    start_wave(rollout, 0);
}

bool rollout_step(struct rollout *rollout)
{
    while (fanout_step(rollout->fanout)) {
        if (rollout->wave + 1 < rollout->plan->result.writes.wave_count) {
            start_wave(rollout, rollout->wave + 1);
            continue;
        }
        for (size_t at = 0; at < rollout->switches->count; at++)
            note_leftovers(rollout->plan, at, &rollout->switches->list[at]);
        return true;
    }
    return false;
}

/* One for each block. */
#define CUT_WORDS (LFT_CHUNKS_MAX * CHUNK_BLOCKS)

/* Where the switch sends the LID, as far as is known. */
static uint32_t next_switch(const struct rollout *rollout, uint32_t at, uint16_t lid)
{
    const struct route_switch *here = &rollout->plan->graph.switches[at];
    struct lft found = rollout->switches->list[at].found;
    struct lft table = found.ports ? found : plan_table(rollout->plan, at);
    uint8_t port = lft_port(&table, lid);

    return port > here->port_count ? ROUTE_NO_SWITCH : here->links[port].peer;
}

/* Returns a switch that can cut the loop through `start`, if there are both. */
static uint32_t place_to_cut(const struct rollout *rollout, uint32_t start, uint16_t lid)
{
    uint32_t at = start, place = ROUTE_NO_SWITCH;

    for (size_t hops = 0; hops < rollout->switches->count && at != ROUTE_NO_SWITCH; hops++) {
        if (!switch_is_silent(rollout->switches, &rollout->switches->list[at]) &&
            !rollout->plan->switches[at].failed_to_cut)
            place = MIN(place, at);
        at = next_switch(rollout, at, lid);
        if (at == start)
            return place;
    }
    return ROUTE_NO_SWITCH;
}

static void plan_cut(const struct rollout *rollout, uint32_t at, uint16_t lid)
{
    struct planned_switch *planned = &rollout->plan->switches[at];
    struct switch_state *state = &rollout->switches->list[at];
    struct lft table = plan_table(rollout->plan, at);

    if (!planned->cuts)
        planned->cuts = xcalloc(CUT_WORDS, sizeof(*planned->cuts));
    bit_set(planned->cuts, lid);
    bit_set(state->unread, lid / LIDS_PER_BLOCK);
    if (!state->found.ports)
        state->found = (struct lft){xmemdup(table.ports, table.lid_count), table.lid_count};
}

/* The planned routes have no loop, so any loop takes an entry that differs from them. */
bool loops_find(const struct rollout *rollout)
{
    bool any = false;

    for (size_t at = 0; at < rollout->switches->count; at++) {
        const struct lft *found = &rollout->switches->list[at].found;
        const uint8_t *planned = plan_table(rollout->plan, at).ports;

        for (uint32_t lid = 0; lid < found->lid_count; lid++) {
            uint32_t place = found->ports[lid] == planned[lid] ? ROUTE_NO_SWITCH
                                                               : place_to_cut(rollout, at, lid);

            if (place != ROUTE_NO_SWITCH) {
                plan_cut(rollout, place, lid);
                any = true;
            }
        }
    }
    return any;
}

/* Leaves no cut behind, so that the next search starts afresh. */
static bool cut_next(void *context, struct transfer_client *client, uint32_t at)
{
    struct rollout *rollout = context;
    struct planned_switch *planned = &rollout->plan->switches[at];
    const struct switch_state *state = &rollout->switches->list[at];
    uint8_t data[LIDS_PER_BLOCK];

    for (unsigned block = 0; planned->cuts && block < CUT_WORDS; block++) {
        if (!planned->cuts[block])
            continue;
        for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
            data[i] =
                planned->cuts[block] >> i & 1 ? LFT_NO_PORT : lft_block(&state->found, block)[i];
        planned->cuts[block] = 0;
        if (transfer_start(client, state->guid, at, ATTR_LFT, block, data))
            return true;
        planned->failed_to_cut = true;
    }
    return false;
}

static void cut_made(void *context, const struct transfer *transfer)
{
    struct rollout *rollout = context;
    struct switches *switches = rollout->switches;
    struct switch_state *state = transfer->state;
    unsigned first = transfer->request->modifier * LIDS_PER_BLOCK;

    if (!transfer->data) {
        rollout->plan->switches[transfer->at].failed_to_cut = true;
        return;
    }
    memcpy(state->found.ports + first, transfer->request->data, LIDS_PER_BLOCK);
    log_limited(&switches->log_limit, switches->now, LEVEL_WARNING,
                "switch %s drops some of LIDs %u to %u, which would circle until all tables are "
                "written",
                switches_name(switches, state->guid).text, first, first + LIDS_PER_BLOCK - 1);
}

void loops_start_cutting(struct rollout *rollout)
{
    fanout_start(rollout->fanout, rollout->switches, rollout->switches->count, cut_next, cut_made,
                 rollout);
}
