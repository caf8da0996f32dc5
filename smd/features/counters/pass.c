#include "smd/features/counters/pass.h"

#define AGENT_PATIENCE (10 * SECOND)
#define WORST_MAX 256
#define NODE_DONE (UINT8_MAX + 1) /* in place of a port's number */

struct node_trends {
    uint64_t guid;
    uint8_t port_count;
    bool was_read;
    double sums[SUM_COUNT]; /* of all its ports */
    struct trend ports[];   /* [0] is port 1's */
};

static struct trend *find_trend(const struct passes *passes, const struct port *port)
{
    struct node_trends *trends = guid_table_find(&passes->nodes, port->node->guid);

    return trends && port->number > 0 && port->number <= trends->port_count
               ? &trends->ports[port->number - 1]
               : NULL;
}

const struct trend *passes_trend(const struct passes *passes, const struct port *port)
{
    const struct trend *trend = find_trend(passes, port);

    return trend && trend->link ? trend : NULL;
}

const double *passes_sums(const struct passes *passes, const struct node *node)
{
    const struct node_trends *trends = guid_table_find(&passes->nodes, node->guid);

    return trends && trends->was_read ? trends->sums : NULL;
}

static void forget_node(struct passes *passes, struct node_trends *trends)
{
    guid_table_remove(&passes->nodes, trends->guid, trends);
    for (size_t i = 0; i < trends->port_count; i++)
        trend_clear(&trends->ports[i]);
    free(trends);
}

/* Drops the trends of nodes that have left or changed; with no topology, of all. */
static void forget_nodes(struct passes *passes, const struct topology *topology)
{
    struct node_trends **gone = xcalloc(passes->nodes.count + 1, sizeof(struct node_trends *));
    size_t count = 0;

    for (size_t i = 0; i < passes->nodes.capacity; i++) {
        struct node_trends *trends = passes->nodes.slots[i].item;
        const struct node *node = trends && topology ? topology_node(topology, trends->guid) : NULL;

        if (trends && (!node || node->port_count != trends->port_count))
            gone[count++] = trends;
    }
    while (count > 0)
        forget_node(passes, gone[--count]);
    free(gone);
}

static void meet_node(struct passes *passes, const struct node *node, const struct sorted *verdicts)
{
    struct node_trends *trends = guid_table_find(&passes->nodes, node->guid);

    if (!trends) {
        trends = xcalloc(1, sizeof(*trends) + node->port_count * sizeof(struct trend));
        trends->guid = node->guid;
        trends->port_count = node->port_count;
        guid_table_add(&passes->nodes, node->guid, trends);
        for (unsigned number = 1; number <= node->port_count; number++)
            trend_resume(&trends->ports[number - 1],
                         verdict_find(verdicts, node->guid, (uint8_t)number));
    }
    for (unsigned number = 1; number <= MIN(node->port_count, trends->port_count); number++)
        if (!node->ports[number].peer)
            trend_pass_over(&trends->ports[number - 1]);
}

const struct port *linked_port(const struct fabric *fabric, uint64_t guid, uint8_t number)
{
    const struct port *port = topology_port_at(fabric->topology, guid, number);

    return port && port->peer ? port : NULL;
}

static void take(void *context, const struct sample *sample)
{
    struct passes *passes = context;
    const struct port *port =
        linked_port(passes->collector.sm->fabric, sample->guid, sample->number);
    struct trend *trend = port ? find_trend(passes, port) : NULL;

    if (!trend)
        return;

    struct node_trends *trends = guid_table_find(&passes->nodes, sample->guid);
    struct trend before = *trend;

    trend_add(trend, port, sample);
    trends->was_read |= !sample->unread;
    for (enum sum sum = 0; sum < SUM_COUNT; sum++)
        trends->sums[sum] += trend->sums[sum] - before.sums[sum];

    enum condition condition = trend_condition(trend);
    if (condition <= CONDITION_CONGESTED)
        ranking_offer(&passes->worst_so_far, ranked_of(port, trend, condition), WORST_MAX);
}

/* A switch has one agent, and an adapter one for each port. False after the last. */
static bool visit_next_agent(struct passes *passes, struct sm *sm, usec_t now,
                             const struct sorted *verdicts)
{
    bool moves_on = passes->number == NODE_DONE;
    const struct node *node =
        moves_on && passes->guid == UINT64_MAX
            ? NULL
            : topology_node_from(sm->fabric->topology, passes->guid + moves_on);
    const struct port *ports[UINT8_MAX];
    size_t count = 0;

    if (!node)
        return false;
    if (node->guid != passes->guid || passes->number == 0) {
        passes->guid = node->guid;
        passes->number = 1;
        meet_node(passes, node, verdicts);
    }
    for (; passes->number <= node->port_count && (node->type == NODE_SWITCH || count == 0);
         passes->number++)
        if (node->ports[passes->number].peer)
            ports[count++] = &node->ports[passes->number];
    if (passes->number > node->port_count)
        passes->number = NODE_DONE;
    if (count)
        collector_visit(&passes->collector, sm, now, ports, count);
    return true;
}

void pass_begin(struct passes *passes)
{
    passes->running = true;
    passes->guid = passes->number = 0;
    passes->worst_so_far.count = 0;
    passes->collector.owner = passes->collector.context = passes;
    passes->collector.patience = AGENT_PATIENCE;
    passes->collector.take = take;
}

bool pass_step(struct passes *passes, struct sm *sm, usec_t now, const struct sorted *verdicts)
{
    struct slice slice = {0};

    do {
        if (passes->collector.busy == VISITS_MAX)
            return false;
        if (!slice_has_time(&slice))
            return true;
    } while (visit_next_agent(passes, sm, now, verdicts));
    if (passes->collector.busy == 0) {
        forget_nodes(passes, sm->fabric->topology);
        ranking_cut(&passes->worst_so_far, WORST_MAX);
        free(passes->worst.list);
        passes->worst = passes->worst_so_far;
        passes->worst_so_far = (struct ranking){0};
        passes->running = false;
        passes->finished++;
    }
    return false;
}

void pass_stop(struct passes *passes)
{
    collector_stop(&passes->collector);
    passes->running = false;
}

void passes_forget(struct passes *passes)
{
    pass_stop(passes);
    forget_nodes(passes, NULL);
    guid_table_clear(&passes->nodes);
    free(passes->worst.list);
    free(passes->worst_so_far.list);
    passes->worst = passes->worst_so_far = (struct ranking){0};
    passes->finished = 0;
}
