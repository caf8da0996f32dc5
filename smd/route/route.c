#include "smd/route/route.h"

#include <stdio.h>

#include "smd/route/foreign.h"
#include "smd/route/load.h"
#include "smd/route/memory.h"
#include "smd/route/order.h"
#include "smd/route/update.h"

#define MUCH_WORSE 2.0 /* in order_cost, a fourth power: about a fifth more load */
#define MANY_MORE 1.1  /* hosts */

const char *const route_engine_names[] = {"auto", "minhop", "updn", "ftree", "file"};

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
        MERGE,  /* the tables were made under another order */
        ADOPT,  /* they are another manager's */
        KEEP,   /* they were adopted earlier */
    } update;
    struct foreign foreign; /* for the last two, and for ROUTE_FILE */
};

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

    plan->order = order_copy(net, memory->order);
    plan->update = gained_a_way(computation) ? REGAIN : REPAIR;
    plan->most_hosts = MAX(memory->most_hosts, net->host_count);
    if (computation->options->inherited) {
        plan->update = KEEP;
        return;
    }
    if (!memory->any_gained && net->source_count <= memory->most_crowded &&
        net->host_count <= memory->judged_hosts * MANY_MORE) {
        plan->judged_hosts = memory->judged_hosts;
        return;
    }

    uint32_t *best = best_order(computation, plan);
    double margin = memory->any_gained ? 1 + ROUNDING : MUCH_WORSE;
    if (best && order_cost(net, plan->order) > order_cost(net, best) * margin) {
        plan->order = best;
        plan->update = MERGE;
    }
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
        plan->update = memory->order || options->rebalance ? AFRESH : ADOPT;
    }
    if (computation->previous_end == 0)
        plan->update = AFRESH;
    return plan->order || fail_with(error, "nothing in root_guid_file is in the fabric");
}

static struct draft new_draft(const struct computation *computation, const struct plan *plan,
                              const uint32_t *order)
{
    const struct net *net = &computation->net;
    enum turn_rule rule = plan->engine == ROUTE_MINHOP ? ANY_TURN : UP_DOWN;

    return (struct draft){
        .net = net, .shape = &computation->shape, .turns = turns_build(net, order, rule)};
}

static struct route_tables fresh_tables(const struct computation *computation,
                                        const struct plan *plan)
{
    uint32_t *order = best_order(computation, plan);
    struct draft draft = new_draft(computation, plan, order ? order : plan->order);

    update_afresh(&draft);
    return draft.tables;
}

static bool routes_any_host(const struct route_tables *tables)
{
    for (size_t i = 0; i < tables->switch_count * tables->lid_count; i++)
        if (tables->ports[i] != ROUTE_NO_PORT)
            return true;
    return false;
}

/* Finds which of the routes that smd did not choose work, and an order that suits them. */
static bool study_foreign(const struct computation *computation, struct plan *plan,
                          struct error *error)
{
    const struct net *net = &computation->net;
    bool from_file = plan->engine == ROUTE_FILE;

    if (!from_file)
        foreign_sift(&plan->foreign, net, NULL);
    else if (!foreign_import(&plan->foreign, net, &computation->options->dump, error))
        return false;
    if (plan->update == ADOPT && !routes_any_host(&plan->foreign.carrying))
        plan->update = AFRESH;
    if ((from_file || plan->update == ADOPT) && !plan->roots && plan->engine != ROUTE_MINHOP)
        foreign_fit_order(&plan->foreign, net, plan->order);
    return true;
}

static void complete_file(const struct plan *plan, struct draft *draft)
{
    draft->tables = net_new_tables(draft->net);
    foreign_impose(draft, &plan->foreign.working);
    fill_gaps(draft, NULL);
    if (!foreign_restore(draft, &plan->foreign.working))
        foreign_impose(draft, &plan->foreign.working);
}

/* All that works stays if it can; or else the hosts' routes; or else what obeys the order. */
static void keep_foreign(const struct computation *computation, const struct plan *plan,
                         struct draft *draft)
{
    update_by_repair(draft, computation->memory.lost_link, plan->most_hosts);
    if (!foreign_restore(draft, &plan->foreign.working))
        foreign_restore(draft, &plan->foreign.carrying);
    if (plan->update == KEEP && gained_a_way(computation)) {
        struct route_tables fresh = fresh_tables(computation, plan);

        foreign_regain(draft, &fresh, computation->memory.gained);
        free(fresh.ports);
    }
}

static void take_room(struct route_tables *room, const struct plan *plan, struct draft *draft)
{
    if (plan->update == REPAIR && plan->engine != ROUTE_FILE &&
        room->switch_count == draft->net->node_count && room->lid_count == draft->net->lid_count)
        draft->tables = *room;
    else
        free(room->ports);
    *room = (struct route_tables){0};
}

static void make_tables(const struct computation *computation, const struct plan *plan,
                        struct draft *draft)
{
    if (computation->options->room)
        take_room(computation->options->room, plan, draft);
    if (plan->engine == ROUTE_FILE)
        complete_file(plan, draft);
    else if (plan->update == ADOPT || plan->update == KEEP)
        keep_foreign(computation, plan, draft);
    else if (plan->update == REPAIR)
        update_by_repair(draft, computation->memory.lost_link, plan->most_hosts);
    else if (plan->update != AFRESH)
        update_by_merge(draft, computation->memory.gained, plan->update == REGAIN);
    else
        update_afresh(draft);
}

/* Routes that smd might have made itself, as after the loss of its store, become its own. */
static void judge_adoption(const struct computation *computation, struct plan *plan)
{
    const struct net *net = &computation->net;
    struct route_result *result = computation->result;
    struct route_adoption *adoption = &result->adoption;
    struct route_tables fresh = fresh_tables(computation, plan);

    if (plan->engine == ROUTE_FILE) {
        foreign_free(&plan->foreign);
        foreign_sift(&plan->foreign, net, NULL);
    }
    adoption_describe(adoption, net, &plan->foreign, &result->tables);
    adoption->fresh_load = (uint64_t)load_busiest(net, &fresh);
    result->inherited = plan->engine != ROUTE_FILE &&
                        (adoption->kept_load > adoption->fresh_load * TOLERATED_IMBALANCE ||
                         !foreign_obeys(net, &result->tables, plan->order));
    free(fresh.ports);
}

/* Leaves the result with what the next computation, and multicast, need. */
static void hand_on(const struct computation *computation, const struct plan *plan)
{
    const struct net *net = &computation->net;
    struct route_result *result = computation->result;
    const struct turns *turns = turns_build(net, plan->order, UP_DOWN);
    struct memory memory = {.signature = plan->signature,
                            .most_crowded = net->source_count,
                            .most_hosts = plan->most_hosts,
                            .judged_hosts = plan->judged_hosts,
                            .order = turns->order};

    if (plan->update == REPAIR)
        memory.most_crowded = MAX(memory.most_crowded, computation->memory.most_crowded);
    result->memory = memory_encode(&memory, net, &result->memory_size);
    result->forest = forest_grow(net, turns);
    result->writes = writes_order(computation->every_link, &result->tables);
}

/* A repair ends by scanning its tables, and that need not be done twice. */
static bool check_draft(const struct computation *computation, struct draft *draft)
{
    const struct net *net = computation->every_link;

    if (!draft->scan.onward || net != draft->net)
        draft->scan = scan_take(net, &draft->tables, NULL);
    return check_scan(net, &draft->tables, draft->scan, &computation->result->verdict);
}

static bool run_plan(const struct computation *computation, struct plan *plan, struct error *error)
{
    struct route_result *result = computation->result;
    struct route_verdict *verdict = &result->verdict;
    bool from_file = plan->engine == ROUTE_FILE;

    if ((from_file || plan->update == ADOPT || plan->update == KEEP) &&
        !study_foreign(computation, plan, error))
        return false;

    struct draft draft = new_draft(computation, plan, plan->order);
    make_tables(computation, plan, &draft);
    if (!check_draft(computation, &draft) &&
        (!(from_file || draft.turns->any_turn) || verdict->unreachable || verdict->looping)) {
        free(draft.tables.ports);
        return fail_with(error, "%s", verdict->problem);
    }
    result->tables = draft.tables;
    result->inherited = plan->update == KEEP;
    if (plan->update == ADOPT)
        judge_adoption(computation, plan);
    hand_on(computation, plan);
    return true;
}

static void try_engine(const struct computation *computation, enum route_engine engine)
{
    struct route_result *result = computation->result;
    struct plan plan = {.engine = engine};
    size_t used = strlen(result->warning);
    struct error error;

    result->engine = route_engine_names[engine];
    result->usable = make_plan(computation, &plan, &error) && run_plan(computation, &plan, &error);
    if (!result->usable)
        snprintf(result->warning + used, sizeof result->warning - used, "%s%s: %s",
                 used ? "; " : "", result->engine, error.text);
    foreign_free(&plan.foreign);
}

void route_compute(const struct route_graph *graph, const struct route_options *options,
                   struct route_result *result)
{
    struct computation computation = {
        .options = options, .result = result, .previous_end = previous_end(graph)};
    struct route_graph covered = *graph;
    struct net wider;

    /* A block that left the tables with its entries would come back into use with them. */
    covered.least_lids = computation.previous_end;
    *result = (struct route_result){0};
    net_build(&computation.net, &covered, ROUTABLE_LINKS, options->threads);
    if (computation.net.any_avoided)
        net_build(&wider, &covered, EVERY_LINK, options->threads);
    computation.every_link = computation.net.any_avoided ? &wider : &computation.net;
    computation.shape = shape_find(&computation.net, computation.every_link);
    memory_decode(&computation.memory, &computation.net, options->memory);
    for (size_t i = 0; i < options->engine_count && !result->usable; i++)
        try_engine(&computation, options->engines[i]);
    if (!result->usable && !(options->no_fallback && options->engine_count))
        try_engine(&computation, ROUTE_AUTO);
    if (computation.net.any_avoided)
        net_free(&wider);
    net_free(&computation.net);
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
    struct net net;

    net_build(&net, graph, ROUTABLE_LINKS, 1);
    if (!memory_decode(&recalled, &net, memory)) {
        recalled.order = BY_NODE(&net, uint32_t);
        order_complete(&net, recalled.order, 0);
    }
    struct route_forest *forest = forest_grow(&net, turns_build(&net, recalled.order, UP_DOWN));
    net_free(&net);
    return forest;
}
