#include "smd/features/forwarding/plan.h"

#include <unistd.h>
#include <xxhash.h>

#include "base/compare.h"
#include "smd/features/forwarding/settings.h"

#define THREADS_MAX 8
#define SMALLEST_PAGE 4096
/* Below this many table entries, starting threads costs more than it saves. */
#define THREADED_ENTRIES 200000

/* Replaces the result's tables with longer ones. Where it has none, the previous ones stand in. */
static void widen_tables(struct plan *plan, size_t lid_count)
{
    struct route_tables narrow = plan->result.tables;

    plan->result.tables = route_tables_allocate(plan->graph.switch_count, lid_count);
    for (size_t i = 0; i < plan->graph.switch_count; i++) {
        struct lft from = narrow.ports ? (struct lft){route_table(&narrow, i), narrow.lid_count}
                                       : plan->switches[i].previous;
        uint8_t *row = route_table(&plan->result.tables, i);

        if (from.lid_count)
            memcpy(row, from.ports, from.lid_count);
        memset(row + from.lid_count, LFT_NO_PORT, lid_count - from.lid_count);
    }
    free(narrow.ports);
}

/* A copy of a checked route adds no dependency between links, so it needs no check of its own. */
static void copy_routes(struct plan *plan)
{
    const struct fabric_map *map = plan->map;
    struct route_graph graph = plan->graph;

    if (plan->result.tables.lid_count < map->lid_count)
        widen_tables(plan, map->lid_count);
    for (size_t at = 0; at < graph.switch_count; at++) {
        uint8_t *row = route_table(&plan->result.tables, at);
        size_t end = MIN(map->lid_count, graph.switches[at].lft_capacity);

        for (const struct route_copy *copy = map->copies; copy < map->copies + map->copy_count;
             copy++)
            for (size_t i = 0; i < 1U << copy->lmc && MAX(copy->lid, copy->original.lid) + i < end;
                 i++)
                row[copy->lid + i] = row[copy->original.lid + i];
    }

    graph.destinations =
        xmemdup(graph.destinations, graph.destination_count * sizeof(*graph.destinations));
    graph.destination_capacity = graph.destination_count;
    for (size_t i = 0; i < map->copy_count; i++) {
        struct route_destination destination = map->copies[i].original;

        destination.lid = map->copies[i].lid;
        destination.lmc = map->copies[i].lmc;
        route_graph_add_destination(&graph, destination);
    }
    free(plan->result.writes.list);
    plan->result.writes = route_order_writes(&graph, &plan->result.tables);
    free(graph.destinations);
}

static int by_switch_and_wave(const void *a, const void *b)
{
    const struct route_write *left = a, *right = b;

    if (left->at != right->at)
        return COMPARE(left->at, right->at);
    return left->wave != right->wave ? COMPARE(left->wave, right->wave)
                                     : COMPARE(left->block, right->block);
}

/* Nearly all writes are simple, and need only a bit. The list keeps the rest. */
static void deal_writes(struct plan *plan)
{
    struct route_writes *writes = &plan->result.writes;
    size_t kept = 0;

    for (size_t i = 0; i < writes->count; i++) {
        struct route_write write = writes->list[i];

        bit_set(plan->switches[write.at].record.unsettled, write.block);
        if (write.wave == 0 && !write.held)
            bit_set(plan->switches[write.at].simple, write.block);
        else
            writes->list[kept++] = write;
    }
    writes->count = kept;
    writes->list = xreallocarray(writes->list, kept, sizeof(*writes->list));
    qsort(writes->list, kept, sizeof(*writes->list), by_switch_and_wave);
    for (size_t i = kept; i-- > 0;) {
        struct planned_switch *planned = &plan->switches[writes->list[i].at];

        planned->next = i;
        planned->end = MAX(planned->end, i + 1);
    }
}

static void describe_switch(struct plan *plan, uint32_t at)
{
    struct planned_switch *planned = &plan->switches[at];
    unsigned blocks = map_lft_blocks(plan->map, at, plan->result.tables.lid_count);
    unsigned known = planned->previous.lid_count / LIDS_PER_BLOCK;

    planned->record.lid_count = blocks * LIDS_PER_BLOCK;
    struct lft table = plan_table(plan, at);
    for (unsigned i = 0; i < lft_chunk_count(table.lid_count); i++) {
        uint64_t forced = (planned->forced[i] | ~bits_below(known, i)) & bits_below(blocks, i);

        planned->simple[i] |= forced & ~planned->record.unsettled[i];
        planned->record.unsettled[i] |= forced;

        bool is_unchanged = known == blocks && !planned->record.unsettled[i] && planned->hashes[i];
        planned->record.hashes[i] =
            is_unchanged ? planned->hashes[i] : lft_chunk_hash(lft_chunk(&table, i));
    }
}

static void run(struct job *job)
{
    struct plan *plan = (struct plan *)job;

    if (plan->kind == PLAN_MOVE_LID) {
        size_t lid_count = plan->map->lid_count;

        for (size_t i = 0; i < plan->graph.switch_count; i++)
            lid_count = MAX(lid_count, plan->switches[i].previous.lid_count);
        plan->result.usable = true;
        widen_tables(plan, lid_count);
    } else {
        if (plan->graph.switch_count * plan->map->lid_count >= THREADED_ENTRIES)
            plan->options.threads = MIN(MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), THREADS_MAX);
        route_compute(&plan->graph, &plan->options, &plan->result);
    }
    if (!plan->result.usable)
        return;
    if (plan->map->copy_count)
        copy_routes(plan);
    deal_writes(plan);
    for (size_t i = 0; i < plan->graph.switch_count; i++)
        describe_switch(plan, i);
}

static void done(struct job *job)
{
    struct plan *plan = (struct plan *)job;
    bool abandoned = plan->state == PLAN_ABANDONED;

    plan->state = PLAN_FINISHED;
    plan->store = lft_store_new(plan->result.tables.ports);
    if (abandoned)
        plan_free(plan);
}

static void take_contents(struct plan *plan, const struct fabric *fabric, uint32_t at,
                          struct switch_state *state)
{
    struct planned_switch *planned = &plan->switches[at];

    if (state->found.ports) {
        planned->previous = state->found;
        state->found = (struct lft){0};
    } else {
        planned->previous = *forwarding_table(fabric, state->guid);
        planned->hold = forwarding_hold(fabric, state->guid);
        if (planned->hold && !forwarding_missing_of(fabric, state->guid))
            memcpy(planned->hashes, forwarding_record(fabric, state->guid)->hashes,
                   sizeof(planned->hashes));
    }
    for (size_t i = 0; i < LFT_CHUNKS_MAX; i++) {
        planned->forced[i] = state->unread[i] | state->blank[i];
        state->unread[i] = state->blank[i] = 0;
    }
    plan->graph.switches[at] = plan->map->graph.switches[at];
    plan->graph.switches[at].previous = planned->previous.ports;
    plan->graph.switches[at].previous_size = planned->previous.lid_count;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text), seed) : seed;
}

uint64_t plan_settings_hash(const struct policy *policy)
{
    const struct engine_list *list = &forwarding_settings(policy)->routing_engine;
    uint64_t hash = list->no_fallback;

    for (size_t i = 0; i < list->count; i++)
        hash = hash << 8 | (list->engines[i] + 1);
    hash = hash_text(policy->source.text[PART_ROOTS], hash);
    return hash_text(policy->source.text[PART_ROUTES], hash);
}

bool plan_make_room(struct switches *switches)
{
    struct route_tables *room = &switches->room;
    size_t size = switches->count * switches->map->lid_count;

    if (size < THREADED_ENTRIES)
        return true;
    if (!room->ports)
        *room = route_tables_allocate(switches->count, switches->map->lid_count);
    size = room->switch_count * room->lid_count;
    for (struct slice slice = {0}; switches->room_touched < size && slice_has_time(&slice);
         switches->room_touched += SMALLEST_PAGE)
        room->ports[switches->room_touched] = LFT_NO_PORT;
    return switches->room_touched >= size;
}

struct plan *plan_start(struct switches *switches, enum plan_kind kind)
{
    const struct fabric *fabric = switches->env->fabric;
    const State__Routing *routing = forwarding_routing(fabric);
    const struct engine_list *list = &forwarding_settings(fabric->policy)->routing_engine;
    const struct guid_list *roots = policy_root_guids(fabric->policy);
    struct plan *plan = xcalloc(1, sizeof(*plan));

    plan->job = (struct job){run, done};
    plan->kind = kind;
    plan->started = switches->now;
    plan->map = map_hold(switches->map);
    plan->policy = policy_hold(fabric->policy);
    plan->options = (struct route_options){.engine_count = list->count,
                                           .no_fallback = list->no_fallback,
                                           .roots = {roots->guids, roots->count},
                                           .dump = *policy_routes(fabric->policy),
                                           .inherited = routing && routing->has_inherited_load,
                                           .rebalance = kind == PLAN_REBALANCE};
    memcpy(plan->options.engines, list->engines, sizeof(list->engines));
    plan->options.room = &plan->room;
    plan->room = switches->room;
    switches->room = (struct route_tables){0};
    switches->room_touched = 0;
    plan->settings_hash = plan_settings_hash(fabric->policy);
    if (routing && routing->memory.len)
        plan->options.memory =
            (struct bytes){xmemdup(routing->memory.data, routing->memory.len), routing->memory.len};
    plan->graph = plan->map->graph;
    plan->graph.switches = xcalloc(switches->count, sizeof(*plan->graph.switches));
    plan->switches = xcalloc(switches->count, sizeof(*plan->switches));
    for (size_t i = 0; i < switches->count; i++)
        take_contents(plan, fabric, i, &switches->list[i]);
    switches->env->jobs.start(switches->env->jobs.context, &plan->job);
    return plan;
}

struct plan *plan_start_ahead(const struct forward_env *env, struct fabric_map *map)
{
    struct switches switches = {.env = env, .map = map, .count = map->graph.switch_count};

    switches.list = xcalloc(switches.count, sizeof(*switches.list));
    for (size_t at = 0; at < switches.count; at++)
        switches.list[at].guid = map->graph.switches[at].guid;

    struct plan *plan = plan_start(&switches, PLAN_MOVE_LID);
    free(switches.list);
    return plan;
}

void plan_give_back(struct plan *plan, struct switches *switches)
{
    for (size_t at = 0; at < switches->count; at++) {
        struct planned_switch *planned = &plan->switches[at];

        memcpy(switches->list[at].unread, planned->forced, sizeof(planned->forced));
        if (!planned->hold) {
            switches->list[at].found = planned->previous;
            planned->previous = (struct lft){0};
        }
    }
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    if (plan->state != PLAN_FINISHED) {
        plan->state = PLAN_ABANDONED;
        return;
    }
    for (size_t i = 0; i < plan->graph.switch_count; i++) {
        if (plan->switches[i].hold)
            lft_store_release(plan->switches[i].hold);
        else
            free(plan->switches[i].previous.ports);
        free(plan->switches[i].cuts);
    }
    plan->result.tables.ports = NULL;
    route_result_free(&plan->result);
    lft_store_release(plan->store);
    policy_free(plan->policy);
    map_release(plan->map);
    bytes_free(plan->options.memory);
    free(plan->graph.switches);
    free(plan->room.ports);
    free(plan->switches);
    free(plan);
}
