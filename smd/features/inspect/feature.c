/* Shows an operator the fabric as this node's replica has it, explains it, and checks it. */
#include "smd/control/command.h"
#include "smd/control/metrics.h"
#include "smd/program/sweep.h"
#include "smd/topology/link_tally.h"

extern const struct command explain_command, links_command, verify_command, verify_replica_command,
    verify_switches_command, verify_pkeys_command, nodes_command, ports_command, topology_command;
static const struct command reroute_command;

static void sweep_and_wait(struct call *call)
{
    struct sweep *sweep = call->sm->sweep;
    struct sweep_status *before = call->state, status = sweep_status(sweep);

    if (call->round == 0) {
        *before = status;
        sweep_request(sweep, call->command == &reroute_command);
    } else if (status.busy || status.sweeps == before->sweeps) {
        call_progress(call, "%s", status.phase);
    } else {
        json_t *result = json_object();

        put(result, "duration_ms", json_duration(call->now - call->began));
        put_number(result, "smps_sent", status.smps_sent - before->smps_sent);
        put_number(result, "smps_lost", status.smps_lost - before->smps_lost);
        call_done(call, result);
    }
}

static void show_sweep(const struct cli *cli, const json_t *result)
{
    print(cli, "Done in %s: %lld SMPs sent, %lld lost.\n", duration_of(result, "duration_ms").text,
          number_of(result, "smps_sent"), number_of(result, "smps_lost"));
}

static const struct command sweep_command = {
    .name = "sweep",
    .topic = TOPIC_CHANGES,
    .summary = "discover the whole fabric now, and mend what differs",
    .help = "Routes that still work stay as they are. It returns when the fabric is settled.\n\n"
            "  smctl sweep\n",
    .show = show_sweep,
    .run = sweep_and_wait,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct sweep_status),
};

static const struct command reroute_command = {
    .name = "reroute",
    .topic = TOPIC_CHANGES,
    .summary = "balance all routes afresh",
    .help = "Repairs move as few routes as they can, so after many changes the balance drifts.\n"
            "This may move any route, and packets in flight may arrive out of order.\n\n"
            "  smctl reroute\n",
    .show = show_sweep,
    .run = sweep_and_wait,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct sweep_status),
};

struct population {
    size_t nodes[NODE_ROUTER + 1];
    size_t ports[PORT_ACTIVE + 1][SPEED_XDR + 1];
    struct link_tally links;
};

static void count_node(struct population *population, const struct node *node)
{
    if (node->type <= NODE_ROUTER)
        population->nodes[node->type]++;
    for (unsigned number = 1; number <= node->port_count; number++) {
        const struct port *port = &node->ports[number];
        enum port_state state = port_known_state(port);

        population->ports[state][state == PORT_DOWN ? SPEED_NONE : port_link_mode(port).speed]++;
        if (is_first_end(port))
            link_tally_add(&population->links, port);
    }
}

/* Every state has a series even when no port is in it, so that sums by state have no gaps. */
static void write_ports(struct metrics *page, const struct population *population)
{
    metric_declare(page, "gauge", "ports", "Physical ports, by state and speed.");
    for (enum port_state state = PORT_DOWN; state <= PORT_ACTIVE; state++)
        for (enum lane_speed speed = SPEED_NONE; speed <= SPEED_XDR; speed++)
            if (speed == SPEED_NONE || population->ports[state][speed])
                metric_sample(page, "ports",
                              LABELS("state", port_state_name(state), "speed",
                                     speed == SPEED_NONE ? "none" : lane_speed_name(speed)),
                              (double)population->ports[state][speed]);
}

static void write_links(struct metrics *page, const struct link_tally *tally)
{
    metric_declare(page, "gauge", "links", "Links, by speed and width.");
    for (enum lane_speed speed = SPEED_NONE; speed <= SPEED_XDR; speed++) {
        for (unsigned lanes = 0; lanes <= LANES_MAX; lanes++) {
            char width[8];

            snprintf(width, sizeof(width), "%ux", lanes);
            if (tally->modes[speed][lanes].links)
                metric_sample(page, "links",
                              LABELS("speed", lane_speed_name(speed), "width", width),
                              (double)tally->modes[speed][lanes].links);
        }
    }
    metric_gauge(page, "links_degraded", "Links below what both their ends support.",
                 (double)tally->all.degraded);
}

static void write_metrics(struct metrics *page)
{
    struct population population = {0};
    size_t count;
    struct node *const *nodes = topology_nodes(page->fabric->topology, &count);

    for (size_t i = 0; i < count; i++)
        count_node(&population, nodes[i]);
    metric_declare(page, "gauge", "nodes", "Nodes of the fabric, by type.");
    for (enum node_type type = NODE_ADAPTER; type <= NODE_ROUTER; type++)
        metric_sample(page, "nodes", LABELS("type", node_type_name(type)),
                      (double)population.nodes[type]);
    write_ports(page, &population);
    write_links(page, &population.links);
}

static const struct control_feature control = {
    .commands =
        LIST_OF(command, &explain_command, &links_command, &verify_command, &verify_replica_command,
                &verify_switches_command, &verify_pkeys_command, &nodes_command, &ports_command,
                &topology_command, &sweep_command, &reroute_command),
    .metrics = write_metrics,
};

const struct feature inspect_feature = {
    .control = &control,
};
