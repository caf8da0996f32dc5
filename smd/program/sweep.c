/* The sweep's face: takes events and requests, and decides when a round starts. */
#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/core/sm.h"
#include "smd/features/aliases/aliases.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/quarantine/quarantines.h"
#include "smd/program/internal.h"

#define SURVEY_GOOD_FOR SECOND
/* Rounds may come in a burst, but over time no more often than this. */
#define ROUND_INTERVAL (100 * MSEC)
#define ROUND_BURST 20

static const struct alarm_kind quarantine_alarm = {.name = "quarantine", .of_tenure = true};

static struct device *switch_of(const struct sweep *sweep, uint64_t guid)
{
    const struct node *node = topology_node(sweep->view, guid);

    return node && node->type == NODE_SWITCH ? node->notes[0].device : NULL;
}

static bool address(void *context, uint64_t switch_guid, struct smp_request *request)
{
    struct device *device = switch_of(context, switch_guid);

    if (!device || device_is_silent(device))
        return false;
    request->m_key = ask_key(context, device);
    return reach_path(device, &request->path);
}

/* The forwarder's ports are the published ones. */
static bool link_usable(void *context, const struct port *published)
{
    const struct sweep *sweep = context;
    const struct node *node = topology_node(sweep->view, published->node->guid);

    if (sweep->round.intent.routing_ahead && port_state(published) != PORT_ACTIVE)
        return false;
    return node && published->number <= node->port_count &&
           link_is_usable(&node->ports[published->number]);
}

static uint16_t home_lid(void *context, uint64_t port_guid)
{
    const struct sweep *sweep = context;

    return lids_of(sweep->fabric, port_guid).lid;
}

static void switch_failed(void *context, uint64_t switch_guid)
{
    struct device *device = switch_of(context, switch_guid);

    if (device && !device_is_troubled(device))
        device_want(device, LOOK_CHECK);
}

static void switch_refuses(void *context, uint64_t switch_guid, uint8_t tables)
{
    struct sweep *sweep = context;
    struct device *device = switch_of(sweep, switch_guid);

    sweep->now = MAX(sweep->now, sweep->env.sm->now);
    if (device)
        refusals_from_forwarder(device, tables);
}

static void multicast_top_changed(void *context)
{
    struct sweep *sweep = context;

    sweep->multicast_top_due = true;
}

static void adopted(void *context, const struct route_adoption *adoption)
{
    hazards_note_routes(context, adoption);
}

/* What a round has planned on is no longer what is wanted. */
static void replan(struct sweep *sweep)
{
    sweep->replan = sweep->reroute = true;
    sweep->round.routine = false;
    sweep->round.outdated |= round_is_past_looking(sweep);
}

/* A quarantine on a switch that is cut off is at the far end of one of these. */
static void probe_loose_ends(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->all.count; i++)
        FOR_EACH_PORT (port, sweep->all.items[i])
            if (!port_is_end(port) && !port->peer && port_state(port) > PORT_DOWN) {
                notes_of(port)->stale = notes_of(port)->unprobed = true;
                device_want(device_of(port), 0);
            }
}

static void on_quarantine(struct sweep *sweep, const uint8_t *key, bool lifted)
{
    struct device *device = switch_of(sweep, ib_get(key, KEY_GUID));
    uint8_t number = key[KEY_GUID_SIZE];

    sweep->quarantines_changed = sweep->routes_aged = true;
    sweep->patrol.calm_at = 0;
    if (lifted)
        alarm_clear(&sweep->fabric->alarms, &quarantine_alarm,
                    subject_of(ib_get(key, KEY_GUID), number));
    if (lifted && device && number > 0 && number <= device->end->node->port_count) {
        notes_of(device->end + number)->stale = notes_of(device->end + number)->unprobed = true;
        device_want(device, 0);
    }
    if (lifted && !device)
        probe_loose_ends(sweep);
}

static void on_alias(struct sweep *sweep, const uint8_t *key)
{
    const struct port *port = topology_port(sweep->view, ib_get(key, KEY_GUID));

    if (port) {
        notes_of(port)->aliases_pending = true;
        device_want(device_of(port), 0);
    }
}

static void on_group(struct sweep *sweep, const uint8_t *mgid)
{
    const struct group *group = groups_find(sweep->fabric, mgid);

    if (group && group->settings.altered)
        replan(sweep);
}

static void on_record(void *context, uint8_t table, const uint8_t *key, bool erased)
{
    struct sweep *sweep = context;

    /* Another master has been at work, so what a survey saw may no longer be so. */
    if (table == TABLE_NODES) {
        sweep->surveyed_at = NEVER;
        copy_note_change(sweep, ib_get(key, KEY_GUID));
    }
    if (sweep->mode != MODE_LEAD)
        return;
    sweep->round.intent.promised |= table == TABLE_LIDS || table == TABLE_POLICY ||
                                    table == TABLE_ALIASES || table == TABLE_QUARANTINES;
    sweep->lids_changed |= table == TABLE_LIDS;
    if (table == TABLE_POLICY)
        hazards_follow_policy(sweep);
    if (table == TABLE_POLICY || table == TABLE_CLUSTER_NODES)
        replan(sweep);
    else if (table == TABLE_QUARANTINES)
        on_quarantine(sweep, key, erased);
    else if (table == TABLE_ALIASES)
        on_alias(sweep, key);
    else if (table == TABLE_GROUPS)
        on_group(sweep, key);
}

struct sweep *sweep_new(const struct sweep_env *env)
{
    struct sweep *sweep = xcalloc(1, sizeof(*sweep));

    sweep->env = *env;
    sweep->fabric = env->fabric;
    sweep->view = topology_new();
    sweep->requests = env->requests;
    sweep->surveyed_at = NEVER;
    sweep->forward = forward_new(&(struct forward_env){
        .fabric = env->fabric,
        .requests = env->requests,
        .jobs = env->jobs,
        .port_guid = env->port.guid,
        .context = sweep,
        .home_lid = home_lid,
        .address = address,
        .link_usable = link_usable,
        .switch_failed = switch_failed,
        .switch_refuses = switch_refuses,
        .multicast_top_changed = multicast_top_changed,
        .adopted = adopted,
    });
    sweep->watcher = (struct fabric_watcher){.context = sweep, .changed = on_record};
    fabric_watch(sweep->fabric, &sweep->watcher);
    return sweep;
}

void sweep_free(struct sweep *sweep)
{
    if (!sweep)
        return;
    sweep_stop(sweep);
    fabric_unwatch(sweep->fabric, &sweep->watcher);
    forward_free(sweep->forward);
    devices_reset(sweep);
    topology_free(sweep->view);
    free(sweep->all.items);
    free(sweep->queue.items);
    free(sweep->round.devices.items);
    free(sweep->guids);
    free(sweep);
}

void sweep_stop(struct sweep *sweep)
{
    if (sweep->forwarding)
        forward_stop(sweep->forward);
    ask_cancel(sweep);
    alarms_end_tenure(&sweep->fabric->alarms);
    sweep->mode = MODE_STOPPED;
    sweep->round.phase = NULL;
    sweep->round.intent = (struct intent){.promised = true}; /* a predecessor may have, too */
    sweep->round.eventful = sweep->round.routine = sweep->round.outdated = false;
    sweep->forwarding = sweep->serving = sweep->subnet_up = sweep->starting = false;
    sweep->replan = sweep->rebalance = sweep->reroute = sweep->routes_changed = false;
    sweep->taking_over = sweep->doubting = sweep->distrust_all = sweep->full = false;
    sweep->owes_hosts_moved = sweep->owes_subnet_up = false;
    sweep->sm_lid = sweep->linear_top = 0;
    sweep->lids_changed = true;
    reclaim_reset(sweep);
    isolation_forget(sweep);
}

void sweep_survey(struct sweep *sweep)
{
    sweep_stop(sweep);
    sweep->mode = MODE_SURVEY;
    sweep->surveyed_at = NEVER;
    sweep->load = sweep->full = true;
    round_start(sweep);
}

bool sweep_get_ready(struct sweep *sweep)
{
    assert(sweep->mode == MODE_STOPPED);
    sweep->surveyed_at = NEVER;
    return copy_step(sweep);
}

const struct topology *sweep_view(const struct sweep *sweep)
{
    return sweep->view;
}

static void want_full_sweep(struct sweep *sweep)
{
    sweep->full = sweep->reroute = true;
    sweep->round.routine = false;
    sweep->round.outdated |= sweep->round.phase && sweep->doubting;
}

void sweep_verify(struct sweep *sweep)
{
    sweep->doubts++;
    sweep->doubting = sweep->distrust_all = true;
    if (sweep->mode == MODE_LEAD)
        want_full_sweep(sweep);
}

void sweep_lead(struct sweep *sweep, bool in_doubt)
{
    sweep_stop(sweep);
    sweep->mode = MODE_LEAD;
    hazards_begin_tenure(sweep, in_doubt);
    sweep->starting = sweep->load = sweep->quarantines_changed = sweep->departed = true;
    sweep->owes_hosts_moved = sweep->owes_subnet_up = true;
    sweep->taking_over = sweep->serving = sweep->subnet_up = !in_doubt;
    if (in_doubt)
        sweep_verify(sweep);
}

/* A survey leaves no alarms, and does not know what an operator has cut off since. */
static bool survey_will_do(const struct sweep *sweep)
{
    return !sweep->taking_over && !sweep->isolated && sweep->surveyed_at != NEVER &&
           sweep->now - sweep->surveyed_at <= SURVEY_GOOD_FOR && !quarantine_at(sweep->fabric, 0);
}

static void adopt_survey(struct sweep *sweep)
{
    sweep->load = sweep->full = false;
    for (size_t i = 0; i < sweep->all.count; i++) {
        struct device *device = sweep->all.items[i];

        device->dirty = true;
        device_enrol(device);
        FOR_EACH_PORT (port, device)
            if (notes_of(port)->unresolved) {
                probe_forget_trouble(notes_of(port));
                notes_of(port)->unprobed = true;
                device_want(device, 0);
            }
    }
    round_resume_survey(sweep);
}

/* The first step of a tenure, which is when it learns the time. */
static void start_tenure(struct sweep *sweep)
{
    sweep->starting = false;
    sweep->led_at = sweep->now;
    patrol_start(sweep, sweep->taking_over);
    if (survey_will_do(sweep))
        adopt_survey(sweep);
    else
        round_start(sweep);
    sweep->surveyed_at = NEVER;
    sweep->isolated = false;
}

void sweep_hold(struct sweep *sweep, bool hold)
{
    sweep->held = hold;
    window_hold_sets(sweep->requests->window, hold);
}

bool sweep_is_serving(const struct sweep *sweep)
{
    return sweep->serving;
}

void sweep_request(struct sweep *sweep, bool rebalance)
{
    if (sweep->mode != MODE_LEAD)
        return;
    want_full_sweep(sweep);
    sweep->rebalance |= rebalance;
    if (sweep->forwarding)
        forward_audit(sweep->forward);
}

void sweep_accept(struct sweep *sweep, hazard_set hazards)
{
    if (hazards != sweep->hazards.accepted && sweep->mode == MODE_LEAD)
        replan(sweep);
    sweep->hazards.accepted = hazards;
}

const struct finding *sweep_hazard(const struct sweep *sweep, enum hazard hazard)
{
    return &sweep->hazards.found[hazard];
}

const struct route_adoption *sweep_adoption(const struct sweep *sweep)
{
    return &sweep->hazards.adoption;
}

static void follow_policy(struct sweep *sweep)
{
    const struct policy *policy = sweep->fabric->policy;

    if (policy != sweep->policy_seen && sweep->mode == MODE_LEAD && !sweep->starting)
        replan(sweep);
    sweep->policy_seen = policy;
}

static bool has_work(const struct sweep *sweep)
{
    if (sweep->queue.count > 0 || sweep->full || sweep->round.outdated)
        return true;
    return !sweep->isolated && (sweep->replan || sweep->reroute || sweep->view_changed ||
                                sweep->quarantines_changed || sweep->multicast_top_due);
}

/* Between rounds. Returns when to try again. */
static usec_t start_round(struct sweep *sweep)
{
    struct round *round = &sweep->round;
    usec_t next = NEVER;

    round->routine = round->routine && !sweep->multicast_top_due;
    if (!has_work(sweep)) {
        round->routine = true;
        next = patrol_step(sweep);
    } else if (!round->routine) {
        patrol_step(sweep);
    }
    if (!has_work(sweep))
        return next;

    usec_t earliest = round->allowed_at - ROUND_BURST * ROUND_INTERVAL;
    if (sweep->now < earliest)
        return earliest;
    round->allowed_at = MAX(round->allowed_at, sweep->now) + ROUND_INTERVAL;
    round_start(sweep);
    return sweep->now;
}

static usec_t step_rounds(struct sweep *sweep)
{
    usec_t next = NEVER;

    if (sweep->mode == MODE_LEAD && !sweep->round.phase)
        next = start_round(sweep);
    if (!sweep->round.phase)
        return next;
    if (round_step(sweep) || !sweep->round.phase)
        return sweep->now;
    return sweep->round.intent.late_at > sweep->now ? sweep->round.intent.late_at : NEVER;
}

usec_t sweep_step(struct sweep *sweep, usec_t now)
{
    sweep->now = now;
    if (sweep->mode == MODE_STOPPED)
        return NEVER;
    follow_policy(sweep);
    if (sweep->starting)
        start_tenure(sweep);
    if (sweep->routes_broken)
        reach_recompute(sweep);

    usec_t next = step_rounds(sweep);
    if (sweep->forwarding && !sweep->held && !sweep->isolated) {
        bool was_busy = forward_is_busy(sweep->forward);
        usec_t due = forward_step(sweep->forward, now);

        next = was_busy && !forward_is_busy(sweep->forward) ? now : MIN(next, due);
    }
    if (sweep->mode == MODE_LEAD && !sweep->round.phase && has_work(sweep) &&
        now >= sweep->round.allowed_at - ROUND_BURST * ROUND_INTERVAL)
        return now;
    return next;
}

struct sweep_status sweep_status(const struct sweep *sweep)
{
    const struct window_stats *stats = window_stats(sweep->requests->window);
    bool at_work = sweep->round.phase || (sweep->mode == MODE_LEAD && has_work(sweep));
    bool is_routine = sweep->round.routine && !sweep->quarantines_changed &&
                      !sweep->multicast_top_due && sweep->policy_seen == sweep->fabric->policy;

    return (struct sweep_status){
        .subnet_up = sweep->subnet_up,
        .busy = sweep->starting || (at_work && !is_routine) ||
                (sweep->forwarding && !forward_is_idle(sweep->forward)),
        .isolated = sweep->isolated,
        .phase = sweep->isolated ? "isolated" : round_phase_name(sweep),
        .sweeps = sweep->sweeps,
        .smps_sent = stats->sent,
        .smps_lost = stats->retried + stats->lost,
        .forwarding = *forward_stats(sweep->forward),
    };
}
