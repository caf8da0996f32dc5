/* `smctl links`: how many links run in each mode, and which run below their best. */
#include "smd/control/list.h"
#include "smd/topology/link_tally.h"

static void visit(struct call *call, const struct node *node, json_t *rows)
{
    struct link_tally *tally = call->state;

    for (unsigned number = 1; number <= node->port_count; number++) {
        const struct port *port = &node->ports[number];
        struct link_mode active, best;

        if (!is_first_end(port))
            continue;
        link_tally_add(tally, port);
        if (!call_flag(call, "degraded") || !link_is_degraded(port, &active, &best))
            continue;
        json_array_append_new(rows,
                              json_pack("{so so so so}", "from", json_port(call->fabric, port),
                                        "to", json_port(call->fabric, port->peer), "active",
                                        json_link_mode(active), "supported", json_link_mode(best)));
    }
}

static void run(struct call *call)
{
    struct link_tally *tally = call->state;
    bool named = call_flag(call, "degraded");

    if (!walk_nodes(call, named ? "degraded_links" : NULL, visit))
        return;

    json_t *modes = json_array();
    for (int speed = SPEED_XDR; speed >= SPEED_NONE; speed--) {
        for (int lanes = LANES_MAX; lanes >= 0; lanes--) {
            struct link_count count = tally->modes[speed][lanes];
            double gbps = link_mode_mbps((struct link_mode){speed, lanes}) / 1000.0;

            if (count.links)
                json_array_append_new(modes,
                                      json_pack("{ss si sf si si}", "speed", lane_speed_name(speed),
                                                "lanes", lanes, "data_gbps", gbps, "links",
                                                count.links, "degraded", count.degraded));
        }
    }
    call_done(call, json_pack("{si si so}", "links", tally->all.links, "degraded",
                              tally->all.degraded, "modes", modes));
}

static void show_degraded(const struct cli *cli, const json_t *links)
{
    if (!json_array_size(links)) {
        print(cli, "Every link runs as fast as both its ends allow.\n");
        return;
    }
    struct grid *grid = grid_new("FROM,TO,RUNS AT,BOTH SUPPORT");
    FOR_EACH_ITEM (link, links) {
        grid_add(grid, PLAIN, "%s", port_phrase(json_object_get(link, "from")).text);
        grid_add(grid, PLAIN, "%s", port_phrase(json_object_get(link, "to")).text);
        grid_add(grid, WARN, "%s", text_of(link, "active"));
        grid_add_member(grid, link, "supported");
    }
    grid_print(cli, grid);
}

static void show(const struct cli *cli, const json_t *result)
{
    if (json_object_get(result, "degraded_links")) {
        show_degraded(cli, json_object_get(result, "degraded_links"));
        return;
    }
    struct grid *grid = grid_new("MODE,DATA GBIT/S,LINKS,DEGRADED");
    FOR_EACH_ITEM (mode, json_object_get(result, "modes")) {
        grid_add(grid, PLAIN, "%lldx %s", number_of(mode, "lanes"), text_of(mode, "speed"));
        grid_add(grid, PLAIN, "%.4g", json_number_value(json_object_get(mode, "data_gbps")));
        grid_add_member(grid, mode, "links");
        grid_add(grid, number_of(mode, "degraded") ? WARN : PLAIN, "%lld",
                 number_of(mode, "degraded"));
    }
    grid_print(cli, grid);
    print(cli, "\n%s, %lld degraded%s\n", count_of(result, "links", "link", "links").text,
          number_of(result, "degraded"),
          number_of(result, "degraded") ? "; --degraded names them" : "");
}

const struct command links_command = {
    .name = "links",
    .topic = TOPIC_FAULTS,
    .usage = "[--degraded]",
    .summary = "count the links by speed and width",
    .help = "A link is degraded if it runs below what both its ends support, which usually means\n"
            "a bad cable. --degraded names those links.\n\n"
            "  smctl links --degraded\n",
    .show = show,
    .run = run,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct link_tally),
    .reads_replica = true,
    .changes_nothing = true,
};
