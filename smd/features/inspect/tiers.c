#include "smd/features/inspect/tiers.h"

#include "base/compare.h"
#include "smd/route/levels.h"

const struct device *neighbour_switch(const struct device_port *port)
{
    const struct device *peer = port->peer->device;

    return peer->is_switch && peer != port->device ? peer : NULL;
}

static int compare_places(const void *left, const void *right, void *context)
{
    const struct device *a = *(const struct device **)left, *b = *(const struct device **)right;
    const uint16_t *tier = context;
    int names = strverscmp(a->name, b->name);

    if (tier[a->index] != tier[b->index])
        return tier[a->index] < tier[b->index] ? -1 : 1;
    return names ? names : COMPARE(a->guid, b->guid);
}

struct tiers tiers_find(const struct subnet *subnet)
{
    size_t count = subnet->switch_count, size = sizeof(struct device *);
    struct route_graph graph = subnet_graph(subnet);
    struct tiers tiers = {
        .hosts = xcalloc(count, sizeof(*tiers.hosts)),
        .order = xmemdup(subnet->switches, count * size),
    };

    for (uint32_t i = 0; i < count; i++)
        FOR_EACH_LINK (port, subnet->switches[i])
            tiers.hosts[i] += port->peer->device->is_host;

    struct levels levels = levels_find(&graph, tiers.hosts);
    tiers.tier = levels.level;
    free(levels.rising);
    route_graph_free(&graph);
    qsort_r(tiers.order, count, size, compare_places, tiers.tier);
    return tiers;
}

void tiers_free(struct tiers *tiers)
{
    free(tiers->tier);
    free(tiers->hosts);
    free(tiers->order);
}
