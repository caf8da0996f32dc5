#include "smd/route/update.h"

#include "smd/route/relieve.h"

/* Work is counted, not timed, so that every node arrives at the same tables. */
#define WORK_BUDGET 60000000
#define DETOUR_BUDGET 20000000
#define MAX_ROUNDS 64
#define NEAR_ENOUGH 1.003
#define BY_CHANCE 1.03     /* how far a load may stray while hosts come in no order */
#define WORTH_DETOURS 0.95 /* of the load on the busiest link without them */
/* Of the load on the busiest link of fresh tables. */
#define AIMED_AT 1.02
#define TOLERATED_TO_SPARE_ROUTES 1.1

/* The load, scaled by slowness, that some link of a switch must carry for its own hosts alone. */
struct needs {
    double *of_node;
    double ordinary; /* of a typical host's switch */
    double highest;
    double of_host;  /* on a host's own link */
    double harmless; /* no link is hot at this load */
};

static struct needs find_needs(const struct net *net)
{
    struct needs needs = {.of_node = BY_NODE(net, double)};
    double host_lids = 0, all_pairs = 0, all_speed = 0;

    for (uint32_t t = 0; t < net->target_count; t++)
        host_lids += net->targets[t].host;
    for (uint32_t node = 0; node < net->node_count; node++) {
        double hosts = net->nodes[node].hosts, speed = 0;

        FOR_EACH_CHANNEL (c, net, node)
            speed += 1 / net->channels[c].slowness;
        if (hosts == 0 || speed == 0)
            continue;
        double pairs = hosts * host_lids * (1 - hosts / net->host_count);
        needs.of_node[node] = pairs / speed;
        needs.highest = MAX(needs.highest, pairs / speed);
        all_pairs += hosts * pairs;
        all_speed += hosts * speed;
    }
    needs.of_host = host_lids;
    needs.ordinary = all_speed > 0 ? all_pairs / all_speed * (1 + ROUNDING) : 0;
    return needs;
}

/* A link with only its share of what a switch needs is never hot. Returns whether any is. */
static bool set_limits(struct balancer *balancer, const struct needs *needs, double hot)
{
    const struct net *net = balancer->net;
    bool any = false;

    hot = MAX(hot, needs->harmless);
    for (uint32_t c = 0; c < net->channel_count; c++) {
        const struct channel *channel = &net->channels[c];
        double share =
            MAX(needs->of_node[channel->from], needs->of_node[channel->to]) * NEAR_ENOUGH;

        balancer->limit[c] = (uint64_t)(MAX(hot, share) / channel->slowness);
        any |= balancer->load[c] > balancer->limit[c];
    }
    return any;
}

/* Returns whether it gained enough to be repeated. */
static bool run_round(struct balancer *balancer, const struct needs *needs, double peak, double hot)
{
    const struct net *net = balancer->net;

    if (!set_limits(balancer, needs, hot))
        return false;

    double cost = balancer_cost(balancer);
    for (uint32_t t = 0; t < net->target_count && balancer->work < WORK_BUDGET; t++)
        if (net->targets[t].host)
            balancer_relieve(balancer, &net->targets[t]);
    return load_peak(net, balancer->load) < peak * 0.99 || balancer_cost(balancer) < cost * 0.9;
}

/* The busiest links first, so that the budget goes to them; then ever more of the others. */
static void run_rounds(struct balancer *balancer, const struct needs *needs)
{
    static const struct {
        double of_peak, of_ordinary;
    } steps[] = {{0.6, 1.2}, {0.92, 1}, {0.6, 1}};
    double stalled_at = 0;
    size_t step = 0;

    for (unsigned round = 0; round < MAX_ROUNDS && step < COUNT_OF(steps); round++) {
        double peak = load_peak(balancer->net, balancer->load);
        double hot = MAX(peak * steps[step].of_peak, needs->ordinary * steps[step].of_ordinary);

        if (peak <= hot || hot == stalled_at || !run_round(balancer, needs, peak, hot)) {
            stalled_at = hot;
            step++;
        }
    }
}

/* Shortest paths can crowd onto one thin link, as when two leaves share a single line board. */
static void add_detours(struct balancer *balancer, const struct needs *needs)
{
    double before = load_peak(balancer->net, balancer->load), peak = before;
    bool gaining = before * WORTH_DETOURS > needs->highest;

    balancer->in_place = balancer->detours = true;
    balancer->work = WORK_BUDGET - DETOUR_BUDGET;
    for (unsigned round = 0; round < MAX_ROUNDS && gaining; round++) {
        run_round(balancer, needs, peak, MAX(peak * 0.85, needs->ordinary));
        gaining = load_peak(balancer->net, balancer->load) < peak * 0.995;
        peak = load_peak(balancer->net, balancer->load);
    }
    for (size_t i = balancer->undo_count; peak > before * WORTH_DETOURS && i-- > 0;)
        *balancer->undos[i].entry = balancer->undos[i].port;
}

static bool concerns_a_host(const struct net *net, const struct repairs *repairs)
{
    for (uint32_t t = 0; t < net->target_count; t++)
        if (net->targets[t].host && repairs->damaged[net->targets[t].lid])
            return true;
    return false;
}

/*
 * After fill_afresh; or after fill_gaps, and then it moves only the routes of its `repairs`. It
 * lets be what would be in balance with `hosts_expected` hosts; with 0, it evens out all it can.
 */
static void balance(struct draft *draft, const struct repairs *repairs, uint32_t hosts_expected)
{
    if (repairs && !concerns_a_host(draft->net, repairs))
        return;

    struct needs needs = find_needs(draft->net);
    struct balancer balancer = balancer_new(draft, repairs);

    /* To even out a fabric that is still filling, newcomers would take later hosts' ways. */
    double when_full = needs.ordinary * hosts_expected / MAX(draft->net->host_count, 1);
    needs.harmless = MIN(when_full, needs.of_host) * BY_CHANCE;
    run_rounds(&balancer, &needs);
    if (!repairs && !draft->turns->any_turn)
        add_detours(&balancer, &needs);
    balancer_free(&balancer);
}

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

/*
 * Fresh tables can be unlike the old ones, as when a host is missing. The mix is then uneven, so
 * routes move off the busiest links. Returns whether that was enough.
 */
static bool even_out(struct draft *draft, double fresh_peak)
{
    struct needs needs = find_needs(draft->net);
    struct balancer balancer = balancer_new(draft, NULL);

    draft->scan = (struct scan){0};
    needs.harmless = fresh_peak * AIMED_AT;
    balancer.in_place = true;
    run_rounds(&balancer, &needs);
    balancer_free(&balancer);
    return load_peak(draft->net, balancer.load) <= fresh_peak * TOLERATED_TO_SPARE_ROUTES;
}

void update_by_merge(struct draft *draft, const bool *gained, bool spare_routes)
{
    struct merging merging = {draft, gained};

    update_afresh(draft);
    double fresh_peak = load_busiest(draft->net, &draft->tables);
    parallel_run(draft->net, draft->net->lid_count / ROUTE_BLOCK, merge_blocks, &merging);
    fill_gaps(draft, NULL);
    if (load_busiest(draft->net, &draft->tables) > fresh_peak * TOLERATED_IMBALANCE &&
        !(spare_routes && !draft->turns->any_turn && even_out(draft, fresh_peak))) {
        /* Computed twice rather than kept, because tables can reach 200 MB. */
        free(draft->tables.ports);
        draft->scan = (struct scan){0};
        update_afresh(draft);
    }
}
