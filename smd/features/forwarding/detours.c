#include "smd/features/forwarding/detours.h"

#include "smd/program/refusals.h"
#include "smd/topology/links.h"

struct detour {
    bool bypassed;
    bool keeps_links;    /* for its own hosts; routing then lets nothing else through */
    struct device *part; /* leads to the switch that stands for all those connected to this one */
};

const struct discovery_hooks forwarding_discovery = {.port_size = sizeof(bool),
                                                     .device_size = sizeof(struct detour)};

static struct detour *detour_of(const struct device *device)
{
    return device_part(device, FEATURE_FORWARDING);
}

/* Whether routes keep off the port's link, if its switch is bypassed. */
static bool *shunned(const struct port *port)
{
    return port_part(port, FEATURE_FORWARDING);
}

static bool has_hosts(const struct device *device)
{
    FOR_EACH_PORT (port, device)
        if (port->peer && node_is_host(port->peer->node))
            return true;
    return false;
}

/* NULL unless the port has a working link to a switch. */
static struct device *neighbour(const struct port *port)
{
    return port->peer && is_switch(port->peer) && link_is_sound(port) ? device_of(port->peer)
                                                                      : NULL;
}

static bool is_barred(const struct device *device)
{
    FOR_EACH_DISCOVERY_HOOK (hooks, device->view, bars_transit)
        if (hooks->bars_transit(device))
            return true;
    return false;
}

/*
 * Nothing crosses the leaf of a tree, and it needs all its uplinks. A switch with hosts that cannot
 * change its multicast table stays too: the trees that it holds are the only ones that reach them.
 */
static bool is_to_be_bypassed(const struct device *device)
{
    if (!(device->end->refused & REFUSED_ROUTES))
        return false;
    if (!has_hosts(device))
        return true;
    if (device->end->refused & REFUSED_MFT)
        return false;
    FOR_EACH_PORT (port, device)
        if (neighbour(port) && has_hosts(neighbour(port)))
            return true;
    return false;
}

static struct device *part_of(struct device *device)
{
    while (detour_of(device)->part != device)
        device = detour_of(device)->part = detour_of(detour_of(device)->part)->part;
    return device;
}

static void join_neighbours(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        struct device *other = neighbour(port);

        if (other && !detour_of(other)->bypassed)
            detour_of(part_of(other))->part = part_of(device);
    }
}

/* The switch keeps one neighbour in each part, so that only what has no other way crosses it. */
static void shun_links(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        struct device *other = neighbour(port), *kept = NULL;

        for (struct port *each = device->end; other && !kept && each <= port; each++) {
            struct device *earlier = neighbour(each);

            if (earlier && !detour_of(earlier)->bypassed && part_of(earlier) == part_of(other))
                kept = earlier;
        }
        *shunned(port) = detour_of(device)->keeps_links ? other && !kept : kept != other;
    }
}

void detours_plan(struct view *view)
{
    struct device **all = view->all.items;
    bool any = false;

    for (size_t i = 0; i < view->all.count; i++) {
        bool barred = is_barred(all[i]);

        detour_of(all[i])->part = all[i];
        detour_of(all[i])->bypassed = barred || is_to_be_bypassed(all[i]);
        detour_of(all[i])->keeps_links = barred && has_hosts(all[i]);
        any |= detour_of(all[i])->bypassed;
    }
    for (size_t i = 0; any && i < view->all.count; i++)
        if (is_switch(all[i]->end) && !detour_of(all[i])->bypassed)
            join_neighbours(all[i]);
    for (size_t i = 0; any && i < view->all.count; i++)
        if (detour_of(all[i])->bypassed)
            shun_links(all[i]);
}

bool serves_only_its_own(const struct device *device)
{
    return detour_of(device)->keeps_links;
}

/* As a rule it does not look at the far end, which would have to come from memory. */
bool end_is_usable(const struct port *port)
{
    if (!port->peer || (detour_of(device_of(port))->bypassed && *shunned(port)))
        return false;
    return (port_state(port) == PORT_ACTIVE && link_use(port) == LINK_USE_FREELY) ||
           link_is_sound(port);
}
