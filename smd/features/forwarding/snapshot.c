#include "smd/features/forwarding/snapshot.h"

#include "base/slice.h"
#include "smd/config/policy.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/forwarding/trees.h"
#include "smd/topology/hosts.h"

static unsigned blocks_for(size_t entries, unsigned block_size)
{
    return (entries + block_size - 1) / block_size;
}

static void mix(struct snapshot *snapshot, uint64_t value)
{
    uint64_t state = snapshot->hash ^ value;

    snapshot->hash = random_next(&state);
}

static bool is_live(const struct node *node)
{
    for (unsigned i = 1; i <= node->port_count; i++)
        if (node->ports[i].known && port_state(&node->ports[i]) == PORT_ACTIVE)
            return true;
    return false;
}

static void add_switch(struct snapshot *snapshot, const struct policy *policy,
                       const struct node *node)
{
    uint32_t capacity = MIN(ib_get(node->switch_info, SI_LINEAR_CAP), ROUTE_LID_LIMIT);
    uint32_t at = route_graph_add_switch(&snapshot->graph, node->guid, node->port_count, capacity);

    snapshot->facts =
        grow(snapshot->facts, &snapshot->facts_capacity, at + 1, sizeof(*snapshot->facts));
    snapshot->facts[at] = (struct switch_facts){
        .mft_capacity = ib_get(node->switch_info, SI_MULTICAST_CAP),
        .live = is_live(node),
        .obeys_top = forwarding_settings(policy)->use_mfttop &&
                     (port_capabilities(node->ports) & CAP_MULTICAST_TOP),
    };
    snapshot->positions = MAX(snapshot->positions, snapshot_mft_positions(snapshot, at));
    mix(snapshot, node->guid);
    mix(snapshot, capacity << 8 | node->port_count);
}

/* Switches come in order, so the end with the lower GUID comes first, and lays the link. */
static void add_link_end(struct snapshot *snapshot, const struct forward_env *env, uint32_t at,
                         uint32_t peer, const struct port *port)
{
    struct route_link *link = &snapshot->graph.switches[at].links[port->number];
    bool avoid = !env->link_usable(env->context, port);

    if (at < peer) {
        struct speed_source source = port_speed_source(port);
        uint32_t mbps = MAX(link_mode_mbps(link_mode_active(&source)), 1);

        route_graph_connect(&snapshot->graph, at, port->number, peer, port->peer_number, mbps,
                            avoid);
        return;
    }
    if (avoid)
        link->avoid = snapshot->graph.switches[peer].links[port->peer_number].avoid = true;
    mix(snapshot, (uint64_t)at << 32 | peer);
    mix(snapshot,
        (uint64_t)link->mbps << 32 | port->number << 16 | port->peer_number << 8 | link->avoid);
}

static void cover(struct snapshot *snapshot, uint16_t lid, uint8_t lmc)
{
    size_t end = MIN(lid + (1U << lmc), ROUTE_LID_LIMIT);

    snapshot->lid_count = MAX(snapshot->lid_count, blocks_for(end, ROUTE_BLOCK) * ROUTE_BLOCK);
}

static bool fits_every_switch(const struct snapshot *snapshot, uint16_t lid, uint8_t lmc)
{
    for (size_t at = 0; at < snapshot->graph.switch_count; at++)
        if (snapshot->graph.switches[at].lft_capacity < MIN(lid + (1U << lmc), ROUTE_LID_LIMIT))
            return false;
    return true;
}

static void add_destination(struct snapshot *snapshot, const struct forward_env *env, uint32_t at,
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
    uint16_t home =
        moving && destination.lid == moving ? env->home_lid(env->context, port->guid) : 0;

    /* The home LID's route may cross a switch that master_sm_lid cannot, and is then no model. */
    if (home && port->guid == env->port_guid &&
        !fits_every_switch(snapshot, moving, destination.lmc))
        home = 0;
    if (home && home != moving) {
        destination.lid = home;
        if (port->guid == env->port_guid) {
            snapshot->moving_lid = moving;
            snapshot->home = destination;
            cover(snapshot, moving, destination.lmc);
        }
    }
    if (!destination.lid || destination.lid > LID_UNICAST_MAX)
        return;
    route_graph_add_destination(&snapshot->graph, destination);
    cover(snapshot, destination.lid, destination.lmc);
    mix(snapshot, destination.guid);
    mix(snapshot, (uint64_t)at << 32 | (uint32_t)destination.lid << 16 | exit << 8 |
                      destination.lmc << 1 | destination.host);
}

static void add_ports(struct snapshot *snapshot, const struct forward_env *env, uint32_t at,
                      const struct node *node)
{
    add_destination(snapshot, env, at, 0, &node->ports[0]);
    for (unsigned i = 1; i <= node->port_count; i++) {
        const struct port *port = &node->ports[i];
        if (!port->peer)
            continue;

        uint32_t peer = snapshot_find(snapshot, port->peer_guid);
        if (peer == ROUTE_NO_SWITCH)
            add_destination(snapshot, env, at, i, port->peer);
        else if (peer != at)
            add_link_end(snapshot, env, at, peer, port);
    }
}

/* The port's place in the table, or the empty one where it belongs. */
static struct attachment *attachment_slot(const struct snapshot *snapshot, uint64_t guid)
{
    size_t slot = guid * UINT64_C(0x9e3779b97f4a7c15) >> (64 - snapshot->attachment_bits);

    while (snapshot->attachments[slot].guid && snapshot->attachments[slot].guid != guid)
        slot = (slot + 1) & (((size_t)1 << snapshot->attachment_bits) - 1);
    return &snapshot->attachments[slot];
}

/* Cutting a tree looks up every member, which through the topology takes ten times as long. */
static void index_attachments(struct snapshot *snapshot)
{
    const struct route_graph *graph = &snapshot->graph;

    do
        snapshot->attachment_bits++;
    while ((size_t)1 << snapshot->attachment_bits <= graph->destination_count * 3 / 2);
    snapshot->attachments =
        xcalloc((size_t)1 << snapshot->attachment_bits, sizeof(*snapshot->attachments));
    for (size_t i = 0; i < graph->destination_count; i++) {
        const struct route_destination *destination = &graph->destinations[i];

        *attachment_slot(snapshot, destination->guid) =
            (struct attachment){destination->guid, destination->at, destination->port};
    }
}

const struct attachment *snapshot_attachment(const struct snapshot *snapshot, uint64_t port_guid)
{
    const struct attachment *slot = attachment_slot(snapshot, port_guid);

    return slot->guid ? slot : NULL;
}

void draft_discard(struct draft *draft)
{
    snapshot_release(draft->snapshot);
    *draft = (struct draft){0};
}

bool draft_extend(struct draft *draft, const struct forward_env *env)
{
    const struct topology *topology = env->fabric->topology;
    struct slice slice = {0};
    size_t count;
    struct node *const *nodes = topology_nodes(topology, &count);

    if (!draft->snapshot || draft->version != topology_version(topology)) {
        draft_discard(draft);
        draft->version = topology_version(topology);
        draft->snapshot = xmemdup(&(struct snapshot){.holders = 1, .hash = 1, .positions = 1},
                                  sizeof(struct snapshot));
    }

    struct snapshot *snapshot = draft->snapshot;
    while (draft->nodes_done < count && slice_has_time(&slice)) {
        const struct node *node = nodes[draft->nodes_done++];

        if (node->type == NODE_SWITCH)
            add_switch(snapshot, env->fabric->policy, node);
    }
    while (draft->switches_done < snapshot->graph.switch_count && slice_has_time(&slice)) {
        uint32_t at = draft->switches_done++;

        add_ports(snapshot, env, at, topology_node(topology, snapshot->graph.switches[at].guid));
    }
    return draft->nodes_done == count && draft->switches_done == snapshot->graph.switch_count;
}

struct snapshot *draft_finish(struct draft *draft, const struct forward_env *env)
{
    while (!draft_extend(draft, env))
        ;

    struct snapshot *snapshot = draft->snapshot;
    index_attachments(snapshot);
    *draft = (struct draft){0};
    return snapshot;
}

struct snapshot *snapshot_hold(struct snapshot *snapshot)
{
    snapshot->holders++;
    return snapshot;
}

void snapshot_release(struct snapshot *snapshot)
{
    if (!snapshot || --snapshot->holders > 0)
        return;
    route_graph_free(&snapshot->graph);
    free(snapshot->facts);
    free(snapshot->attachments);
    free(snapshot);
}

uint32_t snapshot_find(const struct snapshot *snapshot, uint64_t guid)
{
    const struct route_switch *switches = snapshot->graph.switches;
    size_t low = 0, count = snapshot->graph.switch_count;

    while (count > 1) {
        size_t half = count / 2;

        low += switches[low + half].guid <= guid ? half : 0;
        count -= half;
    }
    return count && switches[low].guid == guid ? low : ROUTE_NO_SWITCH;
}

unsigned snapshot_lft_blocks(const struct snapshot *snapshot, uint32_t at, size_t lid_count)
{
    return blocks_for(MIN(lid_count, snapshot->graph.switches[at].lft_capacity), ROUTE_BLOCK);
}

unsigned snapshot_mft_blocks(const struct snapshot *snapshot, uint32_t at)
{
    return MIN(blocks_for(snapshot->facts[at].mft_capacity, MLIDS_PER_BLOCK), MFT_BLOCKS_MAX);
}

unsigned snapshot_mft_positions(const struct snapshot *snapshot, uint32_t at)
{
    return snapshot->graph.switches[at].port_count / PORTS_PER_POSITION + 1;
}
