/*
 * The page: a few files for a browser (files.h), which the HTTP API serves, and which read its
 * commands. Only `map` is the page's own. It gives the topology more briefly than
 * `topology`, and not at all if the page has it already.
 */
#include <xxhash.h>

#include "smd/control/list.h"
#include "smd/features/cabling/known.h"
#include "smd/features/lids/lookup.h"
#include "smd/features/page/levels.h"
#include "smd/topology/link_tally.h"

static uint64_t hash_node(const struct node *node, uint64_t hash)
{
    hash = XXH64(node->description, sizeof(node->description), hash ^ node->guid);
    for (unsigned number = 0; number <= node->port_count; number++) {
        const struct port *port = &node->ports[number];
        uint64_t facts[] = {number, port_is_end(port) ? port_lid(port) : 0, 0, 0, 0, 0};

        if (is_first_end(port)) {
            struct link_mode mode = port_link_mode(port);

            facts[2] = port->peer_guid;
            facts[3] = port->peer_number;
            facts[4] = mode.speed;
            facts[5] = mode.lanes;
        }
        hash = XXH64(facts, sizeof(facts), hash);
    }
    return hash;
}

/* Of the contents, so that it holds across restarts, and on every member. */
static uint64_t map_version(const struct fabric *fabric)
{
    uint64_t hash = fabric_policy_generation(fabric); /* for the name map */
    size_t count;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++)
        hash = hash_node(nodes[i], hash);
    for (size_t i = 0; i < known_all(fabric)->count; i++) {
        const struct known_switch *known = known_all(fabric)->items[i];

        hash =
            XXH64(&known->revision, sizeof(known->revision), hash ^ known->guid ^ known->forgotten);
    }
    return hash;
}

/* [port, peer's GUID, peer's port, mode], and the best mode too if the link is degraded. */
static json_t *describe_link(const struct port *port)
{
    struct link_mode active, best;
    bool degraded = link_is_degraded(port, &active, &best);

    return json_pack("[i o i o o*]", port->number, json_hex(port->peer_guid), port->peer_number,
                     json_link_mode(active), degraded ? json_link_mode(best) : NULL);
}

/* As rows of nodes. `cabling` tells of their links. */
static json_t *describe_missing(const struct fabric *fabric)
{
    const struct sorted *all = known_all(fabric);
    json_t *rows = json_array();

    for (size_t i = 0; i < all->count; i++) {
        const struct known_switch *known = all->items[i];

        if (known_is_missing(fabric, known))
            json_array_append_new(rows, json_pack("{s:o, s:o, s:i, s:i, s:b, s:[]}", "guid",
                                                  json_hex(known->guid), "name",
                                                  json_text(known_name(fabric, known->guid).text),
                                                  "lid", 0, "ports", 0, "host", false, "links"));
    }
    return rows;
}

static void visit(struct call *call, const struct node *node, json_t *rows)
{
    json_t *row = json_object(), *links = json_array();

    for (unsigned number = 1; number <= node->port_count; number++)
        if (is_first_end(&node->ports[number]))
            json_array_append_new(links, describe_link(&node->ports[number]));
    put(row, "guid", json_hex(node->guid));
    put(row, "name", json_name(call->fabric, node));
    put_number(row, "lid", port_lid(node_main_port(node)));
    put_number(row, "ports", node->port_count);
    put_flag(row, "host", node_is_host(node));
    put(row, "links", links);
    json_array_append_new(rows, row);
}

/* If the fabric changes meanwhile, the version is outdated too, and the page asks again. */
static void run(struct call *call)
{
    if (call->round == 0) {
        uint64_t version = map_version(call->fabric);

        call_part(call, json_pack("{s:o}", "version", json_hex(version)));
        if (version == hex_of(call->arguments, "known"))
            call_done(call, json_object());
    } else if (call->round == 1) {
        call_part(call, json_pack("{s:o, s:o}", "levels", describe_levels(call->fabric), "nodes",
                                  describe_missing(call->fabric)));
    } else if (walk_nodes(call, "nodes", visit)) {
        call_done(call, json_object());
    }
}

static const struct command map_command = {
    .name = "map",
    .usage = "[KNOWN]",
    .run = run,
    .timeout = WALK_TIMEOUT,
    .changes_nothing = true,
};

static const struct control_feature control = {
    .commands = LIST_OF(command, &map_command),
};

const struct feature page_feature = {
    .control = &control,
};
