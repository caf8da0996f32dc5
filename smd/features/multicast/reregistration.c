#include "smd/features/multicast/reregistration.h"

#include "smd/features/multicast/groups.h"
#include "smd/features/multicast/renewals.h"
#include "smd/features/partitions/pkeys.h"
#include "smd/program/state.h"

static bool is_in_altered_group(const struct device *device)
{
    const struct fabric *fabric = device->view->fabric;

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

    return device_work(device)->unsettled && groups_of_port(device->view->fabric, end->guid) &&
           (port_lid(end) != device_work(device)->lids.lid || gets_other_first_pkey(end));
}

static bool needs_reregistration(const struct device *device)
{
    return is_in_altered_group(device) || is_about_to_forget(device);
}

void multicast_note_group(struct sm *sm, const uint8_t *mgid)
{
    const struct group *group = sweep_is_leading(sm->sweep) ? groups_find(sm->fabric, mgid) : NULL;

    if (group && group->settings.altered)
        sweep_replan(sm->sweep);
}

static void enrol_all(struct sweep *sweep)
{
    devices_enrol_all(sweep->view);
}

static bool has_altered_groups(const struct sweep *sweep)
{
    return groups_any_altered(sweep->fabric) != NULL;
}

/* Their ports' debts are published. A group that is altered after the plan breaks the round off. */
static bool unmark_groups(struct sweep *sweep)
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

static const struct phase phases[] = {
    {STAGE_ENROL, "planning", has_altered_groups, .begin = enrol_all},
    {STAGE_PUBLISH, "publishing", has_altered_groups, .step = unmark_groups},
    {0},
};

const struct program_hooks multicast_program = {
    .phases = phases,
    .needs_reregistration = needs_reregistration,
    .telling_to_reregister = renewals_expect,
    .told_to_reregister = renewals_start,
    .is_renewing = renewals_are_awaited,
};
