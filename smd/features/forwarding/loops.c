#include "smd/features/forwarding/loops.h"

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
