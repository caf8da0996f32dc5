#include "smd/program/reregistration.h"

static bool can_reregister(const struct device *device)
{
    return port_capabilities(device->end) & CAP_CLIENT_REREGISTER &&
           !policy_of(device)->no_clients_rereg;
}

/* A running port that we did not bring up may hold joins that we do not know of. */
static bool may_hold_unknown_joins(const struct device *device)
{
    const struct port *end = device->end;

    return port_state(end) == PORT_ACTIVE &&
           (!end->in_service || sweep_of(device)->tenure.doubting) &&
           device_work(device)->doubts != sweep_of(device)->tenure.doubts + 1;
}

/* IPoIB that is down learns a new prefix from nothing else, and would keep the old one. */
static bool gets_new_prefix(const struct port *end)
{
    return ib_get(end->info, PI_GID_PREFIX) != policy_of(device_of(end))->subnet_prefix;
}

static bool a_feature_needs_it(const struct device *device)
{
    FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device), needs_reregistration)
        if (hooks->needs_reregistration(device))
            return true;
    return false;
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
    if (a_feature_needs_it(device) ||
        (device_work(device)->unsettled && port_state(end) == PORT_ACTIVE && gets_new_prefix(end)))
        end->owes_reregistration = device->dirty = true;
}

static void end_debt(struct device *device)
{
    device->dirty |= device->end->owes_reregistration;
    device->end->owes_reregistration = false;
}

void reregistration_waive(struct device *device)
{
    if (device->end->owes_reregistration && !can_reregister(device))
        end_debt(device);
}

/* Linux on mlx4 and mlx5 notices a new SM only when it is told to reregister. */
static void note_new_sm(struct port *port, const uint8_t *data)
{
    if (port_is_end(port) && port_state(port) == PORT_ACTIVE &&
        ib_get(data, PI_SM_LID) != ib_get(port->info, PI_SM_LID))
        port->owes_reregistration = true;
}

/* A port that is not yet active has nothing to rejoin, so it is told with the prefix itself. */
static void tell_of_prefix(const struct port *port, uint8_t *data)
{
    if (port_is_end(port) && port_state(port) != PORT_ACTIVE && can_reregister(device_of(port)) &&
        gets_new_prefix(port))
        ib_set(data, PI_CLIENT_REREGISTER, 1);
}

void reregistration_add_to_parameters(struct port *port, uint8_t *data)
{
    note_new_sm(port, data);
    tell_of_prefix(port, data);
}

void reregistration_add_to_sm_lid(struct device *device, uint8_t *data)
{
    note_new_sm(device->end, data);
    if (!device->end->owes_reregistration || !can_reregister(device))
        return;
    ib_set(data, PI_CLIENT_REREGISTER, 1);
    FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device), telling_to_reregister)
        hooks->telling_to_reregister(device->view->sm, device->end->guid);
}

void reregistration_confirm(struct device *device, const uint8_t *data)
{
    struct sm *sm = device->view->sm;

    if (ib_get(data, PI_CLIENT_REREGISTER)) {
        sm->needs_step = true;
        FOR_EACH_PROGRAM_HOOK (hooks, sm->sweep, told_to_reregister)
            hooks->told_to_reregister(sm, device->end->guid);
    }
    end_debt(device);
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
