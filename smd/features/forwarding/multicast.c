#include "smd/features/forwarding/multicast.h"

#include "smd/features/multicast/groups.h"

/* Members and table blocks that one pass takes on, beyond its first block. */
#define PASS_WORK 40000
#define BLOCKS_AT_ONCE 8
/* Joins gather while it rests, which it does for several times as long as it worked. */
#define REST_MIN (2 * MSEC)
#define WORK_PER_USEC_OF_REST 2
/* Members lie all over the heap, so they are fetched this many ahead. */
#define LOOK_AHEAD 16

static const struct alarm_kind mft_capacity_alarm = {.name = "mft-capacity", .of_tenure = true};

static struct fabric *fabric_of(const struct multicast *multicast)
{
    return multicast->switches->env->fabric;
}

static uint16_t mlid_at(unsigned block, unsigned index)
{
    return LID_MULTICAST_MIN + block * MLIDS_PER_BLOCK + index;
}

static unsigned mlids_in_use(const struct fabric *fabric)
{
    return groups_top_mlid(fabric) + 1 - LID_MULTICAST_MIN;
}

static void log_unsettled(struct multicast *multicast)
{
    const struct switches *switches = multicast->switches;
    struct unsettled_trees unsettled = {
        .block_count = multicast->block_count,
        .switches = xcalloc(switches->count, sizeof(uint64_t)),
    };

    for (size_t at = 0; at < switches->count; at++) {
        const struct switch_state *state = &switches->list[at];

        if (!BITS_ANY(state->suspect))
            continue;
        unsettled.switches[unsettled.switch_count++] = state->guid;
        for (size_t i = 0; i < COUNT_OF(state->suspect); i++)
            unsettled.blocks[i] |= state->suspect[i];
    }
    trees_put_unsettled(fabric_of(multicast), &unsettled);
    free(unsettled.switches);
}

void multicast_retry(struct multicast *multicast)
{
    for (size_t at = 0; at < multicast->switches->count; at++) {
        const struct switch_state *state = &multicast->switches->list[at];

        if (switch_is_silent(multicast->switches, state))
            continue;
        for (size_t i = 0; i < COUNT_OF(state->suspect); i++)
            multicast->waiting[i] |= state->suspect[i];
    }
    log_unsettled(multicast);
}

void multicast_suspect(struct multicast *multicast, struct switch_state *state, unsigned block)
{
    bit_set(state->suspect, block);
    bit_set(multicast->waiting, block);
    state->suspected_anew = true;
}

void multicast_inherit(struct multicast *multicast)
{
    const struct unsettled_trees *unsettled = trees_unsettled(fabric_of(multicast));

    for (size_t i = 0; i < unsettled->switch_count; i++) {
        struct switch_state *state = switches_find(multicast->switches, unsettled->switches[i]);

        for (size_t word = 0; state && word < COUNT_OF(state->suspect); word++)
            state->suspect[word] |= unsettled->blocks[word];
    }
}

void multicast_follow(struct multicast *multicast, struct fabric_map *map,
                      struct route_forest *forest)
{
    route_forest_free(multicast->next_forest);
    multicast->next_forest = forest;
    map_hold(map);
    map_release(multicast->map);
    multicast->map = map;
    memset(multicast->pass.new_forest, 0xff, sizeof(multicast->pass.new_forest));
    for (unsigned block = 0; block < multicast->block_count; block++) {
        multicast->stale[block] = UINT32_MAX;
        bit_set(multicast->waiting, block);
    }
}

static void review_capacity(struct multicast *multicast)
{
    const struct fabric_map *map = multicast->map;
    struct fabric *fabric = fabric_of(multicast);
    unsigned lowest_free = groups_free_mlid(fabric) - LID_MULTICAST_MIN;

    for (size_t at = 0; at < map->graph.switch_count; at++) {
        unsigned capacity = map->facts[at].mft_capacity;
        bool exceeded = capacity < mlids_in_use(fabric);

        if (!exceeded && (!capacity || lowest_free < capacity))
            continue;
        alarm_raise(&fabric->alarms, &mft_capacity_alarm, 0, "switch %s holds only %u MLIDs, %s",
                    switches_name(multicast->switches, map->graph.switches[at].guid).text, capacity,
                    exceeded ? "so groups on higher ones cannot cross it"
                             : "and all are in use, so new groups are refused");
        return;
    }
    alarm_clear_kind(&fabric->alarms, &mft_capacity_alarm);
}

/* A block that comes into use may hold what another SM left there. */
/* A new MulticastFDBTop takes a round over every switch, so many groups get blocks in advance. */
static unsigned blocks_wanted(const struct fabric *fabric)
{
    unsigned blocks = (MAX(mlids_in_use(fabric), 1) + MLIDS_PER_BLOCK - 1) / MLIDS_PER_BLOCK;

    return blocks <= BLOCKS_AT_ONCE
               ? blocks
               : (blocks + BLOCKS_AT_ONCE - 1) / BLOCKS_AT_ONCE * BLOCKS_AT_ONCE;
}

static void notice_groups(struct multicast *multicast)
{
    const struct fabric *fabric = fabric_of(multicast);

    while (multicast->block_count < blocks_wanted(fabric)) {
        unsigned block = multicast->block_count++;

        multicast->stale[block] = UINT32_MAX;
        bit_set(multicast->waiting, block);
        for (size_t at = 0; at < multicast->switches->count; at++)
            multicast_suspect(multicast, &multicast->switches->list[at], block);
    }
    for (unsigned i = 0; i < multicast->block_count * MLIDS_PER_BLOCK; i++) {
        if (LID_MULTICAST_MIN + i > LID_MULTICAST_MAX ||
            groups_mlid_version(fabric, LID_MULTICAST_MIN + i) <= multicast->groups_version)
            continue;
        multicast->stale[i / MLIDS_PER_BLOCK] |= 1U << i % MLIDS_PER_BLOCK;
        bit_set(multicast->waiting, i / MLIDS_PER_BLOCK);
    }
    multicast->groups_version = groups_version(fabric);
}

static size_t tree_member_count(const struct fabric *fabric, uint16_t mlid)
{
    size_t count = 0;

    for (const struct group *group = groups_on_mlid(fabric, mlid); group;
         group = group->next_on_mlid)
        count += group->members.count;
    return count;
}

static size_t work_of(const struct multicast *multicast, unsigned block)
{
    size_t work = multicast->map->graph.switch_count * multicast->map->positions;

    for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++)
        if (multicast->stale[block] >> i & 1 && mlid_at(block, i) <= LID_MULTICAST_MAX)
            work += tree_member_count(fabric_of(multicast), mlid_at(block, i));
    return work;
}

/* Blocks are taken in rotation, so that a busy group cannot starve the rest. */
static void begin_pass(struct multicast *multicast)
{
    size_t work = 0;

    if (multicast->next_forest) {
        route_forest_free(multicast->forest);
        multicast->forest = multicast->next_forest;
        multicast->next_forest = NULL;
    }
    mft_pass_begin(&multicast->pass, multicast->switches, multicast->map);
    while (work < PASS_WORK && BITS_ANY(multicast->waiting)) {
        unsigned block = multicast->next_block++ % MFT_BLOCKS_MAX;

        if (!bit_test(multicast->waiting, block))
            continue;
        work += work_of(multicast, block);
        mft_pass_add(&multicast->pass, block, multicast->stale[block]);
        multicast->stale[block] = 0;
        bit_clear(multicast->waiting, block);
        multicast->pass_awaited |= bit_test(multicast->awaited, block);
        bit_clear(multicast->awaited, block);
    }
    multicast->rest = REST_MIN + (usec_t)work / WORK_PER_USEC_OF_REST;
    mft_pass_start_reading(&multicast->pass);
    multicast->phase = MULTICAST_READING;
}

static size_t place_members(const struct fabric_map *map, const struct group *group,
                            struct route_member *places)
{
    size_t count = 0;

    for (size_t i = 0; i < group->members.count; i++) {
        if (i + LOOK_AHEAD < group->members.count)
            __builtin_prefetch(&group_member_at(group, i + LOOK_AHEAD)->port_guid);

        const struct group_member *member = group_member_at(group, i);
        const struct route_destination *place =
            guid_table_find(&map->destinations, member->port_guid);
        if (place)
            places[count++] = (struct route_member){
                .at = place->at,
                .port = place->port,
                .receives = member->join_state & JOIN_RECEIVES,
            };
    }
    return count;
}

/* Leaves out members that are absent, and switches whose tables are too small for the MLID. */
static State__MulticastTree tree_cut(const struct fabric *fabric, const struct fabric_map *map,
                                     struct route_forest *forest, uint16_t mlid)
{
    struct route_member *members = xcalloc(tree_member_count(fabric, mlid), sizeof(*members));
    State__MulticastTree tree = STATE__MULTICAST_TREE__INIT;
    size_t count = 0;

    for (const struct group *group = groups_on_mlid(fabric, mlid); group;
         group = group->next_on_mlid)
        count += place_members(map, group, members + count);

    struct route_tree built = route_tree_build(forest, mlid, members, count);
    tree.switches = xcalloc(built.count, sizeof(*tree.switches));
    tree.masks = xcalloc(built.count * map->positions, sizeof(*tree.masks));
    for (const struct route_branch *branch = built.branches; branch < built.branches + built.count;
         branch++) {
        if (mlid - LID_MULTICAST_MIN >= map->facts[branch->at].mft_capacity)
            continue;
        tree.switches[tree.n_switches++] = map->graph.switches[branch->at].guid;
        for (unsigned port = 0; port < map->positions * PORTS_PER_POSITION;
             port += PORTS_PER_POSITION)
            tree.masks[tree.n_masks++] = (uint16_t)(branch->ports[port / 64] >> port % 64);
    }
    free(built.branches);
    free(members);
    return tree;
}

/* Returns whether all are cut. A group that changes meanwhile gets another pass. */
static bool cut_trees(struct multicast *multicast)
{
    struct fabric *fabric = fabric_of(multicast);
    struct mft_pass *pass = &multicast->pass;
    struct slice slice = {0};

    for (struct mft_block *block = pass->blocks; block < pass->blocks + pass->block_count;
         block++) {
        for (; block->stale; block->stale &= block->stale - 1) {
            unsigned index = __builtin_ctz(block->stale);
            uint16_t mlid = mlid_at(block->number, index);

            if (mlid > LID_MULTICAST_MAX ||
                (!groups_on_mlid(fabric, mlid) && !trees_find(fabric, mlid)))
                continue;
            if (!slice_has_time(&slice))
                return false;
            mft_pass_want(pass, block, index, tree_cut(fabric, pass->map, multicast->forest, mlid));
        }
    }
    return true;
}

/* What is unsettled is logged before the trees, in case only part reaches a successor. */
static void publish_trees(struct multicast *multicast)
{
    struct fabric *fabric = fabric_of(multicast);
    struct mft_pass *pass = &multicast->pass;

    mft_pass_mark_differences(pass);
    log_unsettled(multicast);
    for (const struct mft_block *block = pass->blocks; block < pass->blocks + pass->block_count;
         block++)
        for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++)
            if (block->cut[i].switches)
                trees_put(fabric, mlid_at(block->number, i), &block->cut[i]);
    multicast->mark = journal_mark(&fabric->journal);
    multicast->phase = MULTICAST_REPLICATING;
}

/* MulticastFDBTop rises only over blocks that have been cleared of stale entries. */
static void end_pass(struct multicast *multicast)
{
    const struct forward_env *env = multicast->switches->env;
    unsigned before = multicast->open_blocks;

    for (size_t i = 0; i < multicast->pass.block_count; i++)
        if (multicast->pass.blocks[i].number < multicast->block_count)
            bit_set(multicast->passed, multicast->pass.blocks[i].number);
    while (multicast->open_blocks < multicast->block_count &&
           bit_test(multicast->passed, multicast->open_blocks))
        multicast->open_blocks++;
    mft_pass_end(&multicast->pass);
    log_unsettled(multicast);
    review_capacity(multicast);
    trouble_review(multicast->switches);
    multicast->rest_until = multicast->switches->now + multicast->rest;
    multicast->phase = MULTICAST_IDLE;
    multicast->pass_awaited = false;
    if (multicast->open_blocks != before)
        env->multicast_top_changed(env->context);
}

void multicast_await(struct multicast *multicast)
{
    memcpy(multicast->awaited, multicast->waiting, sizeof(multicast->awaited));
    multicast->pass_awaited = multicast->phase != MULTICAST_IDLE;
}

bool multicast_is_awaited(const struct multicast *multicast)
{
    return multicast->map && (multicast->pass_awaited || BITS_ANY(multicast->awaited));
}

bool multicast_is_idle(const struct multicast *multicast)
{
    return multicast->phase == MULTICAST_IDLE &&
           (!multicast->map || (!BITS_ANY(multicast->waiting) && multicast->block_count > 0 &&
                                multicast->groups_version == groups_version(fabric_of(multicast))));
}

usec_t multicast_step(struct multicast *multicast)
{
    if (multicast_is_idle(multicast))
        return NEVER;
    if (multicast->phase == MULTICAST_IDLE && multicast->switches->now >= multicast->rest_until) {
        notice_groups(multicast);
        if (BITS_ANY(multicast->waiting))
            begin_pass(multicast);
    }
    if (multicast->phase == MULTICAST_READING && fanout_step(&multicast->pass.fanout))
        multicast->phase = MULTICAST_CUTTING;
    if (multicast->phase == MULTICAST_CUTTING) {
        if (!cut_trees(multicast))
            return multicast->switches->now;
        publish_trees(multicast);
    }
    if (multicast->phase == MULTICAST_REPLICATING &&
        journal_replicated(&fabric_of(multicast)->journal, multicast->mark))
        multicast->phase = MULTICAST_WRITING;
    if (multicast->phase == MULTICAST_WRITING && mft_pass_write(&multicast->pass))
        end_pass(multicast);
    return multicast->phase == MULTICAST_IDLE && !multicast_is_idle(multicast)
               ? multicast->rest_until
               : NEVER;
}

void multicast_init(struct multicast *multicast, struct switches *switches)
{
    const struct fabric *fabric = switches->env->fabric;
    unsigned blocks = MAX(trees_unsettled(fabric)->block_count, trees_block_count(fabric));

    *multicast = (struct multicast){
        .switches = switches,
        .block_count = blocks,
        .open_blocks = MAX(blocks, 1),
    };
}

void multicast_destroy(struct multicast *multicast)
{
    mft_pass_destroy(&multicast->pass);
    route_forest_free(multicast->next_forest);
    route_forest_free(multicast->forest);
    map_release(multicast->map);
}
