/*
 * One round: read what is marked, plan, commit, write the difference. Bring-up, repair, a policy
 * change and a takeover run the same phases, over different devices. Each phase waits for the last.
 */
#include "smd/program/round.h"

#include "smd/features/lids/settings.h"
#include "smd/features/qos/settings.h"

#define SEQUELS_MAX 5

static void announce_hosts_moved(struct sweep *sweep)
{
    sweep->owes_hosts_moved = false;
    sweep->env.hooks.hosts_moved(sweep->env.hooks.context);
}

static void start_forwarder(struct sweep *sweep)
{
    if (!sweep->forwarding)
        forward_start(sweep->forward);
    sweep->forwarding = true;
}

/* Taking over. */

static bool inherits(const struct sweep *sweep)
{
    return sweep->taking_over && !sweep->full && sweep->own;
}

static void prepare_takeover(struct sweep *sweep)
{
    uint16_t moving = sweep->fabric->policy->master_sm_lid;

    start_forwarder(sweep);
    sweep->sm_lid = moving ? moving : sweep->own->lids.lid;
    sweep->multicast_top = forward_multicast_top(sweep->forward);
    for (size_t i = 0; i < sweep->all.count; i++) {
        struct device *device = sweep->all.items[i];

        if (device->lids.lid)
            sweep->linear_top = MAX(sweep->linear_top, lid_range_end(device->lids) - 1);
        /* A master that came and went may have left its own LID, and never published that. */
        notes_of(device->end)->recheck = !moving && device->end->known;
        if (moving && device->lids.lid == moving)
            device_want(device, LOOK_PORTS);
    }
    device_want(sweep->own, LOOK_PORTS);
}

static void check_switch(struct device *device)
{
    if (is_switch(device->end)) {
        device_mark(device, LOOK_CHECK);
        device_enqueue(device);
    }
}

/* Hosts need not wait for a commit if the routes that the replica holds still lead to us. */
static bool may_point_early(const struct sweep *sweep)
{
    return inherits(sweep) && !sweep->doubting && !sweep->routes_changed &&
           !reach_is_isolated(sweep) && port_lid(sweep->own->end) == sweep->sm_lid &&
           !sweep->fabric->policy->master_sm_lid && port_state(sweep->own->end) == PORT_ACTIVE &&
           !forward_is_busy(sweep->forward);
}

static void point_host(struct device *device)
{
    if (!is_switch(device->end) && is_reachable(device))
        ports_point(device);
}

static bool may_claim_switches(const struct sweep *sweep)
{
    return inherits(sweep) && !reach_is_isolated(sweep);
}

/* Its traps have gone astray until now, so the next round reads its PortStateChange again. */
static void claim_switch(struct device *device)
{
    if (is_switch(device->end) && device_needs_pointing(device) && is_reachable(device)) {
        ports_point(device);
        check_switch(device);
    }
}

static void check_all_pointed(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->all.count; i++) {
        struct device *device = sweep->all.items[i];

        if (device_needs_pointing(device) && !device->failed && !device_is_silent(device) &&
            is_reachable(device))
            return;
    }
    if (sweep->owes_hosts_moved)
        announce_hosts_moved(sweep);
}

/* Hosts need not wait for the round that takes master_sm_lid from the old master's port. */
static bool has_moved_lid(const struct sweep *sweep)
{
    return inherits(sweep) && !sweep->doubting && !round_has_sequel(sweep) &&
           sweep->fabric->policy->master_sm_lid && port_lid(sweep->own->end) == sweep->sm_lid;
}

/* Between reading and planning. */

static bool is_full(const struct sweep *sweep)
{
    return sweep->full;
}

/* look_begin() would free them all in one turn. */
static void forget_tables(struct device *device)
{
    if (device->end->guid)
        device_mark(device, LOOK_TABLES);
}

static void begin_looking(struct sweep *sweep)
{
    if (sweep->quarantines_changed && sweep->mode == MODE_LEAD)
        flaps_apply_quarantines(sweep);
    sweep->quarantines_changed = false;
    look_begin(sweep);
}

static void note_isolation(struct sweep *sweep)
{
    bool isolated = reach_is_isolated(sweep);

    if (isolated == sweep->isolated)
        return;
    sweep->isolated = isolated;
    sweep->view_changed = true;
    if (sweep->mode != MODE_LEAD)
        return;
    if (isolated)
        log_warning("nothing answers beyond our own port; the fabric is left as it is");
    /* Anything may have happened meanwhile. */
    sweep->full = sweep->round.outdated = !isolated;
    sweep->round.routine &= isolated;
}

static void conclude_looking(struct sweep *sweep)
{
    note_isolation(sweep);
    if (sweep->round.outdated)
        return;
    if (!sweep->isolated || sweep->mode == MODE_SURVEY)
        devices_prune(sweep);
    devices_dismiss_unchanged(sweep);
    if (sweep->mode == MODE_SURVEY) {
        sweep->mode = MODE_STOPPED;
        sweep->surveyed_at = sweep->now;
        sweep->view_changed = true;
    }
    if (sweep->view_changed) {
        sweep->view_changed = false;
        sweep->env.hooks.discovered(sweep->env.hooks.context);
    }
}

/* Planning. */

static void begin_planning(struct sweep *sweep)
{
    bool top_moved;

    start_forwarder(sweep);
    top_moved = forward_multicast_top(sweep->forward) != sweep->multicast_top;
    sweep->multicast_top = forward_multicast_top(sweep->forward);
    for (size_t i = 0; top_moved && i < sweep->all.count; i++)
        if (is_switch(sweep->all.items[i]->end))
            device_enrol(sweep->all.items[i]);
    if (sweep->replan || reregistration_has_altered_groups(sweep) ||
        (sweep->owes_hosts_moved && !sweep->fabric->policy->master_sm_lid))
        devices_enrol_all(sweep);
    sweep->round.eventful |= sweep->reroute || sweep->departed || sweep->owes_subnet_up ||
                             sweep->doubting || sweep->rebalance;
    sweep->replan = sweep->reroute = sweep->multicast_top_due = false;
    sweep->round.intent.writes_ports = sweep->round.intent.moves_lids =
        sweep->round.intent.routing_ahead = false;
    addresses_begin(sweep);
}

static void adopt(struct device *device)
{
    hazards_prepare(device);
    addresses_adopt(device);
}

static void end_adopting(struct sweep *sweep)
{
    sweep->hazards.released = 0;
    seating_arrange(sweep);
}

static bool ports_may_have_left(const struct sweep *sweep)
{
    return sweep->lids_changed;
}

static bool lids_may_run_out(const struct sweep *sweep)
{
    return sweep->all.count << lids_settings(sweep->fabric->policy)->lmc > LID_UNICAST_MAX / 2;
}

/* A host without a LID is alone in that. A switch or a standby without one fails others too. */
static void assign_if_essential(struct device *device)
{
    if (is_switch(device->end) || port_capabilities(device->end) & CAP_IS_SM)
        addresses_assign(device);
}

static bool has_moved_hosts(const struct sweep *sweep)
{
    return !sweep->taking_over && !sweep->doubting;
}

static bool port_has_work(const struct port *port)
{
    return port_differs(port) || pkeys_differ(port) || qos_differs(port) || guids_differ(port) ||
           fdr10_differs(port);
}

static void plan(struct device *device)
{
    struct sweep *sweep = device->sweep;
    struct port *end = device->end;
    bool has_work = false;

    flaps_judge(device);
    notes_of(end)->aliases_pending = false;
    FOR_EACH_PORT (port, device) {
        if (!qos_settings(policy_of(device))->qos)
            refusal_note(port, REFUSED_SL_TO_VL | REFUSED_VL_ARBITRATION, 0);
        has_work = has_work || port_has_work(port);
        if (port->peer && port_state(port->peer) != PORT_ACTIVE)
            device_enrol(device_of(port->peer));
    }
    sweep->round.intent.writes_ports |=
        has_work && !(port_is_members(end) && device_carries_traffic(device));
    sweep->round.intent.moves_lids |= end->in_service && port_lid(end) != device->lids.lid;
    device->vendor_due |= sweep->doubting && device_carries_traffic(device);
    /* A port that could not be read is published with its new LID all the same. */
    has_work |= device->has_change || (device->due && port_lid(end) != device->lids.lid);
    device->unsettled |= has_work;
    device->dirty |= device->unsettled; /* it is published with the P_Keys that it is to get */
    reregistration_plan(device);
    sweep->round.eventful |= device->dirty || device->distrusted || switch_differs(device) ||
                             device_needs_pointing(device);
}

static bool is_eventful(const struct sweep *sweep)
{
    return sweep->round.eventful;
}

/* Writing. */

static void distrust(struct device *device)
{
    if (device->distrusted && !device->sweep->distrust_all)
        forward_distrust(device->sweep->forward, device->end->node->guid);
    device->distrusted = false;
}

static void begin_routing(struct sweep *sweep)
{
    if (sweep->routes_aged)
        reach_recompute(sweep);
    refusals_plan_detours(sweep);
    forward_begin_preparing(sweep->forward);
}

static void begin_routing_ahead(struct sweep *sweep)
{
    sweep->round.intent.routing_ahead = true;
    begin_routing(sweep);
}

static bool prepare_routing(struct sweep *sweep)
{
    return forward_prepare(sweep->forward);
}

static void route(struct sweep *sweep)
{
    if (sweep->distrust_all)
        forward_distrust(sweep->forward, 0);
    forward_route(sweep->forward, sweep->rebalance);
    sweep->distrust_all = sweep->rebalance = sweep->round.intent.routing_ahead = false;
}

static void write_tables(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        pkeys_write(notes_of(port));
        qos_write(notes_of(port));
        guids_write(notes_of(port));
    }
}

static void judge_writes(struct device *device)
{
    guids_judge(device);
    ports_judge(device);
}

static bool routes_are_written(struct sweep *sweep)
{
    return !forward_is_busy(sweep->forward);
}

/* A switch may still hold a multicast branch over such a link, which would close a loop. */
static bool opens_a_link_between_switches(const struct sweep *sweep)
{
    for (size_t i = 0; sweep->round.eventful && i < sweep->round.devices.count; i++)
        FOR_EACH_PORT (port, sweep->round.devices.items[i])
            if (is_switch(port) && port->peer && is_switch(port->peer) &&
                port_state(port) == PORT_ARMED)
                return true;
    return false;
}

static void await_trees(struct sweep *sweep)
{
    forward_await_trees(sweep->forward);
}

/* The SA has to know the MTU of a host before the host's first request. */
static void publish_host(struct device *device)
{
    if (!is_switch(device->end))
        publish_device(device);
}

static void settle(struct device *device)
{
    struct port *end = device->end;
    bool in_service = device_is_known(device) && device->lids.lid &&
                      (is_switch(end) || port_state(end) == PORT_ACTIVE) &&
                      (end->in_service || port_lid(end) == device->lids.lid);
    bool unsettled = device->unsettled && device->due;

    device->dirty |= in_service != end->in_service || unsettled != device->unsettled;
    end->in_service = in_service;
    device->unsettled = unsettled;
    publish_device(device);
}

/* Only ports that were running have any. */
static bool has_put_off_work(const struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->all.count; i++)
        if (sweep->all.items[i]->vendor_due)
            return true;
    return false;
}

static void announce_subnet_up(const struct sweep *sweep)
{
    if (alarms_shortfall(&sweep->fabric->alarms))
        log_warning("SUBNET UP, but not all of it is programmed: see the alarm %s",
                    alarms_shortfall(&sweep->fabric->alarms));
    else
        log_notice("SUBNET UP");
}

static void conclude(struct sweep *sweep)
{
    const struct sweep_hooks *hooks = &sweep->env.hooks;

    for (size_t i = 0; i < sweep->round.devices.count; i++)
        device_judge(sweep->round.devices.items[i]);
    sweep->round.devices.count = 0;
    if (!sweep->round.routine)
        hazards_review(sweep);
    sweep->sweeps += sweep->round.eventful;
    sweep->round.eventful = false;
    /* What was put off to let hosts move sooner. */
    sweep->replan |= sweep->taking_over;
    sweep->taking_over = false;

    /* Devices that get another try are waited for, but a fabric that never rests is not. */
    if (round_has_sequel(sweep) && ++sweep->round.sequels < SEQUELS_MAX)
        return;
    sweep->round.sequels = 0;
    sweep->hazards.resetting_links = false;
    if (sweep->owes_subnet_up)
        announce_subnet_up(sweep);
    sweep->owes_subnet_up = false;
    sweep->subnet_up = true;
    if (sweep->owes_hosts_moved)
        announce_hosts_moved(sweep);
    if (sweep->doubting && !sweep->full) {
        sweep->doubting = sweep->hazards.inheriting = false;
        sweep->replan |= has_put_off_work(sweep);
        hooks->verified(hooks->context);
    }
}

const struct phase round_phases[] = {
    {"loading", .step = load_step, .reads_only = true},
    {"taking over", inherits, prepare_takeover, check_switch, .everyone = true},
    {"discovering", is_full, .visit = forget_tables, .everyone = true, .reads_only = true},
    [PHASE_LOOK] = {"discovering", .begin = begin_looking, .step = look_step, .reads_only = true},
    {"moving hosts", may_point_early, .visit = point_host, .everyone = true},
    {"taking over", may_claim_switches, .visit = claim_switch, .everyone = true},
    {"taking over", may_point_early, .end = check_all_pointed},
    {"discovering", .end = conclude_looking, .reads_only = true},
    [PHASE_FIRST_PLAN] = {"assigning LIDs", .begin = begin_planning, .visit = adopt,
                          .end = end_adopting},
    {"assigning LIDs", ports_may_have_left, .step = reclaim_note_departures},
    {"assigning LIDs", lids_may_run_out, .visit = assign_if_essential},
    {"assigning LIDs", .visit = addresses_assign, .end = addresses_finish},
    {"reading P_Keys", .visit = pkeys_read},
    {"reading P_Keys", isolation_may_be_inherited, isolation_forget, isolation_note,
     isolation_inherit, .everyone = true, .waits = true},
    {"looking for hazards", has_moved_hosts, .visit = vendor_read},
    {"looking for hazards", .visit = harm_examine},
    {"planning", .visit = plan},
    {"publishing", is_eventful, withdraw_begin, .step = withdraw_step},
    {"publishing", is_eventful, .visit = publish_device},
    {"publishing", reregistration_has_altered_groups, .step = reregistration_unmark_groups},
    {"committing", is_eventful, intent_mark, .step = intent_is_safe_or_late, .waits = true},
    {"routing", intent_lets_routes_go_ahead, begin_routing_ahead, distrust, prepare_routing,
     .end = route},
    {"committing", is_eventful, .step = intent_await, .waits = true},
    {"configuring switches", is_eventful, .visit = switch_configure},
    {"addressing ports", is_eventful, .visit = ports_configure_end},
    {"routing", is_eventful, begin_routing, distrust, prepare_routing, .end = route},
    {"writing port tables", is_eventful, .visit = write_tables},
    {"configuring links", is_eventful, .visit = ports_configure_links},
    {"configuring links", is_eventful, .visit = judge_writes},
    {"arming ports", is_eventful, .visit = ports_arm},
    {"routing", is_eventful, .visit = publish_host, .step = routes_are_written, .waits = true},
    {"routing", opens_a_link_between_switches, await_trees, .step = routes_are_written,
     .waits = true},
    {"activating links", is_eventful, .visit = ports_activate_near},
    {"activating hosts", is_eventful, .visit = ports_activate_host},
    {"moving hosts", is_eventful, .visit = ports_point},
    {"moving hosts", has_moved_lid, .end = check_all_pointed},
    {"publishing", is_eventful, .visit = settle},
    {"publishing", .end = conclude},
};
const size_t round_phase_count = COUNT_OF(round_phases);
