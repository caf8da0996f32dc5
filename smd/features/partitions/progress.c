#include "smd/features/partitions/progress.h"

#include "smd/features/partitions/partitions.h"
#include "smd/features/partitions/pkeys.h"
#include "smd/features/partitions/regrant.h"
#include "smd/program/wanted.h"

static uint16_t entry_for(const struct port *port, const uint16_t *table, uint16_t pkey)
{
    return pkeys_find((struct pkeys){table, port->pkey_count}, pkey);
}

static bool table_agrees(const struct port *port, uint16_t pkey)
{
    uint16_t *wanted = pkeys_by_policy(port);
    bool agrees = wanted && wanted[0] == port->pkeys[0] &&
                  entry_for(port, wanted, pkey) == entry_for(port, port->pkeys, pkey);

    free(wanted);
    return agrees || port->pkey_count == 0;
}

/* A switch port that is too small drops a new P_Key until it has stopped enforcing. */
static bool stops_enforcing(const struct port *port)
{
    uint8_t wanted[PORT_INFO_SIZE];

    wanted_port_info(port, wanted);
    return ib_get(wanted, PI_ENFORCE_INBOUND) < ib_get(port->info, PI_ENFORCE_INBOUND) ||
           ib_get(wanted, PI_ENFORCE_OUTBOUND) < ib_get(port->info, PI_ENFORCE_OUTBOUND);
}

static bool lacks_room(const struct port *end, uint16_t pkey)
{
    const struct fabric *fabric = view_of(end)->fabric;
    struct policy_port who = policy_port_of(fabric, end->guid);

    return !entry_for(end, end->pkeys, pkey) &&
           policy_membership(fabric->policy, &who, pkey) != MEMBER_NONE;
}

enum pkey_progress pkeys_progress_at(const struct port *port, uint16_t pkey)
{
    bool coming = regrant_is_coming(port);

    if (regrant_is_waiting(port))
        return PKEY_PENDING;
    if (!port->known || !table_agrees(port, pkey) || (!port_is_end(port) && stops_enforcing(port)))
        return coming                                              ? PKEY_PENDING
               : !port->known || device_is_silent(device_of(port)) ? PKEY_UNREACHABLE
                                                                   : PKEY_REFUSED;
    if (port_is_end(port) && lacks_room(port, pkey))
        return coming ? PKEY_PENDING : PKEY_NO_ROOM;
    return PKEY_IN_FORCE;
}

enum pkey_progress pkeys_progress(const struct sweep *sweep, uint64_t guid, uint16_t pkey)
{
    const struct port *end = topology_port(sweep->view->topology, guid);
    enum pkey_progress progress = end ? pkeys_progress_at(end, pkey) : PKEY_ABSENT;

    if (end && end->peer && !port_is_end(end->peer)) {
        enum pkey_progress facing = pkeys_progress_at(end->peer, pkey);

        return MAX(progress, facing);
    }
    FOR_EACH_PROGRAM_HOOK (hooks, sweep, pkey_progress)
        progress = progress ? progress : hooks->pkey_progress(sweep, guid, pkey);
    /* A master that is still finding the fabric cannot tell what is not on it. */
    return progress == PKEY_ABSENT && (!subnet_is_up(sweep) || sweep->tenure.doubting)
               ? PKEY_PENDING
               : progress;
}
