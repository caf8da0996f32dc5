#include "smd/features/partitions/regrant.h"

#include "smd/features/partitions/partitions.h"
#include "smd/features/partitions/tenure.h"

static struct guid_table *waiting_ports(const struct sweep *sweep)
{
    return &partitions_tenure(sweep)->waiting;
}

void regrant_port(struct sweep *sweep, uint64_t port_guid)
{
    const struct port *end = topology_port(sweep->view->topology, port_guid);
    struct round *round = &sweep->round;

    if (!end)
        return;
    if (!guid_table_find(waiting_ports(sweep), port_guid))
        guid_table_add(waiting_ports(sweep), port_guid, sweep);
    sweep->tenure.owed |= OWED_TABLES;
    sweep->sm->needs_step = true;

    /* Only a whole round ends a hazard. And no port may come up with the table that it had. */
    if (end->hazards || port_work(end)->unexamined)
        sweep_replan(sweep);
    else if (port_state(end) != PORT_ACTIVE && round->phase)
        round->outdated |= round->phase->stage >= STAGE_EXAMINE;
}

static bool is_listed(const struct port *port)
{
    const struct port *end = port_is_end(port) ? port : port->peer;

    return end && guid_table_find(waiting_ports(sweep_of(device_of(port))), end->guid);
}

bool regrant_is_waiting(const struct port *port)
{
    return is_listed(port) && port_state(port_is_end(port) ? port : port->peer) == PORT_ACTIVE;
}

bool regrant_is_coming(const struct port *port)
{
    const struct device *device = device_of(port);
    const struct sweep *sweep = sweep_of(device);

    return is_listed(port) || sweep->view->duty != DUTY_SERVICE || sweep->tenure.doubting ||
           sweep->tenure.owed & OWED_PLAN ||
           ((device->enrolment != NOT_ENROLLED || device->due || device->queued) &&
            !device_is_troubled(device));
}

static void note_guid(struct sweep *sweep, uint64_t guid)
{
    regrant_port(sweep, guid);
    FOR_EACH_PROGRAM_HOOK (hooks, sweep, grants_changed)
        hooks->grants_changed(sweep, guid);
}

/* Only records that grant nothing are ever erased. */
void regrant_note_record(struct sm *sm, uint8_t table, const uint8_t *key, bool erased)
{
    if (erased || !sweep_is_leading(sm->sweep))
        return;
    if (table == TABLE_TENANT_MEMBERS)
        note_guid(sm->sweep, ib_get(key, TENANT_KEY_GUID));
    if (table != TABLE_TENANTS)
        return;

    const struct tenant *tenant = tenant_find(sm->fabric, (uint16_t)ib_get(key, TENANT_KEY_PKEY));
    for (size_t i = 0; i < tenant->members.count; i++)
        note_guid(sm->sweep, ((const struct tenant_member *)tenant->members.items[i])->guid);
    /* The record takes the place of a partition that was found in the ports. */
    if (sm->fabric->policy->found && policy_partition(sm->fabric->policy, tenant->partition.pkey))
        sweep_replan(sm->sweep);
}

void regrant_enrol(struct sweep *sweep)
{
    struct guid_table *waiting = waiting_ports(sweep);

    for (const struct guid_slot *slot = waiting->slots;
         waiting->count && slot < waiting->slots + waiting->capacity; slot++) {
        const struct port *end =
            slot->item ? topology_port(sweep->view->topology, slot->guid) : NULL;

        if (end)
            device_enrol(device_of(end));
        if (end && end->peer)
            device_enrol(device_of(end->peer));
    }
    regrant_forget(sweep);
}

void regrant_forget(struct sweep *sweep)
{
    guid_table_clear(waiting_ports(sweep));
}
