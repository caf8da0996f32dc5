/* `smctl links`: how many links run in each mode, and which run below their best. */
#include "smd/control/walk.h"
#include "smd/features/inspect/link_tally.h"

struct links {
    struct walk walk;
    struct link_tally tally;
};

static void visit(struct call *call, const struct node *node, json_t *rows)
{
    struct links *links = call->state;

    for (unsigned number = 1; number <= node->port_count; number++) {
        const struct port *port = &node->ports[number];
        struct link_mode active, best;

        if (!is_first_end(port))
            continue;
        link_tally_add(&links->tally, port);
        if (!call_flag(call, "degraded") || !link_is_degraded(port, &active, &best))
            continue;

        json_t *row = json_object();
        put(row, "from", json_port(call->fabric, port));
        put(row, "to", json_port(call->fabric, port->peer));
        put(row, "active", json_link_mode(active));
        put(row, "supported", json_link_mode(best));
        json_array_append_new(rows, row);
    }
}

static json_t *describe_mode(struct link_mode mode, struct link_count tally)
{
    json_t *row = json_object();

    put_text(row, "speed", lane_speed_name(mode.speed));
    put_number(row, "lanes", mode.lanes);
    put(row, "data_gbps", json_real(link_mode_mbps(mode) / 1000.0));
    put_number(row, "links", tally.links);
    put_number(row, "degraded", tally.degraded);
    return row;
}

static void run(struct call *call)
{
    struct links *links = call->state;
    bool named = call_flag(call, "degraded");

    if (!walk_nodes(call, &links->walk, named ? "degraded_links" : NULL, visit))
        return;

    json_t *result = json_object(), *modes = json_array();
    for (int speed = SPEED_XDR; speed >= SPEED_NONE; speed--) {
        for (int lanes = LANES_MAX; lanes >= 0; lanes--) {
            struct link_count tally = links->tally.modes[speed][lanes];

            if (tally.links)
                json_array_append_new(modes,
                                      describe_mode((struct link_mode){speed, lanes}, tally));
        }
    }
    put_number(result, "links", links->tally.all.links);
    put_number(result, "degraded", links->tally.all.degraded);
    put(result, "modes", modes);
    call_done(call, result);
}

const struct command links_command = {
    .name = "links",
    .run = run,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct links),
    .reads_replica = true,
};
