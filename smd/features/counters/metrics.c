#include "smd/features/counters/metrics.h"

#include "smd/control/render.h"
#include "smd/features/counters/duty.h"
#include "smd/features/counters/report.h"

static const struct {
    const char *of_switch, *of_port, *help;
} sums[SUM_COUNT] = {
    [SUM_ERRORS] = {"switch_errors_total", "port_errors_total", "Errors of the links."},
    [SUM_WAITS] = {"switch_transmit_waits_total", "port_transmit_waits_total",
                   "Ticks in which there was data that could not be sent."},
    [SUM_DISCARDS] = {"switch_transmit_discards_total", "port_transmit_discards_total",
                      "Packets that were dropped instead of sent."},
    [SUM_TRANSMIT_BYTES] = {"switch_transmit_bytes_total", "port_transmit_bytes_total",
                            "Data sent."},
    [SUM_RECEIVE_BYTES] = {"switch_receive_bytes_total", "port_receive_bytes_total",
                           "Data received."},
};

static void port_sample(struct metrics *page, const char *name, const struct port *port,
                        double value)
{
    const struct policy *policy = page->fabric->policy;
    const struct port *peer = port->peer;

    metric_sample(page, name,
                  LABELS("name", node_name(policy, port->node).text, "guid",
                         phrase_of(GUID_FORMAT, port->node->guid).text, "port",
                         phrase_of("%u", port->number).text, "peer",
                         peer ? node_name(policy, peer->node).text : "", "peer_port",
                         peer ? phrase_of("%u", peer->number).text : ""),
                  value);
}

static void write_verdicts(struct metrics *page, const struct sorted *verdicts, bool erring)
{
    const char *name = erring ? "link_erring" : "link_congested";

    for (size_t i = 0; page->status->master == page->status->self && i < verdicts->count; i++) {
        const struct verdict *verdict = verdicts->items[i];
        const struct port *port = verdict_port(page->fabric, verdict);

        if (port && (erring ? verdict->erring : verdict->congested))
            port_sample(page, name, port, 1);
    }
}

static void write_switches(struct metrics *page, const struct passes *passes)
{
    size_t count, known = 0;
    struct node *const *nodes = topology_nodes(page->fabric->topology, &count);
    struct {
        struct name name;
        char guid[sizeof("0x") + 16];
        const double *sums;
    } *switches = xcalloc(count + 1, sizeof(*switches));

    for (size_t i = 0; i < count; i++) {
        switches[known].sums = nodes[i]->type == NODE_SWITCH ? passes_sums(passes, nodes[i]) : NULL;
        if (switches[known].sums) {
            switches[known].name = node_name(page->fabric->policy, nodes[i]);
            snprintf(switches[known++].guid, sizeof(switches->guid), GUID_FORMAT, nodes[i]->guid);
        }
    }
    for (enum sum sum = 0; sum < SUM_COUNT; sum++) {
        metric_declare(page, "counter", sums[sum].of_switch, sums[sum].help);
        for (size_t i = 0; i < known; i++)
            metric_sample(page, sums[sum].of_switch,
                          LABELS("name", switches[i].name.text, "guid", switches[i].guid),
                          switches[i].sums[sum]);
    }
    free(switches);
}

static void write_port(struct metrics *page, const struct passes *passes, const struct port *port,
                       enum sum sum)
{
    const struct trend *trend = passes_trend(passes, port);

    if (trend && trend->last.known && !trend->unread)
        port_sample(page, sums[sum].of_port, port, trend->sums[sum]);
}

static void write_troubled(struct metrics *page, const struct passes *passes)
{
    const struct ranking *worst = &passes->worst;

    for (enum sum sum = 0; sum < SUM_COUNT; sum++) {
        metric_declare(page, "counter", sums[sum].of_port, sums[sum].help);
        for (size_t i = 0; i < worst->count; i++) {
            const struct port *port =
                linked_port(page->fabric, worst->list[i].guid, worst->list[i].number);

            if (port)
                write_port(page, passes, port, sum);
        }
    }
}

void counters_metrics(struct metrics *page)
{
    const struct sm *sm = manager_sm(page->manager);
    const struct sorted *verdicts = verdicts_in_force(page->fabric, sm);

    if (!sm)
        return;

    const struct counters *counters = counters_of(sm);
    metric_gauge(page, "counters_reader", "Whether this node has the duty to read the counters.",
                 counters->on_duty);
    metric_gauge(page, "counters_overdue", "Whether several passes have gone by without a report.",
                 duty_is_overdue(sm, sm->now));
    metric_gauge(page, "counters_unread_ports", "Linked ports that the last pass could not read.",
                 counters->tally.unread);
    metric_gauge(page, "counters_saturated_ports", "Ports with a counter at its maximum.",
                 counters->tally.saturated);
    metric_declare(page, "gauge", "link_erring", "On the master: ports that keep counting errors.");
    write_verdicts(page, verdicts, true);
    metric_declare(page, "gauge", "link_congested", "On the master: ports that wait to send.");
    write_verdicts(page, verdicts, false);
    write_switches(page, &counters->passes);
    write_troubled(page, &counters->passes);
}

bool counters_write_ports(FILE *out, const struct manager *manager, struct ports_page *progress)
{
    struct metrics page = {.out = out, .manager = manager, .fabric = manager_fabric(manager)};
    const struct sm *sm = manager_sm(manager);
    struct slice slice = {0};

    while (progress->sum < SUM_COUNT && slice_has_time(&slice)) {
        const struct node *node =
            sm ? topology_node_from(page.fabric->topology, progress->guid) : NULL;

        if (!progress->declared)
            metric_declare(&page, "counter", sums[progress->sum].of_port, sums[progress->sum].help);
        progress->declared = true;
        if (node) {
            FOR_EACH_LINKED_PORT (port, node)
                write_port(&page, &counters_of(sm)->passes, port, progress->sum);
        }
        if (node && node->guid < UINT64_MAX)
            progress->guid = node->guid + 1;
        else
            *progress = (struct ports_page){.sum = progress->sum + 1};
    }
    return progress->sum == SUM_COUNT;
}
