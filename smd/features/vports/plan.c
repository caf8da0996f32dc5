#include "smd/features/vports/plan.h"

#include "smd/core/cluster.h"
#include "smd/features/aliases/aliases.h"
#include "smd/features/lids/addresses.h"
#include "smd/features/lids/lids.h"
#include "smd/features/partitions/partitions.h"
#include "smd/features/partitions/pkeys.h"
#include "smd/features/vports/publish.h"
#include "smd/program/attributes.h"
#include "smd/program/hazards.h"
#include "smd/program/ports.h"

const struct alarm_kind vport_unserved_alarm = {
    .name = "vport-unserved", .of_tenure = true, .of_port = true};

size_t vport_lay_pkeys(const struct fabric *fabric, const struct vport *vport, uint16_t *table)
{
    struct policy_port who = {
        .guid = vport->guid, .type = NODE_ADAPTER, .is_virtual = true, .fabric = fabric};
    struct pkey_set granted;

    policy_port_pkeys(fabric->policy, &who, &granted);
    memmove(table, vport->pkeys, vport->pkey_count * sizeof(*table));
    return pkey_table_lay(table, vport->pkey_count, &granted);
}

const char *vport_refusal_text(enum vport_refusal refusal)
{
    static const char *const texts[] = {
        [VPORT_NO_GUID] = "has no GUID",
        [VPORT_DUPLICATE] = "has a GUID that another port holds",
        [VPORT_NO_LID] = "needs a LID, and none is left",
    };

    return texts[refusal];
}

/* A hypervisor chooses these GUIDs. So a physical port's own always prevails, even if it is late.
 */
static enum vport_refusal judge_guid(const struct view *view, const struct vport *vport)
{
    const struct vport *holder = vports_find(view->fabric, vport->guid);

    if (!vport->guid)
        return VPORT_NO_GUID;
    if (topology_port(view->topology, vport->guid) || cluster_has_port(view->fabric, vport->guid) ||
        aliases_is_taken(view->fabric, vport->guid) ||
        (holder && (holder->port_guid != vport->port_guid || holder->index != vport->index)))
        return VPORT_DUPLICATE;
    return VPORT_SERVED;
}

/* One that runs without being served is left no partition. Returns how many P_Keys did not fit. */
static size_t choose_pkeys(const struct port *port, struct vport *vport)
{
    if (vport->state == PORT_ACTIVE &&
        (hazard_holds_back(port, HAZARD_PKEY_GAIN) || hazard_holds_back(port, HAZARD_PKEY_LOSS)))
        return 0;
    if (!vport->refusal)
        return vport_lay_pkeys(view_of(port)->fabric, vport, vport->pkeys);
    if (vport->state > PORT_INIT)
        memset(vport->pkeys, 0, vport->pkey_count * sizeof(*vport->pkeys));
    return 0;
}

static bool pkeys_differ(const struct vport *a, const struct vport *b)
{
    return memcmp(a->pkeys, b->pkeys, a->pkey_count * sizeof(*a->pkeys)) != 0;
}

static bool has_its_lid(const struct fabric *fabric, const struct vport *vport)
{
    struct lid_range range = lids_of(fabric, vport->guid);

    return range.lid == vport->lid && lids_may_be_given(fabric->policy, range);
}

bool vports_are_outdated(const struct port *port)
{
    const struct view *view = view_of(port);

    FOR_EACH_VPORT (vport, vports_recorded(port)) {
        uint16_t table[VPORT_PKEYS_MAX];
        struct vport planned = *vport;

        planned.pkeys = memcpy(table, vport->pkeys, vport->pkey_count * sizeof(*table));
        choose_pkeys(port, &planned);
        if (vport->unsettled || vport->refusal || judge_guid(view, vport) ||
            pkeys_differ(vport, &planned) ||
            (vport->needs_lid && !has_its_lid(view->fabric, vport)))
            return true;
    }
    /* What a hazard holds back may be released later in this round. */
    return vports_recorded(port)->count && port->hazards;
}

static void drop_departed(struct sweep *sweep, const struct vports_job *job)
{
    const struct vport_list *recorded = vports_recorded(job->port);
    struct vport_list staying = {.left_alone = recorded->left_alone};

    FOR_EACH_VPORT (vport, recorded)
        if (vport_same(&job->found, vport))
            vport_list_add(&staying, vport);
    if (staying.count < recorded->count)
        vports_publish(sweep, job->port->guid, &staying);
    vport_list_clear(&staying);
}

void vports_release(struct vports_job *job)
{
    struct port *port = job->port;
    struct sweep *sweep = sweep_of(device_of(port));

    if (port->peer && (job->found.count || vports_recorded(port)->count))
        device_enrol(device_of(port->peer));
    drop_departed(sweep, job);
    FOR_EACH_VPORT (vport, &job->found) {
        struct guid_table *claims = &vports_tenure(sweep)->claims;

        if (vport->state != PORT_ACTIVE || judge_guid(sweep->view, vport) ||
            guid_table_find(claims, vport->guid))
            continue;
        guid_table_add(claims, vport->guid, vport);
        if (vport->needs_lid && job->check == CHECK_PASSED)
            addresses_adopt_further(device_of(port), vport->guid, vport->lid);
    }
}

/* Of newcomers with one GUID, one that is running keeps it, and otherwise the first. */
static enum vport_refusal claim_guid(const struct port *port, struct vport *found)
{
    struct guid_table *claims = &vports_tenure(sweep_of(device_of(port)))->claims;
    enum vport_refusal refusal = judge_guid(view_of(port), found);

    if (refusal || vports_find(view_of(port)->fabric, found->guid))
        return refusal;
    if (!guid_table_find(claims, found->guid))
        guid_table_add(claims, found->guid, found);
    return guid_table_find(claims, found->guid) == found ? VPORT_SERVED : VPORT_DUPLICATE;
}

static void choose_lid(struct port *port, struct vport *vport)
{
    struct sweep *sweep = sweep_of(device_of(port));
    uint16_t held = vport->lid;

    vport->lid = 0;
    if (vport->refusal || !vport->needs_lid)
        return;
    vport->lid = addresses_assign_further(device_of(port), vport->guid);
    if (!vport->lid)
        vport->refusal = VPORT_NO_LID;
    if (vport->lid == held || vport->state != PORT_ACTIVE)
        return;
    vport->unsettled = sweep->round.moves_lids = true;
    if (sweep->tenure.hazards.inheriting)
        hazard_incur(port, HAZARD_LID_CHANGE, "has a running virtual port whose LID changes");
}

/* Returns how many of its P_Keys did not fit. */
static size_t plan_vport(struct port *port, struct vport *found, struct vport *wanted)
{
    wanted->refusal = claim_guid(port, found);
    choose_lid(port, wanted);

    size_t left_out = choose_pkeys(port, wanted);
    wanted->unsettled |=
        pkeys_differ(found, wanted) || (!wanted->refusal && wanted->state != PORT_ACTIVE);

    /* One that we did not bring up may hold joins that we do not know of. */
    const struct vport *was = vport_same(vports_recorded(port), wanted);
    if (vport_is_in_service(wanted) && (!was || was->refusal))
        vports_port(port)->owes_reregistration = true;
    return left_out;
}

static void share_lids(const struct vport_list *list)
{
    FOR_EACH_VPORT (vport, list) {
        const struct vport *sibling = vport_at(list, vport->lid_index);

        if (!vport->refusal && !vport->needs_lid && sibling && sibling->needs_lid)
            vport->lid = sibling->lid;
    }
}

static void report(const struct port *port, const struct vport *example, size_t count)
{
    struct fabric *fabric = view_of(port)->fabric;

    if (!example) {
        alarm_clear(&fabric->alarms, &vport_unserved_alarm, port_subject(port));
        return;
    }
    alarm_raise(&fabric->alarms, &vport_unserved_alarm, port_subject(port),
                "virtual port %u (" GUID_FORMAT ") of %s %s%s", example->index, example->guid,
                port_name(fabric->policy, port).text,
                example->refusal ? vport_refusal_text(example->refusal)
                                 : "is in more partitions than its table holds",
                count > 1 ? "; smctl vports shows others" : "");
}

/* The core has made its own plan by now. */
static void unsettle(struct device *device)
{
    struct round *round = &sweep_of(device)->round;

    device_work(device)->unsettled = device->dirty = true;
    round->eventful = round->writes_ports = true;
}

void vports_plan(struct vports_job *job)
{
    struct port *port = job->port, *peer = port->peer;
    const struct vport *example = NULL;
    size_t troubled = 0;

    job->wanted = vport_list_copy(&job->found);
    FOR_EACH_VPORT (vport, &job->wanted) {
        size_t left_out = plan_vport(port, &job->found.items[vport - job->wanted.items], vport);

        if ((left_out || vport->refusal) && !troubled++)
            example = vport;
        if (vport->unsettled && job->check == CHECK_PASSED)
            unsettle(device_of(port));
    }
    share_lids(&job->wanted);
    report(port, example, troubled);
    vports_publish(sweep_of(device_of(port)), port->guid, &job->wanted);
    if (job->wanted.count && peer && (attributes_plan(peer) || port_differs(peer)))
        unsettle(device_of(peer));
}
