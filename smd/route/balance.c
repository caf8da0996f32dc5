#include "smd/route/balance.h"

#include "smd/route/relieve.h"

/* Work is counted, not timed, so that every node arrives at the same tables. */
#define WORK_BUDGET 60000000
#define DETOUR_BUDGET 20000000
#define MAX_ROUNDS 64
#define NEAR_ENOUGH 1.003
#define BY_CHANCE 1.03     /* how far a load may stray while hosts come in no order */
#define WORTH_DETOURS 0.95 /* of the load on the busiest link without them */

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

void balance(struct draft *draft, const struct repairs *repairs, uint32_t hosts_expected)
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

double balance_down_to(struct draft *draft, double goal)
{
    struct needs needs = find_needs(draft->net);
    struct balancer balancer = balancer_new(draft, NULL);

    needs.harmless = goal;
    balancer.in_place = true;
    run_rounds(&balancer, &needs);

    double peak = load_peak(draft->net, balancer.load);
    balancer_free(&balancer);
    return peak;
}
