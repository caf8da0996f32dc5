#include "smd/program/phases.h"

#include "smd/program/attributes.h"
#include "smd/program/copy.h"
#include "smd/program/hazards.h"
#include "smd/program/ports.h"
#include "smd/program/publish.h"
#include "smd/program/refusals.h"
#include "smd/program/round.h"
#include "smd/program/switches.h"
#include "smd/program/wanted.h"
#include "smd/topology/look.h"
#include "smd/topology/reach.h"

#define SEQUELS_MAX 5

/* A takeover points the fabric at this master before anything is committed. */

static void prepare_takeover(struct sweep *sweep)
{
    uint16_t moving = sweep->fabric->policy->master_sm_lid;

    sweep->tenure.sm_lid = moving ? moving : device_work(sweep->view->own)->lids.lid;
    FOR_EACH_LISTED (device, &sweep->view->all) {
        if (device_work(device)->lids.lid)
            sweep->tenure.linear_top =
                MAX(sweep->tenure.linear_top, lid_range_end(device_work(device)->lids) - 1);
        /* A master that came and went may have left its own LID, and never published that. */
        if (!moving && device->end->known)
            seen(device->end)->marks |= MARK_CONFIRM;
        if (moving && device_work(device)->lids.lid == moving)
            device_want(device, LOOK_PORTS);
    }
    device_want(sweep->view->own, LOOK_PORTS);
}

static void check_switch(struct device *device)
{
    if (is_switch(device->end))
        device_inspect(device, LOOK_CHECK);
}

/* Hosts need not wait for a commit if the routes that the replica holds still lead to us. */
static bool may_point_early(const struct sweep *sweep)
{
    return takeover_inherits(sweep) && !sweep->tenure.doubting &&
           !(sweep->view->news & NEWS_SWITCHES) && !reach_is_isolated(sweep->view) &&
           port_lid(sweep->view->own->end) == sweep->tenure.sm_lid &&
           !sweep->fabric->policy->master_sm_lid &&
           port_state(sweep->view->own->end) == PORT_ACTIVE;
}

static void point_host(struct device *device)
{
    if (!is_switch(device->end) && is_reachable(device))
        ports_point(device);
}

static bool may_claim_switches(const struct sweep *sweep)
{
    return takeover_inherits(sweep) && !reach_is_isolated(sweep->view);
}

/* A switch's traps have gone astray until now, so its PortStateChange is read again. */
static void claim_switch(struct device *device)
{
    if (is_switch(device->end) && device_needs_pointing(device) && is_reachable(device)) {
        ports_point(device);
        check_switch(device);
    }
}

/* Hosts need not wait for the round that takes master_sm_lid from the old master's port. */
static bool has_moved_lid(const struct sweep *sweep)
{
    return takeover_inherits(sweep) && !sweep->tenure.doubting && !round_has_sequel(sweep) &&
           sweep->fabric->policy->master_sm_lid &&
           port_lid(sweep->view->own->end) == sweep->tenure.sm_lid;
}

static void announce_if_pointed(struct sweep *sweep)
{
    FOR_EACH_LISTED (device, &sweep->view->all)
        if (device_needs_pointing(device) && !device->failure && !device_is_silent(device) &&
            is_reachable(device))
            return;
    if (sweep_take_owed(sweep, OWED_HOSTS_MOVED))
        sweep->owner.hosts_moved(sweep->owner.context);
}

/* Looking. */

static bool owes_full_look(const struct sweep *sweep)
{
    return sweep->tenure.owed & OWED_FULL_LOOK;
}

static void begin_full_look(struct sweep *sweep)
{
    sweep->round.full = true;
}

static void mark_everything(struct device *device)
{
    device_enrol(device);
    if (device->end->guid)
        device_mark(device, LOOK_EVERYTHING);
}

static void begin_looking(struct sweep *sweep)
{
    if (sweep->round.full)
        sweep->tenure.owed &= ~OWED_FULL_LOOK;
    look_begin(sweep->view, sweep->round.full);
}

/*
 * A takeover moves master_sm_lid before it asks anything of another manager's port, which may be
 * dead. That port can keep the LID for one more round, because no route leads there any longer.
 */
static bool look(struct sweep *sweep)
{
    bool moves = sweep->view->duty == DUTY_TAKEOVER && !sweep->tenure.doubting;

    return look_step(sweep->view, moves ? sweep->fabric->policy->master_sm_lid : 0);
}

static void note_isolation(struct sweep *sweep)
{
    struct view *view = sweep->view;

    if (view->isolated == reach_is_isolated(view))
        return;
    view->isolated = !view->isolated;
    view->news |= NEWS_MANAGERS;
    if (sweep_is_leading(sweep) && view->isolated) {
        log_warning("nothing answers beyond our own port; the fabric is left as it is");
        sweep->tenure.owed &= ~OWED_FULL_LOOK;
    } else if (sweep_is_leading(sweep)) {
        /* Anything may have happened meanwhile. */
        sweep_owe(sweep, OWED_FULL_LOOK);
    }
    sweep->round.outdated = sweep_is_leading(sweep) && !view->isolated;
}

static void judge(struct device *device)
{
    refusals_judge(device);
    /* Links that a switch left short of Active must leave the routes, or may return to them. */
    if (device_judge(device) && is_switch(device->end))
        sweep_of(device)->tenure.owed |= OWED_ROUTES;
}

/* Switches that had nothing to tell leave the round. */
static void dismiss_unchanged(struct device_list *list)
{
    size_t kept = 0;

    FOR_EACH_LISTED (device, list)
        if (device->enrolment == ENROLLED_TO_CHECK && !device->due && !device->dirty &&
            !device_work(device)->unsettled && !device->distrusted && !device->reported &&
            !device->failures && !device->misses && !device_needs_pointing(device))
            judge(device);
        else
            list->items[kept++] = device;
    list->count = kept;
}

static void conclude_looking(struct sweep *sweep)
{
    struct view *view = sweep->view;

    note_isolation(sweep);
    if (sweep->round.outdated)
        return;
    if (!view->isolated || !sweep_is_leading(sweep))
        look_prune(view);
    dismiss_unchanged(&view->enrolled);
    if (!sweep_is_leading(sweep)) {
        sweep->view->duty = DUTY_NONE;
        sweep->surveyed_at = view->now;
        view->news |= NEWS_MANAGERS;
    }
    if (view->news & NEWS_MANAGERS) {
        view->news &= ~NEWS_MANAGERS;
        sweep->owner.discovered(sweep->owner.context);
    }
}

/* Planning. */

static void begin_planning(struct sweep *sweep)
{
    struct sweep_tenure *tenure = &sweep->tenure;

    wanted_follow_modes(sweep);
    if (sweep_take_owed(sweep, OWED_PLAN) ||
        (tenure->owed & OWED_HOSTS_MOVED && !sweep->fabric->policy->master_sm_lid))
        devices_enrol_all(sweep->view);
    sweep->round.eventful = sweep_take_owed(sweep, OWED_ROUTES) ||
                            tenure->owed & (OWED_SUBNET_UP | OWED_REBALANCE) || tenure->doubting ||
                            sweep->view->news & NEWS_DEPARTURE;
}

/* Returns whether any of them must be written. */
static bool plan_ports(struct device *device)
{
    bool has_work = false;

    FOR_EACH_PORT (port, device) {
        has_work = has_work || port_differs(port);
        if (!has_work || port->refused)
            has_work |= attributes_plan(port);
        if (port->peer && port_state(port->peer) != PORT_ACTIVE)
            device_enrol(device_of(port->peer));
    }
    return has_work;
}

static void plan(struct device *device)
{
    struct sweep *sweep = sweep_of(device);
    struct device_work *work = device_work(device);
    struct port *end = device->end;
    bool has_work = plan_ports(device), gets_new_lid = port_lid(end) != work->lids.lid;

    sweep->round.writes_ports |=
        has_work && !(port_is_cluster_members(end) && device_carries_traffic(device));
    sweep->round.moves_lids |= end->in_service && gets_new_lid;
    if (sweep->tenure.doubting && device_carries_traffic(device))
        sweep->tenure.owed |= OWED_PUT_OFF;
    /* A port that could not be read is published with its new LID all the same. */
    work->unsettled |= has_work || device->has_change || (device->due && gets_new_lid);
    device->dirty |= work->unsettled; /* it is published with what it is to get */
    reregistration_plan(device);
    sweep->round.eventful |= device->dirty || device->distrusted || switch_differs(device) ||
                             device_needs_pointing(device);
}

/* Settling. */

/* The SA has to know the MTU of a host before the host's first request. */
static void publish_host(struct device *device)
{
    if (!is_switch(device->end))
        publish_device(device);
}

static void settle(struct device *device)
{
    struct port *end = device->end;
    bool in_service = device_is_known(device) && device_work(device)->lids.lid &&
                      (is_switch(end) || port_state(end) == PORT_ACTIVE) &&
                      (end->in_service || port_lid(end) == device_work(device)->lids.lid);
    bool unsettled = device_work(device)->unsettled && device->due;

    device->dirty |= in_service != end->in_service || unsettled != device_work(device)->unsettled;
    end->in_service = in_service;
    device_work(device)->unsettled = unsettled;
    publish_device(device);
}

static void conclude(struct sweep *sweep)
{
    struct sweep_tenure *tenure = &sweep->tenure;

    FOR_EACH_LISTED (device, &sweep->view->enrolled)
        judge(device);
    sweep->view->enrolled.count = 0;
    if (sweep->round.tables_only)
        return;
    if (!round_is_routine(sweep))
        hazards_review(sweep);
    sweep->sweeps += sweep->round.eventful;
    if (sweep->view->duty == DUTY_TAKEOVER) {
        sweep->view->duty = DUTY_SERVICE;
        tenure->owed |= OWED_PUT_OFF;
    }

    /* Devices that get another try are waited for, but a fabric that never rests is not. */
    if (round_has_sequel(sweep) && ++tenure->sequels < SEQUELS_MAX)
        return;
    tenure->sequels = 0;
    tenure->hazards.resetting_links = false;
    sweep->view->duty = DUTY_SERVICE;
    if (sweep_take_owed(sweep, OWED_SUBNET_UP)) {
        const char *shortfall = alarms_shortfall(&sweep->fabric->alarms);

        if (shortfall)
            log_warning("SUBNET UP, but not all of it is programmed: see the alarm %s", shortfall);
        else
            log_notice("SUBNET UP");
    }
    if (sweep_take_owed(sweep, OWED_HOSTS_MOVED))
        sweep->owner.hosts_moved(sweep->owner.context);
    if (tenure->doubting && !owes_full_look(sweep)) {
        tenure->doubting = tenure->hazards.inheriting = false;
        sweep->owner.verified(sweep->owner.context);
    }
    if (!tenure->doubting && sweep_take_owed(sweep, OWED_PUT_OFF))
        tenure->owed |= OWED_PLAN;
}

static const struct phase core_phases[] = {
    {STAGE_LOAD, "loading", .step = copy_load, .reads_only = true},
    {STAGE_LOAD, "taking over", takeover_inherits, prepare_takeover, check_switch,
     .everyone = true},
    {STAGE_MARK, "discovering", owes_full_look, begin_full_look, mark_everything, .everyone = true,
     .reads_only = true},
    {STAGE_LOOK, "discovering", .begin = begin_looking, .step = look, .reads_only = true},
    {STAGE_CLAIM, "moving hosts", may_point_early, .visit = point_host, .everyone = true},
    {STAGE_CLAIM, "taking over", may_claim_switches, .visit = claim_switch, .everyone = true},
    {STAGE_CLAIM, "taking over", may_point_early, .end = announce_if_pointed},
    {STAGE_CLAIM, "discovering", .end = conclude_looking, .reads_only = true},
    {STAGE_ENROL, "assigning LIDs", .begin = begin_planning},
    {STAGE_PLAN, "planning", .visit = plan, .for_tables = true},
    {STAGE_PUBLISH, "publishing", round_is_eventful, withdraw_begin, .step = withdraw_step},
    {STAGE_PUBLISH, "publishing", round_is_eventful, .visit = publish_device, .for_tables = true},
    {STAGE_REPLICATE, "committing", round_is_eventful, intent_mark, .step = intent_is_safe_or_late,
     .waits = true, .for_tables = true},
    {STAGE_COMMIT, "committing", round_is_eventful, .step = intent_await, .waits = true,
     .for_tables = true},
    {STAGE_ADDRESS, "configuring switches", round_is_eventful, .visit = switch_configure},
    {STAGE_ADDRESS, "addressing ports", round_is_eventful, .visit = ports_configure_end},
    {STAGE_LINKS, "configuring links", round_is_eventful, .visit = ports_configure_links,
     .for_tables = true},
    {STAGE_ARM, "configuring links", round_is_eventful, .visit = ports_judge, .for_tables = true},
    {STAGE_ARM, "arming ports", round_is_eventful, .visit = ports_arm},
    {STAGE_ARM, "routing", round_is_eventful, .visit = publish_host},
    {STAGE_ACTIVATE, "activating links", round_is_eventful, .visit = ports_activate_near},
    {STAGE_ACTIVATE, "activating hosts", round_is_eventful, .visit = ports_activate_host},
    {STAGE_POINT, "moving hosts", round_is_eventful, .visit = ports_point, .for_tables = true},
    {STAGE_POINT, "moving hosts", has_moved_lid, .end = announce_if_pointed},
    {STAGE_SETTLE, "publishing", round_is_eventful, .visit = settle, .for_tables = true},
    {STAGE_SETTLE, "publishing", .end = conclude, .for_tables = true},
    {0},
};

static void add_stage(struct sweep *sweep, size_t *count, const struct phase *phases,
                      enum stage stage)
{
    for (; phases->stage; phases++)
        if (phases->stage == stage) {
            assert(*count < PHASES_MAX);
            sweep->phases[(*count)++] = *phases;
        }
}

void phases_gather(struct sweep *sweep)
{
    size_t count = 0;

    for (enum stage stage = STAGE_LOAD; stage < STAGE_END; stage++) {
        const char *name = stage == STAGE_LINKS ? "configuring links" : "writing port tables";
        const struct phase writing[2] = {{stage, name, round_is_eventful, .visit = attributes_write,
                                          .for_tables = stage == STAGE_TABLES}};
        const struct attribute *const *attribute = sweep->attributes;

        add_stage(sweep, &count, core_phases, stage);
        FOR_EACH_PROGRAM_HOOK (hooks, sweep, phases)
            add_stage(sweep, &count, hooks->phases, stage);
        while (*attribute && (*attribute)->stage != stage)
            attribute++;
        if (*attribute)
            add_stage(sweep, &count, writing, stage);
    }
}
