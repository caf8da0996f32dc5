#include "smd/features/vports/phases.h"

#include "smd/features/vports/plan.h"
#include "smd/features/vports/progress.h"
#include "smd/features/vports/publish.h"
#include "smd/features/vports/reading.h"
#include "smd/features/vports/writing.h"
#include "smd/program/ports.h"

/* One poll in so many reads a port's virtual ports in full, for tables that others have changed. */
#define POLLS_PER_AUDIT 256
/* A port that keeps sending traps must not put the poll of the others off for ever. */
#define POLL_YIELDS_FOR (500 * MSEC)

static const struct alarm_kind vports_waiting_alarm = {.name = "vports-waiting", .of_tenure = true};

const struct vport_list *vports_held(const struct port *port)
{
    return vports_job(port) ? &vports_job(port)->found : vports_recorded(port);
}

bool vports_are_unread(const struct port *port)
{
    return vports_settings(policy_of(device_of(port)))->virt_enabled == VIRT_ENABLE &&
           may_have_vports(port) && !vports_port(port)->examined;
}

/* What must be read. */

static enum virt_mode choose_mode(struct fabric *fabric)
{
    enum virt_mode mode = vports_settings(fabric->policy)->virt_enabled;
    struct error why;

    if (mode == VIRT_ENABLE && !fabric_may_use(fabric, &vports_table, &why)) {
        alarm_raise(&fabric->alarms, &vports_waiting_alarm, 0, "%s", why.text);
        return VIRT_IGNORE;
    }
    alarm_clear(&fabric->alarms, &vports_waiting_alarm, 0);
    return mode;
}

static void change_mode(struct sweep *sweep, enum virt_mode mode)
{
    vports_tenure(sweep)->mode = mode;
    alarm_clear_kind(&sweep->fabric->alarms, &vports_unchecked_alarm);
    alarm_clear_kind(&sweep->fabric->alarms, &vport_unserved_alarm);
    for (size_t i = 0; i < sweep->view->all.count; i++) {
        const struct port *port = sweep->view->all.items[i]->end;

        vports_port(port)->current = false;
        if (may_have_vports(port))
            device_enrol(device_of(port));
    }
}

/* A takeover moves the hosts first. Its second round comes to every port. */
static bool hosts_have_moved(const struct sweep *sweep)
{
    return sweep->view->duty != DUTY_TAKEOVER || sweep->tenure.doubting;
}

static void begin_round(struct sweep *sweep)
{
    struct vports_tenure *tenure = vports_tenure(sweep);
    enum virt_mode mode = choose_mode(sweep->fabric);

    vports_discard_jobs(sweep);
    if (mode != tenure->mode)
        change_mode(sweep, mode);
    if (tenure->swept_at != sweep->tenure.timers.swept_at) {
        tenure->swept_at = sweep->tenure.timers.swept_at;
        tenure->poll_is_due = mode == VIRT_ENABLE;
        tenure->poll++;
    }
}

static bool must_be_read(const struct port *port)
{
    const struct vports_port *own = vports_port(port);
    bool is_hazard = port->hazards >> HAZARD_VIRTUAL_PORTS & 1;

    if (vports_mode(port) == VIRT_ENABLE)
        return !own->current || vports_are_outdated(port);
    if (vports_mode(port) == VIRT_DISABLE)
        return !own->current || is_hazard;
    return !own->current && (own->may_be_hazard || is_hazard) &&
           (!hosts_come_first(sweep_of(device_of(port))) || vports_are_unread(port));
}

static void take_up(struct device *device)
{
    struct port *port = device->end;
    struct sweep *sweep = sweep_of(device);
    struct vports_port *own = vports_port(port);
    const struct vport *usurper = vports_find(sweep->fabric, port->guid);
    struct port *host = usurper ? topology_port(sweep->view->topology, usurper->port_guid) : NULL;
    bool is_live = may_have_vports(port);

    own->may_be_hazard |= is_live && sweep->tenure.doubting && own->doubts != sweep->tenure.doubts;
    own->doubts = sweep->tenure.doubts;
    if (host)
        vports_read(host);
    if ((is_live && must_be_read(port)) ||
        (vports_recorded(port)->count && (!is_live || vports_mode(port) != VIRT_ENABLE)))
        vports_read(port);
}

static bool may_have_orphans(const struct sweep *sweep)
{
    return sweep->view->news & NEWS_DEPARTURE && vports_count(sweep->fabric);
}

static void begin_departures(struct sweep *sweep)
{
    vports_tenure(sweep)->departures.state = PASS_NEW;
}

/* By comparing, so that a port that left while there was no master is noticed too. */
static bool drop_orphans(struct sweep *sweep)
{
    struct sorted_pass *pass = &vports_tenure(sweep)->departures;
    struct slice slice = {0};

    while (sorted_next(vports_all(sweep->fabric), KEY_GUID_SIZE, pass, &slice))
        if (!topology_port(sweep->view->topology, ib_get(pass->key, KEY_GUID)))
            vports_publish(sweep, ib_get(pass->key, KEY_GUID), &(struct vport_list){0});
    return pass->state == PASS_OVER;
}

/* Traps get lost, so each light sweep asks for VPortStateChange. */

static bool poll_is_due(const struct sweep *sweep)
{
    return vports_tenure(sweep)->poll_is_due && !hosts_come_first(sweep);
}

static void begin_poll(struct sweep *sweep)
{
    vports_tenure(sweep)->poll_is_due = false;
}

static void on_polled(struct port *port, const struct mad_result *result)
{
    if (result->outcome == MAD_LOST)
        device_fail(device_of(port), VPORTS_FAILURE);
    else if (result->outcome == MAD_REFUSED || virtualization_differs(port, result->data))
        vports_read(port);
}

static void poll_port(struct device *device)
{
    struct port *port = device->end;
    struct vports_port *own = vports_port(port);
    struct vports_tenure *tenure = vports_tenure(sweep_of(device));

    if (own->poll == tenure->poll || (own->current && !own->has_room) || !may_have_vports(port) ||
        device_is_troubled(device) || vports_job(port))
        return;
    /* News from the fabric goes first. The next round takes the poll up again. */
    if (round_has_sequel(sweep_of(device)) &&
        device->view->now < tenure->swept_at + POLL_YIELDS_FOR) {
        tenure->poll_is_due = true;
        return;
    }
    own->poll = tenure->poll;
    own->doubted |= (random_next(&(uint64_t){port->guid}) + tenure->poll) % POLLS_PER_AUDIT == 0;
    if (own->doubted || must_be_read(port))
        vports_read(port);
    else
        ask_get(port, ATTR_VIRTUALIZATION_INFO, 0, on_polled);
}

/* The jobs. */

static bool has_jobs(const struct sweep *sweep)
{
    return vports_tenure(sweep)->jobs.count > 0;
}

static void run_job(const struct device *device, void (*work)(struct vports_job *))
{
    if (vports_job(device->end))
        work(vports_job(device->end));
}

static void release(struct device *device)
{
    run_job(device, vports_release);
}

static void plan(struct device *device)
{
    run_job(device, vports_plan);
}

static void write_tables(struct device *device)
{
    run_job(device, vports_write_tables);
}

static void activate(struct device *device)
{
    run_job(device, vports_activate);
}

static bool records_have_changed(const struct sweep *sweep)
{
    return vports_tenure(sweep)->top_version != vports_version(sweep->fabric);
}

static uint16_t find_top_lid(struct sweep *sweep)
{
    const struct sorted *all = vports_all(sweep->fabric);
    uint16_t top = 0;

    vports_tenure(sweep)->top_version = vports_version(sweep->fabric);
    for (size_t i = 0; i < all->count; i++)
        top = MAX(top, ((const struct vport_list *)all->items[i])->top_lid);
    return top;
}

static void follow_top_lid(struct sweep *sweep)
{
    uint16_t before = highest_lid(sweep);

    sweep->tenure.further_top = find_top_lid(sweep);
    if (highest_lid(sweep) == before)
        return;
    devices_enrol_switches(sweep->view);
    sweep->round.eventful = true;
}

static bool is_at_work(const struct sweep *sweep)
{
    return has_jobs(sweep) ||
           (vports_tenure(sweep)->mode != VIRT_IGNORE && hosts_have_moved(sweep));
}

static void conclude(struct device *device)
{
    struct port *port = device->end;
    struct vports_job *job = vports_job(port);

    if (job) {
        vports_publish(sweep_of(device), port->guid, &job->wanted);
        job->finished = true;
    }
    if (vports_mode(port) == VIRT_IGNORE || !may_have_vports(port) || device_is_silent(device))
        return;
    /* This round has only just made the port Active. */
    if (!vports_port(port)->current && (!job || job->check == CHECK_NOT_MADE))
        vports_want(sweep_of(device), port->guid);
    if (!device->failure && !device_needs_pointing(device))
        vports_reregister(port);
}

static const struct phase phases[] = {
    {STAGE_ENROL, "reading virtual ports", may_have_orphans, begin_departures,
     .step = drop_orphans},
    {STAGE_ENROL, "reading virtual ports", hosts_have_moved, begin_round, .visit = take_up},
    {STAGE_ENROL, "reading virtual ports", poll_is_due, begin_poll, poll_port, .everyone = true},
    {STAGE_ENROL, "planning", has_jobs, .visit = release},
    {STAGE_PLAN, "planning", has_jobs, .visit = plan},
    {STAGE_PLAN, "planning", records_have_changed, .begin = follow_top_lid},
    {STAGE_TABLES, "writing port tables", has_jobs, .visit = write_tables},
    {STAGE_ACTIVATE, "activating virtual ports", has_jobs, .visit = activate},
    {STAGE_POINT, "activating virtual ports", is_at_work, .visit = conclude,
     .end = vports_discard_jobs},
    {0},
};

/* Reregistration. Nothing says that a port passes ClientReregister on to its virtual ports. */

static struct port *port_with_vports(const struct sm *sm, uint64_t port_guid)
{
    return vports_of(sm->fabric, port_guid)->count ? topology_port(sweep_view(sm->sweep), port_guid)
                                                   : NULL;
}

static void told_to_reregister(struct sm *sm, uint64_t port_guid)
{
    struct port *port = port_with_vports(sm, port_guid);

    if (!port || vports_settings(sm->fabric->policy)->virt_enabled != VIRT_ENABLE)
        return;
    vports_port(port)->owes_reregistration = true;
    vports_reregister(port);
}

static bool is_renewing(const struct sm *sm, uint64_t port_guid)
{
    const struct port *port = port_with_vports(sm, port_guid);

    return port && vports_port(port)->owes_reregistration;
}

static void begin_tenure(struct sweep *sweep)
{
    sweep->tenure.further_top = find_top_lid(sweep);
}

static uint64_t hazard_cause(const struct policy *policy, enum hazard hazard)
{
    return hazard == HAZARD_VIRTUAL_PORTS ? vports_settings(policy)->virt_enabled : 0;
}

const struct program_hooks vports_program = {
    .phases = phases,
    .tenure_size = sizeof(struct vports_tenure),
    .begin = begin_tenure,
    .end = vports_discard_jobs,
    .hazard_cause = hazard_cause,
    .told_to_reregister = told_to_reregister,
    .is_renewing = is_renewing,
    .grants_changed = progress_note_grant,
    .pkey_progress = progress_of_pkey,
};

static void port_doubted(struct port *port)
{
    vports_port(port)->current = false;
    vports_port(port)->doubted = true;
}

static void port_fell(struct port *port)
{
    struct alarms *alarms = &view_of(port)->fabric->alarms;

    vports_port(port)->just_enabled = vports_port(port)->owes_reregistration = false;
    alarm_clear(alarms, &vports_unchecked_alarm, port_subject(port));
}

const struct discovery_hooks vports_discovery = {
    .device_size = sizeof(struct vports_port),
    .port_doubted = port_doubted,
    .port_fell = port_fell,
};
