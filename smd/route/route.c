#include "smd/route/route.h"

#include <stdio.h>

#include "smd/route/forest.h"
#include "smd/route/import.h"
#include "smd/route/memory.h"
#include "smd/route/order.h"
#include "smd/route/update.h"

#define MUCH_WORSE 2.0 /* in order_cost, a fourth power: about a fifth more load */
#define MANY_MORE 1.1  /* hosts */

static const char *const engine_names[] = {"auto", "minhop", "updn", "ftree", "file"};

struct computation {
    const struct route_options *options;
    struct route_result *result;
    struct net net;
    const struct net *every_link; /* most often the same */
    struct shape shape;
    uint32_t previous_end;
    struct memory memory; /* with no order if there is none */
};

/* How one engine goes about it. */
struct plan {
    enum route_engine engine;
    const struct route_roots *roots; /* or NULL */
    uint64_t signature;
    uint32_t *order;
    uint32_t most_hosts, judged_hosts; /* as in the memory */
    enum {
        AFRESH,
        REPAIR,
        REGAIN, /* links have come */
        MERGE,  /* the tables were made under other rules */
    } update;
};

static void warn(struct route_result *result, const char *name, const char *why)
{
    size_t used = strlen(result->warning);

    snprintf(result->warning + used, sizeof result->warning - used, "%s%s: %s", used ? "; " : "",
             name, why);
}

static uint64_t signature_of(const struct plan *plan)
{
    /* ftree only adds a test, and updn without roots is the default engine. */
    uint64_t signature =
        plan->engine == ROUTE_MINHOP || plan->engine == ROUTE_FILE ? plan->engine : 0;

    for (size_t i = 0; plan->roots && i < plan->roots->count; i++) {
        uint64_t state = plan->roots->guids[i];
        signature += random_next(&state);
    }
    return signature;
}

static uint32_t count_crowded(const struct net *net)
{
    uint32_t count = 0;

    for (uint32_t node = 0; node < net->node_count; node++)
        count += net->nodes[node].hosts > 0;
    return count;
}

/* One past the highest LID that the previous tables route, or 0 if they route none. */
static uint32_t previous_end(const struct route_graph *graph)
{
    uint32_t end = 0;

    for (size_t i = 0; i < graph->switch_count; i++) {
        const struct route_switch *entry = &graph->switches[i];
        for (uint32_t lid = MAX(end, 1); entry->previous && lid < entry->previous_size; lid++)
            if (entry->previous[lid] != ROUTE_NO_PORT)
                end = lid + 1;
    }
    return end;
}

static uint32_t *best_order(const struct computation *computation, const struct plan *plan)
{
    const struct memory *memory = &computation->memory;

    if (plan->roots)
        return order_from_roots(&computation->net, plan->roots);
    return order_choose(&computation->net, &computation->shape,
                        memory->order ? memory->order[0] : NO_NODE);
}

static bool is_new_leaf(const struct computation *computation, uint32_t node)
{
    bool new = computation->shape.layered && computation->shape.level[node] == 0;

    FOR_EACH_CHANNEL (c, &computation->net, node)
        new &= computation->memory.gained[c];
    return new;
}

/* The links of a new leaf serve only its own hosts. */
static bool gained_a_way(const struct computation *computation)
{
    const struct net *net = &computation->net;

    for (uint32_t c = 0; c < net->channel_count; c++)
        if (computation->memory.gained[c] && !is_new_leaf(computation, net->channels[c].from) &&
            !is_new_leaf(computation, net->channels[c].to))
            return true;
    return false;
}

/* A new order moves routes, so only a fabric that has grown is given one, and only if it gains. */
static void plan_from_memory(const struct computation *computation, struct plan *plan)
{
    const struct memory *memory = &computation->memory;
    const struct net *net = &computation->net;

    plan->order = xmemdup(memory->order, net->node_count * sizeof *plan->order);
    plan->update = gained_a_way(computation) ? REGAIN : REPAIR;
    plan->most_hosts = MAX(memory->most_hosts, net->host_count);
    if (!memory->any_gained && count_crowded(net) <= memory->most_crowded &&
        net->host_count <= memory->judged_hosts * MANY_MORE) {
        plan->judged_hosts = memory->judged_hosts;
        return;
    }

    uint32_t *best = best_order(computation, plan);
    double margin = memory->any_gained ? 1 + ROUNDING : MUCH_WORSE;
    if (best && order_cost(net, plan->order) > order_cost(net, best) * margin) {
        memcpy(plan->order, best, net->node_count * sizeof *best);
        plan->update = MERGE;
    }
    free(best);
}

static bool make_plan(const struct computation *computation, struct plan *plan, struct error *error)
{
    const struct route_options *options = computation->options;
    const struct memory *memory = &computation->memory;

    if (plan->engine == ROUTE_FILE && options->dump.count == 0)
        return fail_with(error, "lfts_file is not set or holds no table");
    if (plan->engine == ROUTE_FTREE && !computation->shape.layered)
        return fail_with(error, "the fabric is not a fat tree");
    if (plan->engine == ROUTE_UPDN && options->roots.count)
        plan->roots = &options->roots;
    plan->signature = signature_of(plan);
    plan->most_hosts = computation->shape.hosts_expected;
    plan->judged_hosts = computation->net.host_count;

    if (memory->order && memory->signature == plan->signature && !options->rebalance) {
        plan_from_memory(computation, plan);
    } else {
        plan->order = best_order(computation, plan);
        /* Without memory the tables are another manager's: keep what is as good as ours. */
        bool keep = !memory->order && !options->rebalance && plan->engine != ROUTE_MINHOP;
        plan->update = keep ? MERGE : AFRESH;
    }
    if (computation->previous_end == 0)
        plan->update = AFRESH;
    return plan->order || fail_with(error, "nothing in root_guid_file is in the fabric");
}

static bool make_tables(const struct computation *computation, const struct plan *plan,
                        struct draft *draft, struct error *error)
{
    if (plan->engine == ROUTE_FILE) {
        draft->tables = import_tables(draft->net, &computation->options->dump);
        if (!import_joins_hosts(draft->net, &draft->tables, error))
            return false;
        fill_gaps(draft, NULL, NULL);
    } else if (plan->update == REPAIR) {
        update_by_repair(draft, computation->memory.bereft, plan->most_hosts);
    } else if (plan->update != AFRESH) {
        update_by_merge(draft, computation->memory.gained, plan->update == REGAIN);
    } else {
        update_afresh(draft);
    }
    return true;
}

/* Leaves the result with what the next computation, and multicast, need. */
static void hand_on(const struct computation *computation, const struct plan *plan)
{
    const struct net *net = &computation->net;
    struct route_result *result = computation->result;
    struct memory memory = {.signature = plan->signature,
                            .most_crowded = count_crowded(net),
                            .most_hosts = plan->most_hosts,
                            .judged_hosts = plan->judged_hosts};
    struct turns turns;

    if (plan->update == REPAIR)
        memory.most_crowded = MAX(memory.most_crowded, computation->memory.most_crowded);
    turns_build(&turns, net, plan->order);
    memory.order = turns.order;
    result->memory = memory_encode(&memory, net, &result->memory_size);
    result->forest = forest_grow(net, &turns);
    result->writes = writes_order(computation->every_link, &result->tables);
    turns_free(&turns);
}

/* A repair ends by surveying its tables, and that need not be done twice. */
static bool check_draft(const struct computation *computation, struct draft *draft)
{
    const struct net *net = computation->every_link;

    if (!draft->survey.onward || net != draft->net) {
        survey_free(&draft->survey);
        draft->survey = survey_take(net, &draft->tables, NULL);
    }
    return check_survey(net, &draft->tables, draft->survey, &computation->result->verdict);
}

static bool run_plan(const struct computation *computation, const struct plan *plan,
                     struct error *error)
{
    const struct net *net = &computation->net;
    struct route_result *result = computation->result;
    struct route_verdict *verdict = &result->verdict;
    bool any_turn = plan->engine == ROUTE_MINHOP || plan->engine == ROUTE_FILE;
    struct turns turns;
    struct draft draft = {.net = net, .shape = &computation->shape, .turns = &turns};

    (any_turn ? turns_allow_all : turns_build)(&turns, net, plan->order);
    bool usable = make_tables(computation, plan, &draft, error);
    turns_free(&turns);
    if (usable && !check_draft(computation, &draft) &&
        (!any_turn || verdict->unreachable || verdict->looping))
        usable = fail_with(error, "%s", verdict->problem);
    if (!usable) {
        free(draft.tables.ports);
        return false;
    }
    result->tables = draft.tables;
    hand_on(computation, plan);
    return true;
}

static void try_engine(const struct computation *computation, enum route_engine engine)
{
    struct route_result *result = computation->result;
    struct plan plan = {.engine = engine};
    struct error error;

    result->engine = engine_names[engine];
    result->usable = make_plan(computation, &plan, &error) && run_plan(computation, &plan, &error);
    if (!result->usable)
        warn(result, result->engine, error.text);
    free(plan.order);
}

void route_compute(const struct route_graph *graph, const struct route_options *options,
                   struct route_result *result)
{
    struct computation computation = {
        .options = options, .result = result, .previous_end = previous_end(graph)};
    struct route_graph covered = *graph;
    struct net wider = {0};

    /* A block that left the tables with its entries would come back into use with them. */
    covered.least_lids = computation.previous_end;
    *result = (struct route_result){0};
    net_build(&computation.net, &covered, ROUTABLE_LINKS, options->threads);
    if (computation.net.any_avoided)
        net_build(&wider, &covered, EVERY_LINK, options->threads);
    computation.every_link = computation.net.any_avoided ? &wider : &computation.net;
    shape_find(&computation.shape, &computation.net);
    memory_decode(&computation.memory, &computation.net, options->memory);
    for (size_t i = 0; i < options->engine_count && !result->usable; i++)
        try_engine(&computation, options->engines[i]);
    if (!result->usable && !(options->no_fallback && options->engine_count))
        try_engine(&computation, ROUTE_AUTO);
    memory_free(&computation.memory);
    shape_free(&computation.shape);
    net_free(&computation.net);
    net_free(&wider);
}

void route_result_free(struct route_result *result)
{
    free(result->tables.ports);
    free(result->writes.list);
    free(result->memory);
    route_forest_free(result->forest);
    *result = (struct route_result){0};
}

struct route_forest *route_forest_recall(const struct route_graph *graph, struct bytes memory)
{
    struct memory recalled;
    struct turns turns;
    struct net net;

    net_build(&net, graph, ROUTABLE_LINKS, 1);
    if (!memory_decode(&recalled, &net, memory)) {
        recalled.order = xcalloc(net.node_count, sizeof *recalled.order);
        order_complete(&net, recalled.order, 0);
    }
    turns_build(&turns, &net, recalled.order);
    struct route_forest *forest = forest_grow(&net, &turns);
    turns_free(&turns);
    memory_free(&recalled);
    net_free(&net);
    return forest;
}
