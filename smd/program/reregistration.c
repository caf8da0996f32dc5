#include "smd/program/reregistration.h"

/* A running port that we did not bring up may hold joins that we do not know of. */
static bool may_hold_unknown_joins(const struct device *device)
{
    const struct port *end = device->end;

    return port_state(end) == PORT_ACTIVE &&
           (!end->in_service || sweep_of(device)->tenure.doubting) &&
           device_work(device)->doubts != sweep_of(device)->tenure.doubts + 1;
}

/* IPoIB that is down learns a new prefix from nothing else, and would keep the old one. */
bool gets_new_prefix(const struct port *end)
{
    return ib_get(end->info, PI_GID_PREFIX) != policy_of(device_of(end))->subnet_prefix;
}

void reregistration_plan(struct device *device)
{
    struct port *end = device->end;

    if (!end->known || !(port_capabilities(end) & CAP_CLIENT_REREGISTER))
        return;
    if (may_hold_unknown_joins(device)) {
        device_work(device)->doubts = sweep_of(device)->tenure.doubts + 1;
        end->owes_reregistration = device->dirty = true;
    }
    if (device_work(device)->unsettled && port_state(end) == PORT_ACTIVE && gets_new_prefix(end))
        end->owes_reregistration = device->dirty = true;
    FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device), needs_reregistration)
        if (hooks->needs_reregistration(device))
            end->owes_reregistration = device->dirty = true;
}

/* Only this master knows what the port has renewed, so a successor would have to ask again. */
bool reregistration_is_unfinished(const struct device *device)
{
    FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device), is_renewing)
        if (hooks->is_renewing(device->view->sm, device->end->guid))
            return true;
    return device->end->owes_reregistration;
}

void reregistration_is_done(struct sweep *sweep, uint64_t port_guid)
{
    const struct port *published = topology_port(sweep->fabric->topology, port_guid);
    const struct port *port = topology_port(sweep->view->topology, port_guid);

    if (!port || !published || !published->owes_reregistration || port->owes_reregistration)
        return;
    device_of(port)->dirty = true;
    device_want(device_of(port), 0);
}
