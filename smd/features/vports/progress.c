#include "smd/features/vports/progress.h"

#include "smd/features/partitions/progress.h"
#include "smd/features/vports/plan.h"
#include "smd/sa/access.h"

static const struct port *host_of(const struct sweep *sweep, const struct vport *vport)
{
    return vport ? topology_port(sweep->view->topology, vport->port_guid) : NULL;
}

/* Even at a silent adapter, since the switch port and the SA can still follow. */
void progress_note_grant(struct sweep *sweep, uint64_t guid)
{
    const struct port *port = host_of(sweep, vports_find(sweep->fabric, guid));

    if (port)
        device_want(device_of(port), 0);
}

enum pkey_progress progress_of_pkey(const struct sweep *sweep, uint64_t guid, uint16_t pkey)
{
    const struct vport *vport = vports_find(sweep->fabric, guid);
    const struct port *port = host_of(sweep, vport);
    if (!port)
        return PKEY_ABSENT;

    const struct device *device = device_of(port);
    uint16_t table[VPORT_PKEYS_MAX];
    vport_lay_pkeys(sweep->fabric, vport, table);

    uint16_t entry = pkeys_find((struct pkeys){table, vport->pkey_count}, pkey);
    bool is_planned = entry == pkeys_find(vport_pkeys(vport), pkey) && table[0] == vport->pkeys[0];

    if ((device->queued || device->enrolment == ENROLLED) &&
        (!is_planned || (vport->unsettled && !device->reported)))
        return PKEY_PENDING;
    if (!is_planned || vport->unsettled)
        return device_is_silent(device) ? PKEY_UNREACHABLE : PKEY_REFUSED;
    if (!entry && guid_is_granted(sweep->fabric, port->guid, guid, pkey))
        return PKEY_NO_ROOM;
    return port->peer && !port_is_end(port->peer) ? pkeys_progress_at(port->peer, pkey)
                                                  : PKEY_IN_FORCE;
}
