#include "smd/route/import.h"

#include "smd/route/column.h"

/* Returns 0 for a port that has left the fabric, since its LID may be another's by now. */
static unsigned current_lid(const struct route_dump_entry *entry,
                            const struct route_destination *ports, size_t count)
{
    if (!entry->port_guid)
        return entry->lid;

    const struct route_destination *port =
        bsearch(&entry->port_guid, ports, count, sizeof *ports, compare_uint64);
    return port ? port->lid + (entry->lid & ((1U << (port->lmc & 7)) - 1)) : 0;
}

struct route_tables import_tables(const struct net *net, const struct route_dump *dump)
{
    size_t count = net->graph->destination_count;
    struct route_destination *ports = xmemdup(net->graph->destinations, count * sizeof *ports);
    struct route_tables tables = net_new_tables(net);

    qsort(ports, count, sizeof *ports, compare_uint64);
    for (size_t i = 0; i < dump->count; i++) {
        const struct route_dump_entry *entry = &dump->entries[i];
        uint32_t node = net_find(net, entry->switch_guid);
        unsigned lid = current_lid(entry, ports, count);

        if (node != NO_NODE && lid > 0 && lid < net->lid_count)
            net_row(net, &tables, node)[lid] = entry->port;
    }
    free(ports);
    return tables;
}

static bool hosts_reach(const struct column *column, const struct target *target,
                        struct error *error)
{
    const struct net *net = column->net;

    for (uint32_t node = 0; node < net->node_count; node++) {
        const struct net_node *source = &net->nodes[node];
        if (source->hosts && column->hops[node] == FAR &&
            source->part == net->nodes[target->node].part)
            return fail_with(error, "lfts_file has no route to LID %u from switch 0x%016" PRIx64,
                             target->lid, source->guid);
    }
    return true;
}

static bool has_entries(const struct column *column)
{
    for (uint32_t node = 0; node < column->net->node_count; node++)
        if (column->port[node] != ROUTE_NO_PORT)
            return true;
    return false;
}

/* A host that the file lacks may be newer than it. dump_fts also leaves out a last LID of 64n. */
bool import_joins_hosts(const struct net *net, const struct route_tables *tables,
                        struct error *error)
{
    struct column column = column_new(net);
    bool joined = true, any = net->host_count == 0;

    for (uint32_t lid = 0; joined && lid < MIN(net->lid_count, net->least_capacity); lid++) {
        const struct target *target = &net->target_of_lid[lid];
        if (!target->host)
            continue;
        column_read(&column, tables, lid);
        if (!has_entries(&column))
            continue;
        any = true;
        column_trace(&column, target, NULL);
        joined = hosts_reach(&column, target, error);
    }
    return joined && (any || fail_with(error, "lfts_file has no route to any host of this fabric"));
}
