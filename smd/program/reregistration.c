/*
 * Which ports owe a reregistration, beside those that get a new SM (ports.c). The debt is published
 * with the port, so a successor tells the ports that this master did not, or did not see finish.
 */
#include "smd/features/multicast/groups.h"
#include "smd/program/internal.h"

/* A running port that we did not bring up may hold joins that we do not know of. */
static bool may_hold_unknown_joins(const struct device *device)
{
    const struct port *end = device->end;

    return port_state(end) == PORT_ACTIVE && (!end->in_service || device->sweep->doubting) &&
           device->doubts != device->sweep->doubts + 1;
}

static bool is_in_altered_group(const struct device *device)
{
    const struct fabric *fabric = device->sweep->fabric;

    if (!groups_any_altered(fabric))
        return false;
    for (const struct group_member *member = groups_of_port(fabric, device->end->guid); member;
         member = member->next)
        if (!member->proxy && member->group->settings.altered)
            return true;
    return false;
}

/* The other P_Keys keep their indexes. */
static bool gets_other_first_pkey(const struct port *end)
{
    uint16_t *wanted = pkeys_wanted(end);
    bool other = wanted && (wanted[0] ^ end->pkeys[0]) & PKEY_BASE;

    free(wanted);
    return other;
}

/*
 * Linux also forgets memberships without a leave when its LID changes, or their P_Key moves. Only
 * a reregistration shows which.
 */
static bool is_about_to_forget(const struct device *device)
{
    const struct port *end = device->end;

    return device->unsettled && groups_of_port(device->sweep->fabric, end->guid) &&
           (port_lid(end) != device->lids.lid || gets_other_first_pkey(end));
}

/* IPoIB that is down learns a new prefix from nothing else, and would keep the old one. */
bool reregistration_follows_prefix(const struct port *end)
{
    return ib_get(end->info, PI_GID_PREFIX) != policy_of(device_of(end))->subnet_prefix;
}

void reregistration_plan(struct device *device)
{
    struct port *end = device->end;

    if (!end->known || !(port_capabilities(end) & CAP_CLIENT_REREGISTER))
        return;
    if (may_hold_unknown_joins(device)) {
        device->doubts = device->sweep->doubts + 1;
        end->owes_reregistration = device->dirty = true;
    }
    if (is_in_altered_group(device) || is_about_to_forget(device) ||
        (device->unsettled && port_state(end) == PORT_ACTIVE && reregistration_follows_prefix(end)))
        end->owes_reregistration = device->dirty = true;
}

bool reregistration_has_altered_groups(const struct sweep *sweep)
{
    return groups_any_altered(sweep->fabric) != NULL;
}

/* A group that is altered after the plan breaks the round off, and so keeps its mark. */
bool reregistration_unmark_groups(struct sweep *sweep)
{
    struct slice slice = {0};
    const struct group *marked;

    while ((marked = groups_any_altered(sweep->fabric)) && slice_has_time(&slice)) {
        struct group group = *marked;

        group.settings.altered = false;
        groups_put(sweep->fabric, group.mgid, &group.settings);
    }
    if (!marked && sweep->fabric->policy->no_clients_rereg)
        log_warning("groups have new values, which their members get only when they join again, "
                    "as no_clients_rereg is set");
    else if (!marked)
        log_notice("groups have new values: asking their members to reregister");
    return !marked;
}

void reregistration_begin(const struct device *device)
{
    const struct sweep_hooks *hooks = &device->sweep->env.hooks;

    if (hooks->telling_to_reregister)
        hooks->telling_to_reregister(hooks->context, device->end->guid);
}

void reregistration_confirm(const struct device *device)
{
    const struct sweep_hooks *hooks = &device->sweep->env.hooks;

    if (hooks->told_to_reregister)
        hooks->told_to_reregister(hooks->context, device->end->guid);
}

/* Only this master knows what the port has renewed, so a successor would have to ask again. */
bool reregistration_is_unfinished(const struct device *device)
{
    const struct sweep_hooks *hooks = &device->sweep->env.hooks;

    return device->end->owes_reregistration ||
           (hooks->is_renewing && hooks->is_renewing(hooks->context, device->end->guid));
}

void sweep_port_renewed(struct sweep *sweep, uint64_t port_guid)
{
    const struct port *published = topology_port(sweep->fabric->topology, port_guid);
    const struct port *port = topology_port(sweep->view, port_guid);

    if (!port || !published || !published->owes_reregistration || port->owes_reregistration)
        return;
    device_of(port)->dirty = true;
    device_want(device_of(port), 0);
}
