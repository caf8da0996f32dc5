#include "smd/features/vports/reading.h"

#include <stdarg.h>
#include <stdio.h>

#include "smd/program/hazards.h"

/* A virtual port may come or go between two Gets, so one disagreement proves nothing. */
#define READINGS_MAX 3

const struct alarm_kind vports_unchecked_alarm = {
    .name = "vports-unchecked", .of_tenure = true, .of_port = true};

static void read_from_start(struct vports_job *job);
static void read_vport(struct vports_job *job);

/* Outcomes. Each ends the reading. */

static void judge_hazard(const struct vports_job *job)
{
    struct port *port = job->port;
    const char *harm = NULL;

    if (job->any_live && vports_settings(policy_of(device_of(port)))->virt_enabled != VIRT_ENABLE)
        harm = "has live virtual ports, which smd serves only with virt_enabled 2";
    else if (job->any_live && vports_mode(port) != VIRT_ENABLE)
        harm = "has live virtual ports, which smd serves only once every member has started";
    else if (job->any_live && job->check == CHECK_FAILED)
        harm = "has live virtual ports, which fail smd's check and so are not served";
    if (vports_port(port)->may_be_hazard || port->hazards >> HAZARD_VIRTUAL_PORTS & 1)
        hazard_judge(port, HAZARD_VIRTUAL_PORTS, harm);
    vports_port(port)->may_be_hazard = false;
    vports_port(port)->examined |= !job->any_live || vports_mode(port) == VIRT_ENABLE;
}

PRINTF_LIKE(2, 3) static void fail(struct vports_job *job, const char *format, ...)
{
    struct port *port = job->port;
    char why[128];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    job->check = CHECK_FAILED;
    job->found.left_alone = true;
    judge_hazard(job);
    if (vports_mode(port) == VIRT_IGNORE)
        return;
    vports_port(port)->current = false;
    alarm_raise(&view_of(port)->fabric->alarms, &vports_unchecked_alarm, port_subject(port),
                "the virtual ports of %s are left alone: %s",
                port_name(policy_of(device_of(port)), port).text, why);
}

/* A GUID that seems to be taken may have moved here, with its trap lost or still on the way. */
static void read_rivals(const struct vports_job *job)
{
    struct view *view = view_of(job->port);

    FOR_EACH_VPORT (vport, &job->found) {
        const struct vport *holder = vports_find(view->fabric, vport->guid);
        struct port *rival = holder ? topology_port(view->topology, holder->port_guid) : NULL;

        if (rival)
            vports_read(rival);
    }
}

static void pass(struct vports_job *job)
{
    struct port *port = job->port;
    struct vports_tenure *tenure = vports_tenure(sweep_of(device_of(port)));
    size_t added = job->read.count - MIN(job->read.count, job->found.count);

    if (added && vports_count(view_of(port)->fabric) + tenure->admitted + added > VPORTS_MAX) {
        fail(job, "the subnet would have more than %d", VPORTS_MAX);
        return;
    }
    job->check = CHECK_PASSED;
    alarm_clear(&view_of(port)->fabric->alarms, &vports_unchecked_alarm, port_subject(port));
    judge_hazard(job);
    if (tenure->mode != VIRT_ENABLE)
        return;
    tenure->admitted += added;
    vport_list_clear(&job->found);
    job->found = job->read;
    job->read = (struct vport_list){0};
    read_rivals(job);
}

static void lose(struct vports_job *job)
{
    struct port *port = job->port;

    /* Silence is how some devices say that they do not know a vendor's attribute. */
    if (vports_mode(port) == VIRT_IGNORE) {
        judge_hazard(job);
        return;
    }
    vports_port(port)->current = false;
    vports_port(port)->doubted |= job->in_full;
    device_fail(device_of(port), VPORTS_FAILURE);
}

static void disagree(struct vports_job *job, const char *what)
{
    if (++job->misses < READINGS_MAX)
        read_from_start(job);
    else
        fail(job, "index %u is live by VPortState, but %s", job->read.items[job->at].index, what);
}

/* Each live virtual port. */

static void ask_vport(const struct vports_job *job, uint16_t attribute, answer_handler *handler)
{
    ask_get(job->port, attribute, vport_modifier(job->read.items[job->at].index, job->block),
            handler);
}

/* The virtual port in hand; or NULL, with the job seen to, if there was no answer to take. */
static struct vport *answering(struct vports_job *job, const struct mad_result *result)
{
    if (result->outcome == MAD_LOST)
        lose(job);
    else if (result->outcome == MAD_REFUSED)
        disagree(job, "a Get for it is refused");
    return result->outcome == MAD_ANSWERED ? &job->read.items[job->at] : NULL;
}

static void next_vport(struct vports_job *job)
{
    job->at++;
    read_vport(job);
}

static void on_pkeys(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);
    struct vport *vport = answering(job, result);
    if (!vport)
        return;

    unsigned first = job->block++ * PKEYS_PER_BLOCK;
    for (unsigned i = 0; i < PKEYS_PER_BLOCK && first + i < vport->pkey_count; i++)
        vport->pkeys[first + i] = (uint16_t)ib_get(result->data, PKEY_AT(i));
    if (first + PKEYS_PER_BLOCK < vport->pkey_count)
        ask_vport(job, ATTR_VPORT_PKEY_TABLE, on_pkeys);
    else
        next_vport(job);
}

/* A node may go without one. The whole round waits for a lost Get, so no second is risked. */
static void on_description(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);

    if (result->outcome == MAD_ANSWERED)
        memcpy(job->read.items[job->at].description, result->data, NODE_DESCRIPTION_SIZE);
    job->ignores_descriptions = result->outcome == MAD_LOST;
    ask_vport(job, ATTR_VPORT_PKEY_TABLE, on_pkeys);
}

static void on_node(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);
    struct vport *vport = answering(job, result);
    if (!vport)
        return;

    uint16_t capacity = (uint16_t)ib_get(result->data, VNODE_PARTITION_CAP);
    if (capacity == 0 || capacity > VPORT_PKEYS_MAX) {
        fail(job, "index %u claims a table of %u P_Keys", vport->index, capacity);
        return;
    }
    vport->node_guid = ib_get(result->data, VNODE_GUID);
    vport->pkey_count = capacity;
    vport->pkeys = xcalloc(capacity, sizeof(*vport->pkeys));
    if (job->ignores_descriptions)
        ask_vport(job, ATTR_VPORT_PKEY_TABLE, on_pkeys);
    else
        ask_vport(job, ATTR_VNODE_DESCRIPTION, on_description);
}

/* One that has stayed Active still holds what its record says. Returns whether it has. */
static bool recall(const struct vports_job *job, struct vport *vport)
{
    const struct vport *known = vport_same(&job->found, vport);

    if (job->in_full || !known || known->unsettled || known->state != PORT_ACTIVE ||
        vport->state != PORT_ACTIVE || job->renamed & index_bit(vport->index))
        return false;
    vport->node_guid = known->node_guid;
    vport->pkey_count = known->pkey_count;
    vport->pkeys = xmemdup(known->pkeys, known->pkey_count * sizeof(*known->pkeys));
    memcpy(vport->description, known->description, sizeof(vport->description));
    return true;
}

static void on_vport(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);
    struct vport *vport = answering(job, result);
    if (!vport)
        return;

    vport->guid = ib_get(result->data, VPORT_INFO_GUID);
    vport->needs_lid = ib_get(result->data, VPORT_INFO_NEEDS_LID);
    vport->lid = vport->needs_lid ? (uint16_t)ib_get(result->data, VPORT_INFO_LID) : 0;
    vport->lid_index = (uint16_t)ib_get(result->data, VPORT_INFO_LID_INDEX);
    if (vport->guid == port->guid)
        fail(job, "index %u shows the physical port's GUID", vport->index);
    else if (ib_get(result->data, VPORT_INFO_STATE) != vport->state)
        disagree(job, "its VPortInfo shows another state");
    else if (vports_mode(port) != VIRT_ENABLE || recall(job, vport))
        next_vport(job);
    else
        ask_vport(job, ATTR_VNODE_INFO, on_node);
}

static void read_vport(struct vports_job *job)
{
    job->block = 0;
    if (job->at < job->read.count)
        ask_vport(job, ATTR_VPORT_INFO, on_vport);
    else
        pass(job);
}

/* The port as a whole. */

static unsigned top_index(const struct vports_job *job)
{
    return ib_get(job->info, VI_ENABLED) ? (unsigned)ib_get(job->info, VI_INDEX_TOP) : 0;
}

/* Index 0 is the physical port itself. Returns false if the check has failed. */
static bool take_states(struct vports_job *job, const uint8_t *data)
{
    unsigned first = job->block * VPORTS_PER_BLOCK;

    for (unsigned i = MAX(first, 1); i < first + VPORTS_PER_BLOCK && i <= top_index(job); i++) {
        enum port_state state = (enum port_state)ib_get(data, VPORT_STATE(i));

        if (state > PORT_ACTIVE) {
            fail(job, "index %u is in state %u, which does not exist", i, state);
            return false;
        }
        if (state > PORT_DOWN)
            vport_list_add(&job->read, &(struct vport){.port_guid = job->port->guid,
                                                       .index = (uint16_t)i,
                                                       .state = state});
    }
    if (job->read.count > VPORTS_PER_PORT_MAX)
        fail(job, "more than %d are live", VPORTS_PER_PORT_MAX);
    return job->read.count <= VPORTS_PER_PORT_MAX;
}

static void on_states(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);

    if (result->outcome == MAD_LOST) {
        lose(job);
    } else if (result->outcome == MAD_REFUSED) {
        fail(job, "it refuses to show VPortState");
    } else if (!take_states(job, result->data)) {
        return;
    } else if (++job->block * VPORTS_PER_BLOCK <= top_index(job)) {
        ask_get(port, ATTR_VPORT_STATE, job->block, on_states);
    } else {
        job->any_live = job->read.count > 0;
        if (vports_mode(port) == VIRT_IGNORE)
            vport_list_clear(&job->read);
        read_vport(job);
    }
}

static void read_states(struct vports_job *job)
{
    if (top_index(job) > 0)
        ask_get(job->port, ATTR_VPORT_STATE, 0, on_states);
    else
        pass(job);
}

/* A port need not show any virtual port while they are disabled. But it must not show a wrong one.
 */
static void on_first_vport(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);
    uint64_t guid = result->outcome == MAD_ANSWERED ? ib_get(result->data, VPORT_INFO_GUID) : 0;

    if (guid == port->guid || (!guid && !ib_get(job->info, VI_ENABLED)))
        read_states(job);
    else if (result->outcome == MAD_LOST)
        lose(job);
    else
        fail(job, "index 0 does not show the physical port's GUID");
}

static void on_virtualization(struct port *port, const struct mad_result *result)
{
    struct vports_job *job = vports_job(port);

    if (result->outcome == MAD_LOST) {
        lose(job);
        return;
    }
    if (result->outcome == MAD_REFUSED) {
        fail(job, "it refuses to show VirtualizationInfo");
        return;
    }
    memcpy(job->info, result->data, sizeof(job->info));
    job->any_live = top_index(job) > 0;
    vports_port(port)->has_room = ib_get(job->info, VI_CAP) > 0;
    vports_port(port)->just_enabled &= !ib_get(job->info, VI_ENABLED);
    if (ib_get(job->info, VI_INDEX_TOP) > ib_get(job->info, VI_CAP))
        fail(job, "its highest index is beyond its capacity");
    else if (vports_mode(port) != VIRT_IGNORE &&
             (job->any_live || virtualization_differs(port, job->info)))
        ask_get(port, ATTR_VPORT_INFO, vport_modifier(0, 0), on_first_vport);
    else
        read_states(job);
}

static void read_from_start(struct vports_job *job)
{
    vport_list_clear(&job->read);
    job->at = job->block = 0;
    ask_get(job->port, ATTR_VIRTUALIZATION_INFO, 0, on_virtualization);
}

void vports_read(struct port *port)
{
    struct vports_port *own = vports_port(port);
    if (vports_job(port))
        return;

    struct vports_job *job = xmemdup(&(struct vports_job){.port = port}, sizeof(*job));
    guid_table_add(&vports_tenure(sweep_of(device_of(port)))->jobs, port->guid, job);
    device_enrol(device_of(port));
    if (!may_have_vports(port))
        return;
    if (vports_mode(port) == VIRT_ENABLE)
        job->found = vport_list_copy(vports_recorded(port));
    if (device_is_silent(device_of(port)) ||
        (vports_mode(port) == VIRT_IGNORE && !own->may_be_hazard &&
         !(port->hazards >> HAZARD_VIRTUAL_PORTS & 1)))
        return;
    /* A trap that comes from here on calls for another reading. */
    job->check = CHECK_UNANSWERED;
    job->in_full = own->doubted;
    job->renamed = own->renamed;
    own->renamed = 0;
    own->current = true;
    own->doubted = false;
    read_from_start(job);
}

void vports_discard_jobs(struct sweep *sweep)
{
    struct vports_tenure *tenure = vports_tenure(sweep);

    for (size_t i = 0; i < tenure->jobs.capacity; i++) {
        struct vports_job *job = tenure->jobs.slots[i].item;
        if (!job)
            continue;

        const struct port *port = topology_port(sweep->view->topology, tenure->jobs.slots[i].guid);
        if (port && !job->finished && sweep->round.phase) {
            vports_port(port)->current = false;
            vports_port(port)->doubted |= job->in_full;
            device_enrol(device_of(port));
        }
        vport_list_clear(&job->read);
        vport_list_clear(&job->found);
        vport_list_clear(&job->wanted);
    }
    guid_table_free_all(&tenure->jobs);
    guid_table_clear(&tenure->claims);
    tenure->admitted = 0;
}
