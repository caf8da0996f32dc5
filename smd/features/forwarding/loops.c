#include "smd/features/forwarding/loops.h"

#include "base/compare.h"

struct loop_cut {
    uint32_t at;
    uint16_t lid;
};

/* Where the switch sends the LID, as far as is known. */
static uint32_t next_switch(const struct loops *loops, uint32_t at, uint16_t lid)
{
    const struct route_switch *here = &loops->plan->graph.switches[at];
    struct lft found = loops->switches->list[at].found;
    struct lft table = found.ports ? found : plan_table(loops->plan, at);
    uint8_t port = lft_port(&table, lid);

    return port > here->port_count ? ROUTE_NO_SWITCH : here->links[port].peer;
}

/* Returns a switch that can cut the loop through `start`, if there are both. */
static uint32_t place_to_cut(const struct loops *loops, uint32_t start, uint16_t lid)
{
    uint32_t at = start, place = ROUTE_NO_SWITCH;

    for (size_t hops = 0; hops < loops->switches->count && at != ROUTE_NO_SWITCH; hops++) {
        if (!switch_is_silent(loops->switches, &loops->switches->list[at]) &&
            !loops->plan->switches[at].failed_to_cut)
            place = MIN(place, at);
        at = next_switch(loops, at, lid);
        if (at == start)
            return place;
    }
    return ROUTE_NO_SWITCH;
}

/* The planned routes have no loop, so any loop takes an entry that differs from them. */
static void find_through(struct loops *loops, uint32_t at)
{
    const struct lft *found = &loops->switches->list[at].found;
    const uint8_t *planned = plan_table(loops->plan, at).ports;

    for (uint32_t lid = 0; lid < found->lid_count; lid++) {
        uint32_t place =
            found->ports[lid] == planned[lid] ? ROUTE_NO_SWITCH : place_to_cut(loops, at, lid);

        if (place == ROUTE_NO_SWITCH)
            continue;
        loops->cuts = grow(loops->cuts, &loops->capacity, loops->count + 1, sizeof(*loops->cuts));
        loops->cuts[loops->count++] = (struct loop_cut){place, lid};
    }
}

static int by_switch_and_lid(const void *a, const void *b)
{
    const struct loop_cut *left = a, *right = b;

    return left->at != right->at ? COMPARE(left->at, right->at) : COMPARE(left->lid, right->lid);
}

static void deal_cuts(struct loops *loops)
{
    qsort(loops->cuts, loops->count, sizeof(*loops->cuts), by_switch_and_lid);
    for (size_t at = 0; at < loops->switches->count; at++)
        loops->plan->switches[at].next = loops->plan->switches[at].end = 0;
    for (size_t i = loops->count; i-- > 0;) {
        struct loop_cut cut = loops->cuts[i];
        struct planned_switch *planned = &loops->plan->switches[cut.at];
        struct switch_state *state = &loops->switches->list[cut.at];
        struct lft table = plan_table(loops->plan, cut.at);

        planned->next = i;
        planned->end = MAX(planned->end, i + 1);
        bit_set(state->unread, cut.lid / LIDS_PER_BLOCK);
        if (!state->found.ports)
            state->found = (struct lft){xmemdup(table.ports, table.lid_count), table.lid_count};
    }
}

bool loops_find(struct loops *loops, struct switches *switches, struct plan *plan)
{
    loops->switches = switches;
    loops->plan = plan;
    loops->count = 0;
    for (size_t at = 0; at < switches->count; at++)
        find_through(loops, at);
    if (!loops->count)
        return false;
    deal_cuts(loops);
    return true;
}

static bool cut_next(void *context, struct transfer_client *client, uint32_t at)
{
    struct loops *loops = context;
    struct planned_switch *planned = &loops->plan->switches[at];
    const struct switch_state *state = &loops->switches->list[at];
    uint8_t data[LIDS_PER_BLOCK];

    if (planned->next == planned->end)
        return false;

    unsigned block = loops->cuts[planned->next].lid / LIDS_PER_BLOCK;
    memcpy(data, lft_block(&state->found, block), LIDS_PER_BLOCK);
    while (planned->next < planned->end && loops->cuts[planned->next].lid / LIDS_PER_BLOCK == block)
        data[loops->cuts[planned->next++].lid % LIDS_PER_BLOCK] = LFT_NO_PORT;
    if (transfer_start(client, state->guid, at, ATTR_LFT, block, data))
        return true;
    planned->failed_to_cut = true;
    return false;
}

static void cut_made(void *context, const struct transfer *transfer)
{
    struct loops *loops = context;
    struct switches *switches = loops->switches;
    struct switch_state *state = transfer->state;
    unsigned first = transfer->request->modifier * LIDS_PER_BLOCK;

    if (!transfer->data) {
        loops->plan->switches[transfer->at].failed_to_cut = true;
        return;
    }
    memcpy(state->found.ports + first, transfer->request->data, LIDS_PER_BLOCK);
    log_limited(&switches->log_limit, switches->now, LEVEL_WARNING,
                "switch %s drops some of LIDs %u to %u, which would circle until all tables are "
                "written",
                switches_name(switches, state->guid).text, first, first + LIDS_PER_BLOCK - 1);
}

void loops_start_cutting(struct loops *loops, struct fanout *fanout)
{
    static const struct fanout_work work = {cut_next, cut_made};

    fanout_start(fanout, loops->switches, loops->switches->count, &work, loops);
}
