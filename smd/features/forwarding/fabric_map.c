#include "smd/features/forwarding/fabric_map.h"

#include "smd/features/forwarding/settings.h"
#include "smd/features/forwarding/trees.h"
#include "smd/sa/access.h"
#include "smd/topology/topology.h"

static unsigned blocks_for(size_t entries, unsigned block_size)
{
    return (entries + block_size - 1) / block_size;
}

static void mix(struct fabric_map *map, uint64_t value)
{
    uint64_t state = map->hash ^ value;

    map->hash = random_next(&state);
}

static bool is_live(const struct node *node)
{
    for (unsigned i = 1; i <= node->port_count; i++)
        if (node->ports[i].known && port_state(&node->ports[i]) == PORT_ACTIVE)
            return true;
    return false;
}

static void add_switch(struct fabric_map *map, const struct policy *policy, const struct node *node)
{
    uint32_t capacity = MIN(ib_get(node->switch_info, SI_LINEAR_CAP), ROUTE_LID_LIMIT);
    uint32_t at = route_graph_add_switch(&map->graph, node->guid, node->port_count, capacity);

    map->facts = grow(map->facts, &map->facts_capacity, at + 1, sizeof(*map->facts));
    map->facts[at] = (struct switch_facts){
        .mft_capacity = ib_get(node->switch_info, SI_MULTICAST_CAP),
        .live = is_live(node),
        .obeys_top = forwarding_settings(policy)->use_mfttop &&
                     (port_capabilities(node->ports) & CAP_MULTICAST_TOP),
    };
    map->positions = MAX(map->positions, map_mft_positions(map, at));
    mix(map, node->guid);
    mix(map, capacity << 8 | node->port_count);
}

/* Switches come in order, so the end with the lower GUID comes first, and lays the link. */
static void add_link_end(struct fabric_map *map, const struct forward_env *env, uint32_t at,
                         uint32_t peer, const struct port *port)
{
    struct route_link *link = &map->graph.switches[at].links[port->number];
    bool avoid = !env->link_usable(env->context, port);

    if (at < peer) {
        struct speed_source source = port_speed_source(port);
        uint32_t mbps = MAX(link_mode_mbps(link_mode_active(&source)), 1);

        route_graph_connect(&map->graph, at, port->number, peer, port->peer_number, mbps, avoid);
        return;
    }
    if (avoid)
        link->avoid = map->graph.switches[peer].links[port->peer_number].avoid = true;
    mix(map, (uint64_t)at << 32 | peer);
    mix(map,
        (uint64_t)link->mbps << 32 | port->number << 16 | port->peer_number << 8 | link->avoid);
}

static void cover(struct fabric_map *map, uint16_t lid, uint8_t lmc)
{
    size_t end = MIN(lid + (1U << lmc), ROUTE_LID_LIMIT);

    map->lid_count = MAX(map->lid_count, blocks_for(end, ROUTE_BLOCK) * ROUTE_BLOCK);
}

static bool fits_every_switch(const struct fabric_map *map, uint16_t lid, uint8_t lmc)
{
    for (size_t at = 0; at < map->graph.switch_count; at++)
        if (map->graph.switches[at].lft_capacity < MIN(lid + (1U << lmc), ROUTE_LID_LIMIT))
            return false;
    return true;
}

static void add_copy(struct fabric_map *map, struct route_copy copy)
{
    map->copies = grow(map->copies, &map->copy_capacity, map->copy_count + 1, sizeof(copy));
    map->copies[map->copy_count++] = copy;
    cover(map, copy.lid, copy.lmc);
}

struct further_lids {
    struct fabric_map *map;
    const struct fabric *fabric;
    const struct route_destination *port;
};

static void add_further_lid(void *context, uint64_t guid)
{
    const struct further_lids *further = context;
    uint16_t lid = guid == further->port->guid ? 0 : guid_owner(further->fabric, guid).lid;

    if (lid && further_guid_at(further->fabric, lid) == guid) {
        add_copy(further->map, (struct route_copy){*further->port, lid, 0});
        mix(further->map, lid);
    }
}

static void add_destination(struct fabric_map *map, const struct forward_env *env, uint32_t at,
                            uint8_t exit, const struct port *port)
{
    struct route_destination destination = {
        .guid = port->guid,
        .lid = port->known ? port_lid(port) : 0,
        .lmc = ib_get(port->info, PI_LMC),
        .at = at,
        .port = exit,
        .host = node_is_host(port->node),
    };
    uint16_t moving = env->fabric->policy->master_sm_lid;

    /* A standby's map is the one that it would have as master. */
    if (moving && port->guid == env->port_guid && destination.lid) {
        destination.lid = moving;
        destination.lmc = 0;
    }

    uint16_t home =
        moving && destination.lid == moving ? env->home_lid(env->context, port->guid) : 0;

    /* The home LID's route may cross a switch that master_sm_lid cannot, and is then no model. */
    if (home && port->guid == env->port_guid && !fits_every_switch(map, moving, destination.lmc))
        home = 0;
    if (home && home != moving) {
        destination.lid = home;
        if (port->guid == env->port_guid) {
            map->moving_lid = moving;
            map->home = destination;
            add_copy(map, (struct route_copy){destination, moving, destination.lmc});
        }
    }
    if (!destination.lid || destination.lid > LID_UNICAST_MAX)
        return;
    route_graph_add_destination(&map->graph, destination);
    cover(map, destination.lid, destination.lmc);
    mix(map, destination.guid);
    mix(map, (uint64_t)at << 32 | (uint32_t)destination.lid << 16 | exit << 8 |
                 destination.lmc << 1 | destination.host);
    port_visit_guids(env->fabric, port->guid, add_further_lid,
                     &(struct further_lids){map, env->fabric, &destination});
}

static void add_ports(struct fabric_map *map, const struct forward_env *env, uint32_t at,
                      const struct node *node)
{
    if (env->no_transit && env->no_transit(env->context, node->guid)) {
        map->graph.switches[at].no_transit = true;
        mix(map, ~node->guid);
    }
    map->facts[at].first_destination = map->graph.destination_count;
    add_destination(map, env, at, 0, &node->ports[0]);
    for (unsigned i = 1; i <= node->port_count; i++) {
        const struct port *port = &node->ports[i];
        if (!port->peer)
            continue;

        uint32_t peer = map_find(map, port->peer_guid);
        if (peer == ROUTE_NO_SWITCH)
            add_destination(map, env, at, i, port->peer);
        else if (peer != at)
            add_link_end(map, env, at, peer, port);
    }
}

void draft_discard(struct draft *draft)
{
    map_release(draft->map);
    *draft = (struct draft){0};
}

bool draft_extend(struct draft *draft, const struct forward_env *env)
{
    const struct topology *topology = env->fabric->topology;
    struct slice slice = {0};
    size_t count;
    struct node *const *nodes = topology_nodes(topology, &count);

    if (!draft->map || draft->version != topology_version(topology)) {
        draft_discard(draft);
        draft->version = topology_version(topology);
        draft->map = xmemdup(&(struct fabric_map){.holders = 1, .hash = 1, .positions = 1},
                             sizeof(struct fabric_map));
    }

    struct fabric_map *map = draft->map;
    while (draft->nodes_done < count && slice_has_time(&slice)) {
        const struct node *node = nodes[draft->nodes_done++];

        if (node->type == NODE_SWITCH)
            add_switch(map, env->fabric->policy, node);
    }
    for (size_t at = map->switches.count;
         draft->nodes_done == count && at < map->graph.switch_count; at++)
        guid_table_add(&map->switches, map->graph.switches[at].guid, &map->graph.switches[at]);
    while (draft->switches_done < map->graph.switch_count && slice_has_time(&slice)) {
        uint32_t at = draft->switches_done++;

        add_ports(map, env, at, topology_node(topology, map->graph.switches[at].guid));
    }
    return draft->nodes_done == count && draft->switches_done == map->graph.switch_count;
}

struct fabric_map *draft_finish(struct draft *draft, const struct forward_env *env)
{
    while (!draft_extend(draft, env))
        ;

    struct fabric_map *map = draft->map;
    /* Cutting a tree looks up every member, which through the topology takes ten times as long. */
    for (size_t i = 0; i < map->graph.destination_count; i++)
        guid_table_add(&map->destinations, map->graph.destinations[i].guid,
                       &map->graph.destinations[i]);
    *draft = (struct draft){0};
    return map;
}

struct fabric_map *map_hold(struct fabric_map *map)
{
    map->holders++;
    return map;
}

void map_release(struct fabric_map *map)
{
    if (!map || --map->holders > 0)
        return;
    route_graph_free(&map->graph);
    free(map->facts);
    free(map->copies);
    guid_table_clear(&map->destinations);
    guid_table_clear(&map->switches);
    free(map);
}

uint32_t map_find(const struct fabric_map *map, uint64_t guid)
{
    const struct route_switch *found = guid_table_find(&map->switches, guid);

    return found ? (uint32_t)(found - map->graph.switches) : ROUTE_NO_SWITCH;
}

unsigned map_lft_blocks(const struct fabric_map *map, uint32_t at, size_t lid_count)
{
    return blocks_for(MIN(lid_count, map->graph.switches[at].lft_capacity), ROUTE_BLOCK);
}

unsigned map_mft_blocks(const struct fabric_map *map, uint32_t at)
{
    return MIN(blocks_for(map->facts[at].mft_capacity, MLIDS_PER_BLOCK), MFT_BLOCKS_MAX);
}

unsigned map_mft_positions(const struct fabric_map *map, uint32_t at)
{
    return map->graph.switches[at].port_count / PORTS_PER_POSITION + 1;
}
