#include "smd/features/vports/publish.h"

#include "smd/features/lids/addresses.h"
#include "smd/features/multicast/group_life.h"
#include "smd/features/reports/announce.h"
#include "smd/features/reports/subscriptions.h"

void vports_want(struct sweep *sweep, uint64_t port_guid)
{
    const struct port *port = topology_port(sweep->view->topology, port_guid);

    if (!port || !sweep_is_leading(sweep))
        return;
    vports_port(port)->current = false;
    device_want(device_of(port), 0);
}

/* As with a physical port, its services and its LID outlast it. */
static void withdraw(struct sm *sm, const struct vport *vport)
{
    const struct subscription *subscription;

    if (vport_is_in_service(vport))
        announce_guid(sm, vport->port_guid, vport->guid, false);
    for (const struct group_member *member = groups_of_port(sm->fabric, vport->port_guid); member;)
        if (member_guid(member) == vport->guid) {
            multicast_leave(sm, member, member->join_state);
            member = groups_of_port(sm->fabric, vport->port_guid);
        } else {
            member = member->next;
        }
    while ((subscription = subscriptions_first(sm->fabric, vport->guid)))
        fabric_erase(sm->fabric, &subscriptions_table, subscription->key);
}

static void see_off(struct sweep *sweep, const struct vport *was, const struct vport *now)
{
    bool stays = now && !now->refusal;
    const struct vport *heir = stays ? NULL : vports_find_refused(sweep->fabric, was->guid);

    /* One that is in Init again has been reset, and has forgotten what it held. */
    if (!stays || now->state < was->state)
        withdraw(sweep->sm, was);
    if (heir)
        vports_want(sweep, heir->port_guid);
}

void vports_publish(struct sweep *sweep, uint64_t port_guid, const struct vport_list *list)
{
    struct fabric *fabric = sweep->fabric;
    uint64_t version = vports_version(fabric);

    if (list->count && !fabric_may_use(fabric, &vports_table, NULL)) {
        sweep_replan(sweep);
        return;
    }

    struct vport_list before = vport_list_copy(vports_of(fabric, port_guid));
    FOR_EACH_VPORT (was, &before)
        if (!was->refusal)
            see_off(sweep, was, vport_same(list, was));
    vports_put(fabric, port_guid, list);
    FOR_EACH_VPORT (vport, list) {
        const struct vport *was = vport_same(&before, vport);

        if (vport_is_in_service(vport) && !(was && vport_is_in_service(was)))
            announce_guid(sweep->sm, port_guid, vport->guid, true);
    }
    vport_list_clear(&before);
    if (vports_version(fabric) == version)
        return;
    sweep->sm->needs_step = true;
    /* Routes and the switch port's P_Keys follow from the record. */
    if (sweep->round.phase->stage <= STAGE_PLAN) {
        sweep->round.eventful = true;
        addresses_note_change(sweep);
    }
}
