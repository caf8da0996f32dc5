#include "smd/features/forwarding/tree_cut.h"

#include "smd/features/multicast/groups.h"

/* Members lie all over the heap, so they are fetched this many ahead. */
#define LOOK_AHEAD 16

size_t tree_member_count(const struct fabric *fabric, uint16_t mlid)
{
    size_t count = 0;

    for (const struct group *group = groups_on_mlid(fabric, mlid); group;
         group = group->next_on_mlid)
        count += group->members.count;
    return count;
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

static struct route_tree build(const struct fabric *fabric, const struct fabric_map *map,
                               struct route_forest *forest, uint16_t mlid)
{
    struct route_member *members = xcalloc(tree_member_count(fabric, mlid), sizeof(*members));
    size_t count = 0;

    for (const struct group *group = groups_on_mlid(fabric, mlid); group;
         group = group->next_on_mlid)
        count += place_members(map, group, members + count);

    struct route_tree built = route_tree_build(forest, mlid, members, count);
    free(members);
    return built;
}

struct tree tree_cut(const struct fabric *fabric, const struct fabric_map *map,
                     struct route_forest *forest, uint16_t mlid)
{
    struct route_tree built = build(fabric, map, forest, mlid);
    struct tree tree = {
        .switches = xcalloc(built.count, sizeof(*tree.switches)),
        .positions = map->positions,
        .masks = xcalloc(built.count * map->positions, sizeof(*tree.masks)),
    };

    for (size_t i = 0; i < built.count; i++) {
        const struct route_branch *branch = &built.branches[i];
        uint16_t *masks = tree.masks + tree.switch_count * tree.positions;

        if (mlid - LID_MULTICAST_MIN >= map->facts[branch->at].mft_capacity)
            continue;
        tree.switches[tree.switch_count++] = map->graph.switches[branch->at].guid;
        for (unsigned position = 0; position < tree.positions; position++) {
            unsigned first = position * PORTS_PER_POSITION;

            masks[position] = (uint16_t)(branch->ports[first / 64] >> first % 64);
        }
    }
    free(built.branches);
    return tree;
}

void tree_destroy(struct tree *tree)
{
    free(tree->switches);
    free(tree->masks);
}
