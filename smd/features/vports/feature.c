/* Virtual ports: the SR-IOV functions of ConnectX-4 and later, each with a GUID and P_Keys. */
#include "smd/features/feature.h"
#include "smd/config/keys.h"
#include "smd/features/lids/lids.h"
#include "smd/features/reports/announce.h"
#include "smd/features/vports/commands.h"
#include "smd/features/vports/phases.h"
#include "smd/features/vports/publish.h"
#include "smd/sa/extension.h"

static const struct key keys[] = {
    CLUSTER_KEY(vports_settings, virt_enabled, &type_number, "0", 0, VIRT_ENABLE, TO_END_PORTS),
    CLUSTER_KEY(vports_settings, virt_default_hop_limit, &type_number, "2", 0, UINT8_MAX),
    {0},
};

/* With a HopLimit of 0 Linux would send no GRH, and a virtual port takes no packet without one. */
static struct guid_owner owner_of(const struct fabric *fabric, uint64_t guid)
{
    const struct vport *vport = vports_find(fabric, guid);

    if (!vport)
        return (struct guid_owner){0};
    return (struct guid_owner){
        .port_guid = vport->port_guid,
        .pkeys = vport_pkeys(vport),
        .lid = vport->lid,
        .hop_limit = MAX(vports_settings(fabric->policy)->virt_default_hop_limit, 1),
    };
}

static void visit_guids(const struct fabric *fabric, uint64_t port_guid, guid_visitor *visit,
                        void *context)
{
    FOR_EACH_VPORT (vport, vports_of(fabric, port_guid))
        if (!vport->refusal)
            visit(context, vport->guid);
}

static uint64_t guid_at(const struct fabric *fabric, uint16_t lid)
{
    const struct vport *vport = vports_find(fabric, lids_holder(fabric, lid));

    return vport && vport->needs_lid && vport->lid == lid ? vport->guid : 0;
}

static const struct sa_extension sa = {
    .owner_of = owner_of,
    .visit_guids = visit_guids,
    .guid_at = guid_at,
};

/* Trap 1146 names no index, and 1144 tells of nothing that smd uses but the description. */
static void trap(struct sm *sm, uint16_t source_lid, const uint8_t *notice)
{
    uint64_t number = ib_get(notice, NOTICE_VENDOR_NUMBER);
    const struct port *port = topology_port_by_lid(sweep_view(sm->sweep), source_lid);

    if ((number != TRAP_VPORT_STATE_CHANGE && number != TRAP_VPORT_LOCAL_CHANGE) || !port ||
        !may_have_vports(port) || vports_mode(port) != VIRT_ENABLE)
        return;
    if (number == TRAP_VPORT_LOCAL_CHANGE)
        vports_port(port)->renamed |= index_bit((uint16_t)ib_get(notice, VPORT_NOTICE_INDEX));
    vports_want(sm->sweep, port->guid);
}

/* A running physical port may take a virtual port's LID. */
static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key, bool erased)
{
    const struct vport *vport =
        table == TABLE_LIDS && erased ? vports_find(sm->fabric, ib_get(key, KEY_GUID)) : NULL;

    if (vport)
        vports_want(sm->sweep, vport->port_guid);
}

const struct feature vports_feature = {
    .keys = keys,
    .tables = LIST_OF(table, &vports_table),
    .discovery = &vports_discovery,
    .program = &vports_program,
    .sa = &sa,
    .control = &vports_control,
    .record_changed = record_changed,
    .trap = trap,
};
