#include "tests/support/verdict.h"

#include "smd/features/multicast/groups.h"
#include "smd/features/sharing/sharing.h"
#include "smd/ib/sa_wire.h"
#include "tests/model/judge.h"
#include "tests/support/ledger.h"

#define LOOK_INTERVAL (50 * MSEC)

static bool can_talk(const struct machine *from, const struct machine *to)
{
    return from->members >> to->index & 1 && from->keys & to->keys &&
           from->connections[to->index].fault == NETWORK_SOUND;
}

static bool should_follow(const struct machine *machine, const struct machine *master)
{
    return machine_is_running(machine) && !machine->stopping && !machine->disk.fault &&
           can_talk(machine, master) && can_talk(master, machine) &&
           model_same_subnet(machine->port, master->port);
}

/* `whole` becomes whether every machine has joined, so that nothing is left to merge. */
static bool judge_standbys(const struct machine *master, bool *whole, struct error *why)
{
    const struct node_status *lead = master->status.self;

    *whole = true;
    for (size_t i = 0; i < master->bed->machine_count; i++) {
        const struct machine *machine = &master->bed->machines[i];

        if (machine == master)
            continue;
        if (!should_follow(machine, master)) {
            *whole = false;
            continue;
        }
        const struct node_status *self = machine->status.self;
        if (self->state != SM_STANDBY || !self->in_sync || self->epoch != lead->epoch ||
            self->sequence != lead->sequence)
            return fail_with(why, "standby not in sync: %s, under %s (%s)", machine->name,
                             master->name, self->why);
    }
    return true;
}

static bool may_serve_hosts(const struct machine *master, uint16_t lid)
{
    for (size_t i = 0; i < master->bed->machine_count; i++) {
        const struct machine *machine = &master->bed->machines[i];

        if (machine != master && should_follow(machine, master) && model_lid(machine->port) == lid)
            return !machine->status.self->drained;
    }
    return lid == model_lid(master->port);
}

/* As model_judge_all, but an adapter with no subnet manager may point at a standby. */
static bool judge_shared_fabric(const struct machine *master, struct error *why)
{
    const struct model *model = master->bed->model;

    for (size_t i = 0; i < model->node_count; i++) {
        const struct model_port *port = model_end_port(&model->nodes[i]->ports[1]);
        uint16_t lid = ib_get(port->info, PI_SM_LID);
        bool is_host = port->number && !(ib_get(port->info, PI_CAPABILITIES) & CAP_IS_SM);

        if (model_same_subnet(master->port, port) &&
            !(is_host ? may_serve_hosts(master, lid) : lid == model_lid(master->port)))
            return fail_with(why, "port misdirected: %s has MasterSMLID %u, under master %s",
                             port->node->description, lid, master->name);
    }
    return model_judge_active(master->port, why) && model_judge_reachable(master->port, why) &&
           model_judge_credit_loops(master->port, why);
}

static bool judge_fabric(const struct machine *master, struct error *why)
{
    return sharing_is_on(machine_fabric(master)->policy) ? judge_shared_fabric(master, why)
                                                         : model_judge_all(master->port, why);
}

/* The top two bits of an MTU or a rate are its selector. */
static bool holds_values(const uint8_t *record, const struct group_settings *values)
{
    return ib_get(record, MC_QKEY) == values->qkey && ib_get(record, MC_MTU) % 64 == values->mtu &&
           ib_get(record, MC_RATE) % 64 == values->rate && ib_get(record, MC_SL) == values->sl &&
           ib_get(record, MC_TCLASS) == values->tclass &&
           ib_get(record, MC_FLOW_LABEL) == values->flow_label;
}

static bool judge_membership(const struct machine *master, const struct host *host, unsigned index,
                             struct error *why)
{
    const struct fabric *fabric = machine_fabric(master);
    const struct host_group *own = &host->groups[index];
    const char *name = host->port->node->description;
    uint16_t mlid = fabric_mlid_of(fabric, host, index);

    if (own->forgotten && mlid)
        return fail_with(why, "membership kept: %s has forgotten group %u, and %s has not", name,
                         index, master->name);
    if (!own->joined)
        return true;
    if (mlid != own->mlid)
        return fail_with(why, "membership lost: %s has MLID 0x%x for group %u, and %s 0x%x", name,
                         own->mlid, index, master->name, mlid);
    if (!holds_values(own->record, &groups_find(fabric, own->record)->settings))
        return fail_with(why, "values outdated: those of group %u at %s are not %s's", index, name,
                         master->name);
    return true;
}

static bool judge_host(const struct machine *master, const struct host *host, bool with_services,
                       struct error *why)
{
    const struct fabric *fabric = machine_fabric(master);
    const char *name = host->port->node->description;
    uint16_t sm_lid = ib_get(model_physical_port(host->port)->info, PI_SM_LID);

    if (host->sm_lid != sm_lid)
        return fail_with(why, "host stranded: %s asks LID %u, but master %s points it at %u", name,
                         host->sm_lid, master->name, sm_lid);
    if (model_state(host->port) != PORT_ACTIVE ||
        model_trace(master->port, model_lid(host->port)) != model_physical_port(host->port))
        return fail_with(why, "guest not served: on %s, in state %u with LID %u", name,
                         model_state(host->port), model_lid(host->port));
    if (!host_is_settled(host))
        return fail_with(why, "host not served: %s, last status 0x%x", name, host->last_status);
    for (unsigned i = 0; i < HOST_GROUPS_MAX; i++)
        if (!judge_membership(master, host, i, why))
            return false;
    for (unsigned i = 0; with_services && i < HOST_SERVICES_MAX; i++)
        if (host->services[i].registered && !fabric_has_service(fabric, host, i))
            return fail_with(why, "service lost: %s lacks %u of %s", master->name, i, name);
    return true;
}

static bool judge_groups(struct host *const *hosts, size_t count, struct error *why)
{
    struct model_port **members = xcalloc(count + 1, sizeof(*members));
    bool good = true;

    for (unsigned group = 0; good && group < HOST_GROUPS_MAX; group++) {
        size_t joined = 0;
        uint16_t mlid = 0;

        for (size_t i = 0; i < count; i++) {
            struct model_port *port = model_physical_port(hosts[i]->port);
            size_t at = 0;

            if (!hosts[i]->groups[group].joined || hosts[i]->groups[group].send_only)
                continue;
            /* An adapter copies a packet to its own virtual ports. */
            while (at < joined && members[at] != port)
                at++;
            members[at] = port;
            joined += at == joined;
            mlid = hosts[i]->groups[group].mlid;
        }
        good = model_judge_multicast(mlid, members, joined, why);
    }
    free(members);
    return good;
}

/* The caller frees the list. */
static struct host **hosts_of(const struct machine *master, size_t *count)
{
    const struct testbed *bed = master->bed;
    struct host **hosts = xcalloc(bed->host_count + 1, sizeof(*hosts));

    *count = 0;
    for (size_t i = 0; i < bed->host_count; i++)
        if (model_same_subnet(master->port, bed->hosts[i]->port))
            hosts[(*count)++] = bed->hosts[i];
    return hosts;
}

static bool judge_subnet(const struct machine *master, struct error *why)
{
    const struct manager_status *status = &master->status;
    bool whole;
    size_t count;

    if (!status->subnet_up || !status->hosts_moved || status->in_doubt || master->stopping)
        return fail_with(why, "master not ready: %s: subnet up %d, hosts moved %d, in doubt %d",
                         master->name, status->subnet_up, status->hosts_moved, status->in_doubt);
    if (!judge_standbys(master, &whole, why) || !judge_fabric(master, why))
        return false;

    struct host **hosts = hosts_of(master, &count);
    bool good = true;
    for (size_t i = 0; good && i < count; i++)
        good = judge_host(master, hosts[i], whole && !master->bed->stores_failed, why);
    good = good && judge_groups(hosts, count, why);
    free(hosts);
    return good;
}

static bool leads(const struct machine *machine)
{
    return machine_is_master(machine) && !machine->frozen;
}

static bool judge_machine(const struct machine *machine, struct error *why)
{
    const struct testbed *bed = machine->bed;
    unsigned masters = 0;

    if (model_state(machine->port) == PORT_DOWN)
        return !leads(machine) || fail_with(why, "master without a link: %s", machine->name);
    for (size_t i = 0; i < bed->machine_count; i++)
        masters +=
            leads(&bed->machines[i]) && model_same_subnet(machine->port, bed->machines[i].port);
    if (masters != 1)
        return fail_with(why, "%s: in the subnet of %s (%s)", masters ? "two masters" : "no master",
                         machine->name, machine->status.self->why);
    return !leads(machine) || judge_subnet(machine, why);
}

bool testbed_judge(struct testbed *bed, struct error *why)
{
    if (bed->broken)
        return fail_with(why, "%s", bed->breach.text);
    for (size_t i = 0; i < bed->machine_count; i++) {
        const struct machine *machine = &bed->machines[i];

        if (machine->stopping)
            return fail_with(why, "still stopping: %s", machine->name);
        if (machine_is_running(machine) && !judge_machine(machine, why))
            return false;
    }
    return true;
}

/* Each host asks for the path to the next, which must lead to that one's LID. */
static bool judge_paths(struct machine *master, struct error *why)
{
    size_t count;
    struct host **hosts = hosts_of(master, &count);
    bool good = true;

    for (size_t i = 0; i < count; i++) {
        memset(hosts[i]->path, 0, sizeof(hosts[i]->path));
        host_query_path(hosts[i], hosts[(i + 1) % count]->port);
    }
    testbed_run(master->bed, 5 * MSEC);
    for (size_t i = 0; good && i < count; i++)
        if (ib_get(hosts[i]->path, IB_FIELD(320, 16)) != model_lid(hosts[(i + 1) % count]->port))
            good = fail_with(why, "no path: for %s, last status 0x%x",
                             hosts[i]->port->node->description, hosts[i]->last_status);
    free(hosts);
    return good;
}

static bool is_settled(struct testbed *bed, struct error *why)
{
    if (!testbed_judge(bed, why))
        return false;
    for (size_t i = 0; i < bed->machine_count; i++)
        if (leads(&bed->machines[i]) && !judge_paths(&bed->machines[i], why))
            return false;
    return testbed_judge(bed, why);
}

bool testbed_settle(struct testbed *bed, usec_t patience, struct error *why)
{
    usec_t start = testbed_now(bed);

    do {
        testbed_run(bed, MAX(LOOK_INTERVAL, (testbed_now(bed) - start) / 8));
        if (is_settled(bed, why))
            return true;
    } while (!bed->broken && testbed_now(bed) < start + patience);
    return false;
}
