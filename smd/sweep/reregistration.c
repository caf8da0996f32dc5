/*
 * Which ports owe a reregistration, beside those that get a new SM (ports.c). The debt is published
 * with the port, so a successor tells the ports that this master did not.
 */
#include "smd/fabric/groups.h"
#include "smd/sweep/internal.h"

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
    for (const struct member *member = groups_of_port(fabric, device->end->guid); member;
         member = member->next)
        if (!member->proxy && member->group->settings.altered)
            return true;
    return false;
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
    if (is_in_altered_group(device))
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
