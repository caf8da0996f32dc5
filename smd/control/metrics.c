#include "smd/control/metrics.h"

#include "replica/history.h"
#include "smd/control/health.h"
#include "smd/control/json.h"
#include "smd/core/policy.h"
#include "smd/features/inspect/link_tally.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/services/services.h"
#include "smd/program/sweep.h"
#include "smd/sa/sa.h"

static void declare(FILE *out, const char *type, const char *name, const char *help)
{
    fprintf(out, "# HELP smd_%s %s\n# TYPE smd_%s %s\n", name, help, name, type);
}

static void gauge(FILE *out, const char *name, const char *help, double value)
{
    declare(out, "gauge", name, help);
    fprintf(out, "smd_%s %.15g\n", name, value);
}

static void counter(FILE *out, const char *name, const char *help, uint64_t value)
{
    declare(out, "counter", name, help);
    fprintf(out, "smd_%s %" PRIu64 "\n", name, value);
}

/* Labels are our own words or the configuration's node names, none of which needs escaping. */
static void sample(FILE *out, const char *name, const char *label, const char *text, double value)
{
    fprintf(out, "smd_%s{%s=\"%s\"} %.15g\n", name, label, text, value);
}

static double seconds(usec_t duration)
{
    return (double)duration / SECOND;
}

static void write_role(FILE *out, const struct manager_status *status)
{
    struct error why;

    declare(out, "gauge", "info", "The node's name and version.");
    fprintf(out, "smd_info{node=\"%s\",version=\"" SMD_VERSION "\"} 1\n", status->self->name);
    declare(out, "gauge", "role", "1 for the role that this node has.");
    for (enum sm_state state = SM_INACTIVE; state <= SM_MASTER; state++)
        sample(out, "role", "role", sm_state_name(state), status->self->state == state);
    gauge(out, "has_master", "Whether this node knows of a master in the cluster.",
          status->master != NULL);
    gauge(out, "epoch", "The counter in the master's epoch, which rises with each tenure.",
          (double)epoch_number(status->epoch));
    gauge(out, "in_sync", "Whether this node is master, or a standby in sync.",
          status->self->in_sync);
    gauge(out, "lag_deltas", "Changes that the master has and this node lacks.",
          (double)status->self->lag);
    gauge(out, "drained", "Whether an operator has drained this node.", status->self->drained);
    gauge(out, "failover_safe", "Whether the master could die now with nothing lost.",
          failover_is_safe(status, &why));
    gauge(out, "subnet_up", "Whether the master has brought the subnet up.",
          status->master && status->subnet_up);
    gauge(out, "in_doubt", "Whether the master is verifying a fabric that it may not know.",
          status->in_doubt);
    gauge(out, "other_sms", "Subnet managers outside the cluster.", (double)status->foreign_count);
    declare(out, "gauge", "peer_reachable", "Whether a member is heard on the management network.");
    for (size_t i = 0; i < status->node_count; i++)
        if (!status->nodes[i].self)
            sample(out, "peer_reachable", "peer", status->nodes[i].name,
                   status->nodes[i].reachable);
}

static void write_takeovers(FILE *out, const struct manager_status *status)
{
    counter(out, "takeovers_total", "Times that this node became master.", status->takeovers);
    if (status->takeovers && status->hosts_moved_at != NEVER)
        gauge(out, "last_takeover_duration_seconds",
              "From the predecessor's last sign of life until every host pointed at this node.",
              seconds(status->hosts_moved_at - status->master_lost_at));
}

static void write_alarms(FILE *out, const struct alarms *alarms)
{
    gauge(out, "alarms", "Alarms raised on this node.", (double)alarms->count);
    declare(out, "gauge", "alarm", "Alarms raised on this node, by kind.");
    for (size_t i = 0; i < alarms->group_count; i++)
        if (alarms->groups[i].count)
            sample(out, "alarm", "kind", alarms->groups[i].kind->name,
                   (double)alarms->groups[i].count);
}

static void write_sweeps(FILE *out, const struct sweep *sweep)
{
    struct sweep_status status = sweep_status(sweep);

    counter(out, "sweeps_total", "Sweeps that this node finished.", status.sweeps);
    counter(out, "smps_sent_total", "SMPs that sweeps sent.", status.smps_sent);
    counter(out, "smps_lost_total", "SMPs that got no answer.", status.smps_lost);
    counter(out, "routings_total", "Times that this node computed routes.",
            status.forwarding.routings);
    counter(out, "table_writes_total", "Blocks of forwarding tables written.",
            status.forwarding.lft_blocks_written + status.forwarding.mft_blocks_written);
    counter(out, "table_mismatches_total", "Blocks that an audit found altered.",
            status.forwarding.audit_mismatches);
}

static void write_sa(FILE *out, const struct sa_statistics *sa)
{
    static const char *const bounds[SA_LATENCY_BUCKETS] = {"0.001", "0.01", "0.1", "1", "+Inf"};
    uint64_t count = 0;

    counter(out, "sa_requests_total", "SA requests received.", sa->requests);
    counter(out, "sa_refused_total", "SA requests answered with an error.", sa->refused);
    counter(out, "sa_dropped_total", "SA requests left unanswered.", sa->dropped);
    declare(out, "histogram", "sa_latency_seconds", "From an SA request to its reply.");
    for (size_t i = 0; i < SA_LATENCY_BUCKETS; i++) {
        count += sa->latency_buckets[i];
        sample(out, "sa_latency_seconds_bucket", "le", bounds[i], (double)count);
    }
    fprintf(out, "smd_sa_latency_seconds_sum %.6f\nsmd_sa_latency_seconds_count %" PRIu64 "\n",
            seconds(sa->latency_total), count);
}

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
        struct speed_source source = port_speed_source(port);
        enum port_state state = port_known_state(port);

        population
            ->ports[state][state == PORT_DOWN ? SPEED_NONE : link_mode_active(&source).speed]++;
        if (is_first_end(port))
            link_tally_add(&population->links, port);
    }
}

/* Every state has a series even when no port is in it, so that sums by state have no gaps. */
static void write_ports(FILE *out, const struct population *population)
{
    declare(out, "gauge", "ports", "Physical ports, by state and speed.");
    for (enum port_state state = PORT_DOWN; state <= PORT_ACTIVE; state++)
        for (enum lane_speed speed = SPEED_NONE; speed <= SPEED_XDR; speed++)
            if (speed == SPEED_NONE || population->ports[state][speed])
                fprintf(out, "smd_ports{state=\"%s\",speed=\"%s\"} %zu\n", port_state_name(state),
                        speed == SPEED_NONE ? "none" : lane_speed_name(speed),
                        population->ports[state][speed]);
}

static void write_topology(FILE *out, const struct topology *topology)
{
    struct population population = {0};
    size_t count;
    struct node *const *nodes = topology_nodes(topology, &count);

    for (size_t i = 0; i < count; i++)
        count_node(&population, nodes[i]);
    declare(out, "gauge", "nodes", "Nodes of the fabric, by type.");
    for (enum node_type type = NODE_ADAPTER; type <= NODE_ROUTER; type++)
        sample(out, "nodes", "type", node_type_name(type), (double)population.nodes[type]);
    write_ports(out, &population);
    declare(out, "gauge", "links", "Links, by speed and width.");
    for (enum lane_speed speed = SPEED_NONE; speed <= SPEED_XDR; speed++)
        for (unsigned lanes = 0; lanes <= LANES_MAX; lanes++)
            if (population.links.modes[speed][lanes].links)
                fprintf(out, "smd_links{speed=\"%s\",width=\"%ux\"} %zu\n", lane_speed_name(speed),
                        lanes, population.links.modes[speed][lanes].links);
    gauge(out, "links_degraded", "Links below what both their ends support.",
          (double)population.links.all.degraded);
}

static size_t mlid_capacity(const struct topology *topology)
{
    size_t count, capacity = LID_MULTICAST_MAX - LID_MULTICAST_MIN + 1;
    struct node *const *nodes = topology_nodes(topology, &count);

    for (size_t i = 0; i < count; i++) {
        size_t own = ib_get(nodes[i]->switch_info, SI_MULTICAST_CAP);

        if (nodes[i]->type == NODE_SWITCH && own)
            capacity = MIN(capacity, own);
    }
    return capacity;
}

static void write_promises(FILE *out, const struct fabric *fabric)
{
    size_t mlids = 0;

    for (unsigned mlid = LID_MULTICAST_MIN; mlid <= groups_top_mlid(fabric); mlid++)
        mlids += groups_on_mlid(fabric, (uint16_t)mlid) != NULL;
    gauge(out, "multicast_groups", "Multicast groups.", (double)groups_all(fabric)->count);
    gauge(out, "multicast_members", "Memberships of multicast groups.",
          (double)groups_member_count(fabric));
    gauge(out, "mlids_used", "Multicast LIDs in use.", (double)mlids);
    gauge(out, "mlids_capacity", "Multicast LIDs that the smallest switch can hold.",
          (double)mlid_capacity(fabric->topology));
    gauge(out, "services", "Registered services.", (double)services_all(fabric)->count);
    gauge(out, "policy_generation", "The generation of the policy in force.",
          (double)fabric_policy_generation(fabric));
    gauge(out, "policy_drift", "Whether this node's files differ from the policy in force.",
          fabric_policy_drift(fabric) != 0);
}

static void write_process(FILE *out, const struct process_figures *process)
{
    gauge(out, "longest_turn_seconds", "The most processor time that one turn has taken.",
          seconds(process->longest_turn));
    counter(out, "long_turns_total", "Turns that took over 50 ms of processor time.",
            process->long_turns);
    counter(out, "log_lines_dropped_total", "Lines that the log could not take.",
            process->log_lines_dropped);
}

void metrics_write(FILE *out, const struct manager *manager, const struct process_figures *process,
                   usec_t now)
{
    const struct fabric *fabric = manager_fabric(manager);
    struct manager_status status;

    manager_status(manager, now, &status);
    write_role(out, &status);
    write_takeovers(out, &status);
    write_alarms(out, &fabric->alarms);
    write_process(out, process);
    if (manager_sweep(manager))
        write_sweeps(out, manager_sweep(manager));
    if (manager_sa(manager))
        write_sa(out, sa_statistics(manager_sa(manager)));
    write_topology(out, fabric->topology);
    write_promises(out, fabric);
}
