#include "smd/route/update.h"

#include "smd/route/balance.h"
#include "smd/route/load.h"
#include "smd/route/parallel.h"

/* Of the load on the busiest link of fresh tables. */
#define AIMED_AT 1.02
#define TOLERATED_TO_SPARE_ROUTES 1.1

void update_afresh(struct draft *draft)
{
    fill_afresh(draft);
    balance(draft, NULL, 0);
}

static void repair(struct draft *draft, const bool *only, uint32_t hosts_expected)
{
    struct repairs repairs = fill_gaps(draft, only);

    balance(draft, &repairs, hosts_expected);
}

void update_by_repair(struct draft *draft, const bool *suspects, uint32_t hosts_expected)
{
    if (suspects && memchr(suspects, true, draft->net->node_count))
        hosts_expected = 0;
    fill_from_previous(draft);
    if (suspects && !draft->turns->any_turn)
        repair(draft, suspects, hosts_expected);
    repair(draft, NULL, hosts_expected);
}

struct merging {
    struct draft *draft;
    const bool *gained;
};

/* Puts previous entries back into the fresh tables, wherever the fresh path is no better. */
static void merge_target(const struct merging *merging, const struct target *target,
                         struct column *fresh, struct column *previous, bool *crosses)
{
    struct draft *draft = merging->draft;
    const struct net *net = draft->net;

    column_read(fresh, &draft->tables, target->lid);
    column_read(previous, NULL, target->lid);
    column_trace(fresh, target, NULL);
    column_trace(previous, target, draft->turns);
    crosses[target->node] = false;
    for (uint32_t i = 1; i < fresh->sound_count; i++) {
        uint32_t node = fresh->sound[i], exit = fresh->exit[node];

        crosses[node] = (merging->gained && merging->gained[exit]) || crosses[fresh->next[node]];
        if (!crosses[node] && previous->hops[node] <= fresh->hops[node])
            net_row(net, &draft->tables, node)[target->lid] = previous->port[node];
    }
}

/* A bit for each LID of the block that some switch sent another way before. */
static uint64_t differing_lids(const struct draft *draft, size_t block)
{
    uint8_t differences[ROUTE_BLOCK] = {0}, spare[ROUTE_BLOCK];
    uint64_t lids = 0;

    for (uint32_t at = 0; at < draft->net->node_count; at++) {
        const uint8_t *before = previous_block(&draft->net->graph->switches[at], block, spare);
        const uint8_t *after = route_table(&draft->tables, at) + block * ROUTE_BLOCK;

        for (unsigned i = 0; i < ROUTE_BLOCK; i++)
            differences[i] |= before[i] ^ after[i];
    }
    for (unsigned i = 0; i < ROUTE_BLOCK; i++)
        lids |= (uint64_t)(differences[i] != 0) << i;
    return lids;
}

static void merge_blocks(void *context, struct share *share)
{
    const struct merging *merging = context;
    const struct net *net = merging->draft->net;
    bool *crosses = BY_NODE(net, bool);
    struct column fresh = column_new(net), previous = column_new(net);

    for (size_t block; share_next(share, &block);) {
        FOR_EACH_BIT (i, net->used[block] & differing_lids(merging->draft, block))
            merge_target(merging, &net->target_of_lid[block * ROUTE_BLOCK + i], &fresh, &previous,
                         crosses);
    }
}

/* Fresh tables can be unlike the old ones, as when a host is missing. The mix is then uneven. */
static bool even_out(struct draft *draft, double fresh_peak)
{
    scan_free(&draft->scan);
    return !draft->turns->any_turn &&
           balance_down_to(draft, fresh_peak * AIMED_AT) <= fresh_peak * TOLERATED_TO_SPARE_ROUTES;
}

void update_by_merge(struct draft *draft, const bool *gained, bool spare_routes)
{
    struct merging merging = {draft, gained};

    update_afresh(draft);
    double fresh_peak = load_busiest(draft->net, &draft->tables);
    parallel_run(draft->net->threads, draft->net->lid_count / ROUTE_BLOCK, merge_blocks, &merging);
    fill_gaps(draft, NULL);
    if (load_busiest(draft->net, &draft->tables) > fresh_peak * TOLERATED_IMBALANCE &&
        !(spare_routes && even_out(draft, fresh_peak))) {
        /* Computed twice rather than kept, because tables can reach 200 MB. */
        free(draft->tables.ports);
        scan_free(&draft->scan);
        update_afresh(draft);
    }
}
