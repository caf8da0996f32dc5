#include "smd/program/sweep.h"

#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/program/attributes.h"
#include "smd/program/copy.h"
#include "smd/program/hazards.h"
#include "smd/program/phases.h"
#include "smd/program/refusals.h"
#include "smd/program/round.h"
#include "smd/topology/links.h"
#include "smd/topology/pings.h"
#include "smd/topology/reach.h"
#include "smd/topology/traps.h"

#define SURVEY_GOOD_FOR SECOND
/* Rounds may come in a burst, but over time no more often than this. */
#define ROUND_INTERVAL (100 * MSEC)
#define ROUND_BURST 20

#define WATCH_INTERVAL SECOND
#define WATCH_INTERVAL_ISOLATED (200 * MSEC)

/* An audit takes this many ports at a time: some hundreds of SMPs a second. */
#define AUDIT_PORTS 32
#define AUDIT_INTERVAL (200 * MSEC)
#define AUDIT_DELAY (10 * SECOND)
/* Each periodic sweep audits this many devices more. */
#define AUDIT_SHARE 8

static void on_record(void *context, uint8_t table, const uint8_t *key, bool erased UNUSED)
{
    struct sweep *sweep = context;

    /* Another master has been at work, so what a survey saw may no longer be so. */
    if (table == TABLE_NODES) {
        sweep->surveyed_at = NEVER;
        copy_note_change(sweep, ib_get(key, KEY_GUID));
    }
    if (!sweep_is_leading(sweep))
        return;
    sweep->tenure.promises.unmarked |= sweep->fabric->tables[table]->is_promise;
    if (table == TABLE_POLICY)
        hazards_follow_policy(sweep, false);
    if (table == TABLE_POLICY || table == TABLE_CLUSTER_NODES)
        sweep_replan(sweep);
}

static void gather_features(struct sweep *sweep)
{
    size_t count = 0, attributes = 0;

    for (int id = 0; id < FEATURE_COUNT; id++) {
        const struct program_hooks *hooks = features[id]->program;

        if (!hooks)
            continue;
        sweep->hooks[count++] = hooks;
        if (hooks->tenure_size)
            sweep->parts[id] = xcalloc(1, hooks->tenure_size);
        for (const struct attribute *const *each = hooks->attributes; each && *each; each++) {
            assert(attributes < ATTRIBUTES_MAX);
            sweep->attributes[attributes++] = *each;
        }
    }
    phases_gather(sweep);
}

struct sweep *sweep_new(struct sm *sm, struct sweep_hooks hooks)
{
    struct sweep *sweep = xcalloc(1, sizeof(*sweep));

    sweep->sm = sm;
    sweep->fabric = sm->fabric;
    sweep->owner = hooks;
    sweep->view = view_new(sm);
    sweep->surveyed_at = NEVER;
    gather_features(sweep);
    sweep->watcher = (struct fabric_watcher){.context = sweep, .changed = on_record};
    fabric_watch(sweep->fabric, &sweep->watcher);
    return sweep;
}

void sweep_free(struct sweep *sweep)
{
    fabric_unwatch(sweep->fabric, &sweep->watcher);
    view_free(sweep->view);
    for (int id = 0; id < FEATURE_COUNT; id++)
        free(sweep->parts[id]);
    free(sweep->missing);
    free(sweep);
}

void sweep_stop(struct sweep *sweep)
{
    FOR_EACH_PROGRAM_HOOK (hooks, sweep, end)
        hooks->end(sweep);
    for (int id = 0; id < FEATURE_COUNT; id++)
        if (sweep->parts[id])
            memset(sweep->parts[id], 0, features[id]->program->tenure_size);
    attributes_cancel(sweep->view);
    ask_cancel(sweep->view);
    alarms_end_tenure(&sweep->fabric->alarms);
    sweep->round = (struct round){0};
    sweep->tenure = (struct sweep_tenure){0};
    sweep->view->news &= ~(NEWS_SWITCHES | NEWS_STRANGER);
    sweep->view->duty = DUTY_NONE;
}

void sweep_survey(struct sweep *sweep)
{
    sweep_stop(sweep);
    sweep->view->duty = DUTY_SURVEY;
    sweep->surveyed_at = NEVER;
    sweep_owe(sweep, OWED_LOAD | OWED_FULL_LOOK);
    round_start(sweep);
}

bool sweep_get_ready(struct sweep *sweep)
{
    assert(sweep->view->duty == DUTY_NONE);
    sweep->surveyed_at = NEVER;
    return copy_get_ready(sweep);
}

const struct topology *sweep_view(const struct sweep *sweep)
{
    return sweep->view->topology;
}

void sweep_verify(struct sweep *sweep)
{
    if (!sweep_is_leading(sweep))
        return;
    sweep->tenure.doubts++;
    sweep->tenure.doubting = sweep->round.outdated = true;
    sweep_owe(sweep, OWED_FULL_LOOK | OWED_ROUTES);
}

void sweep_lead(struct sweep *sweep, bool in_doubt)
{
    sweep_stop(sweep);
    sweep->view->duty = in_doubt ? DUTY_DISCOVERY : DUTY_TAKEOVER;
    sweep_owe(sweep, OWED_START | OWED_LOAD | OWED_HOSTS_MOVED | OWED_SUBNET_UP);
    /* A predecessor may have left a promise that is not on disk, or a node that has gone. */
    sweep->tenure.promises.unmarked = true;
    sweep->view->news |= NEWS_DEPARTURE;
    hazards_follow_policy(sweep, true);
    if (in_doubt)
        sweep_verify(sweep);
    FOR_EACH_PROGRAM_HOOK (hooks, sweep, begin)
        hooks->begin(sweep);
}

/* A survey raises no alarms, so the links that led to nobody are probed again. */
static void adopt_survey(struct sweep *sweep)
{
    sweep->tenure.owed &= ~(OWED_LOAD | OWED_FULL_LOOK);
    FOR_EACH_LISTED (device, &sweep->view->all) {
        device->dirty = true;
        device_enrol(device);
        FOR_EACH_PORT (port, device)
            if (link_is_unresolved(port)) {
                link_forget_trouble(port);
                port_want(port, MARK_PEER);
            }
    }
    sweep->round = (struct round){.phase = sweep->phases};
    while (!round_is_past_looking(sweep))
        sweep->round.phase++;
}

/* By the clock, the master watches, sweeps lightly, audits, and tries again. */

static usec_t next_light_sweep(const struct sweep *sweep)
{
    usec_t interval = sweep->fabric->policy->sweep_interval * SECOND;

    if (sweep->view->news & NEWS_STRANGER)
        interval = WATCH_INTERVAL;
    return interval ? sweep->tenure.timers.swept_at + interval : NEVER;
}

/* After a takeover, everything is audited once. */
static void timers_start(struct sweep *sweep)
{
    bool audit = sweep->view->duty == DUTY_TAKEOVER;
    usec_t now = sweep->view->now;

    sweep->view->retry.at = NEVER;
    sweep->tenure.timers = (struct timers){
        .watch_at = now + WATCH_INTERVAL,
        .swept_at = now,
        .audit_at = audit ? now + AUDIT_DELAY : NEVER,
        .audit_left = audit ? SIZE_MAX : 0,
        .audit_features = audit,
        .refusals.at = NEVER,
    };
}

/* No trap tells of our own link, nor of a first switch that has stopped answering. */
static void watch(struct sweep *sweep)
{
    struct device *own = sweep->view->own;

    if (!own) {
        sweep->tenure.owed |= OWED_FULL_LOOK;
        return;
    }
    device_inspect(own, sweep->view->isolated ? LOOK_PORTS | LOOK_LINKS
                        : is_switch(own->end) ? LOOK_CHECK
                                              : LOOK_PORTS);
    if (own->end->peer)
        device_inspect(device_of(own->end->peer),
                       is_switch(own->end->peer) ? LOOK_CHECK : LOOK_PORTS);
}

static void sweep_lightly(struct sweep *sweep)
{
    struct timers *timers = &sweep->tenure.timers;

    timers->swept_at = sweep->view->now;
    sweep->view->news &= ~NEWS_STRANGER;
    sweep->sweeps++;
    if (sweep->fabric->policy->force_heavy_sweep)
        sweep->tenure.owed |= OWED_FULL_LOOK;
    FOR_EACH_LISTED (device, &sweep->view->all)
        if (is_switch(device->end) && !device_is_troubled(device))
            device_inspect(device, LOOK_CHECK);
    if (timers->audit_left == 0) {
        timers->audit_left = AUDIT_SHARE;
        timers->audit_at = sweep->view->now + AUDIT_INTERVAL;
    }
}

static void audit(struct sweep *sweep)
{
    struct timers *timers = &sweep->tenure.timers;

    timers->audit_left = MIN(timers->audit_left, sweep->view->all.count);
    for (long ports = 0; ports < AUDIT_PORTS && timers->audit_left > 0; timers->audit_left--) {
        struct device *device =
            sweep->view->all.items[timers->audit_cursor++ % sweep->view->all.count];

        if (device->end->guid && !device_is_troubled(device)) {
            device_inspect(device, LOOK_PORTS | LOOK_LINKS | LOOK_DESCRIPTION);
            attributes_audit(device);
        }
        ports += 1 + device_ports_end(device) - device->end;
    }
    timers->audit_at = timers->audit_left > 0 ? sweep->view->now + AUDIT_INTERVAL : NEVER;
    if (timers->audit_left == 0 && timers->audit_features) {
        timers->audit_features = false;
        FOR_EACH_PROGRAM_HOOK (hooks, sweep, audit)
            hooks->audit(sweep);
    }
}

/* Between rounds. Returns when it is next due. */
static usec_t timers_step(struct sweep *sweep)
{
    struct timers *timers = &sweep->tenure.timers;
    usec_t now = sweep->view->now;

    if (sweep->view->isolated)
        timers->watch_at = MIN(timers->watch_at, now + WATCH_INTERVAL_ISOLATED);
    if (now >= timers->watch_at) {
        timers->watch_at = now + (sweep->view->isolated ? WATCH_INTERVAL_ISOLATED : WATCH_INTERVAL);
        watch(sweep);
    }
    if (sweep->view->isolated || sweep->held)
        return timers->watch_at;

    if (now >= next_light_sweep(sweep))
        sweep_lightly(sweep);
    if (now >= timers->audit_at)
        audit(sweep);

    usec_t ping_at = pings_step(sweep->view), retry_at = refusals_retry(sweep);
    return MIN(MIN(timers->watch_at, next_light_sweep(sweep)),
               MIN(timers->audit_at, MIN(ping_at, retry_at)));
}

static void start_tenure(struct sweep *sweep)
{
    sweep->tenure.began_at = sweep->view->now;
    timers_start(sweep);
    if (sweep->view->duty == DUTY_DISCOVERY && !sweep->view->isolated &&
        sweep->surveyed_at != NEVER && sweep->view->now - sweep->surveyed_at <= SURVEY_GOOD_FOR)
        adopt_survey(sweep);
    else
        round_start(sweep);
    sweep->surveyed_at = NEVER;
    sweep->view->isolated = false;
}

void sweep_hold(struct sweep *sweep, bool hold)
{
    sweep->held = hold;
    window_hold_sets(sweep->sm->requests->window, hold);
}

bool sweep_is_serving(const struct sweep *sweep)
{
    return sweep->view->duty > DUTY_DISCOVERY;
}

void sweep_request(struct sweep *sweep, bool rebalance)
{
    if (!sweep_is_leading(sweep))
        return;
    sweep_owe(sweep, OWED_FULL_LOOK | OWED_ROUTES | (rebalance ? OWED_REBALANCE : 0));
    sweep->round.outdated |= sweep->tenure.doubting;
    FOR_EACH_PROGRAM_HOOK (hooks, sweep, audit)
        hooks->audit(sweep);
}

void sweep_accept(struct sweep *sweep, hazard_set hazards)
{
    if (hazards != sweep->accepted && sweep_is_leading(sweep))
        sweep_replan(sweep);
    sweep->accepted = hazards;
}

const struct finding *sweep_hazard(const struct sweep *sweep, enum hazard hazard)
{
    return &sweep->tenure.hazards.found[hazard];
}

void sweep_on_trap(struct sweep *sweep, usec_t now, const struct mad_in *mad)
{
    sweep->view->now = now;
    /* A switch repeats a trap until it is repressed, by when the view will have been loaded. */
    if (!sweep_is_leading(sweep) || sweep->tenure.owed & OWED_LOAD ||
        ib_get(mad->data, MAD_ATTRIBUTE) != ATTR_NOTICE)
        return;

    const struct device *source = trap_receive(sweep->view, mad);
    if (source && sweep_is_serving(sweep))
        sweep->owner.trap(sweep->sm, device_work(source)->lids.lid, mad->data + SMP_DATA_OFFSET);
}

static bool has_work(const struct sweep *sweep)
{
    if (!sweep_is_leading(sweep))
        return false;
    return round_has_sequel(sweep) ||
           (!sweep->view->isolated &&
            ((sweep->tenure.owed & OWED_TABLES && !sweep->round.phase &&
              sweep->view->enrolled.count > 0) ||
             sweep->tenure.owed & (OWED_ROUND | OWED_PLAN | OWED_ROUTES) ||
             sweep->view->news & NEWS_MANAGERS));
}

/* Such a round must not take up what only a whole one can finish. */
static bool tables_are_due(const struct sweep *sweep)
{
    return (sweep->tenure.owed & (OWED_TABLES | OWED_PLAN | OWED_FULL_LOOK)) == OWED_TABLES &&
           sweep->view->duty == DUTY_SERVICE && !sweep->tenure.doubting && !sweep->view->isolated &&
           sweep->view->enrolled.count == 0;
}

static usec_t earliest_round(const struct sweep *sweep)
{
    return sweep->allowed_at - ROUND_BURST * ROUND_INTERVAL;
}

/* Between rounds. Returns when to try again. */
static usec_t start_round(struct sweep *sweep)
{
    usec_t now = sweep->view->now, next = NEVER;

    if (!has_work(sweep)) {
        sweep->view->news &= ~NEWS_EVENT;
        next = timers_step(sweep);
    } else if (!round_is_routine(sweep)) {
        timers_step(sweep);
    }
    /* The two kinds take turns, so that neither starves the other. */
    if (tables_are_due(sweep) &&
        !(sweep->round.tables_only && has_work(sweep) && now >= earliest_round(sweep))) {
        round_start_for_tables(sweep);
        return now;
    }
    if (!has_work(sweep))
        return next;
    if (now < earliest_round(sweep))
        return earliest_round(sweep);
    sweep->allowed_at = MAX(sweep->allowed_at, now) + ROUND_INTERVAL;
    round_start(sweep);
    return now;
}

usec_t sweep_step(struct sweep *sweep, usec_t now)
{
    sweep->view->now = now;
    if (sweep->view->duty == DUTY_NONE)
        return NEVER;
    if (sweep->fabric->policy != sweep->policy_seen && sweep_is_leading(sweep) &&
        !(sweep->tenure.owed & OWED_START))
        sweep_replan(sweep);
    sweep->policy_seen = sweep->fabric->policy;
    if (sweep_take_owed(sweep, OWED_START))
        start_tenure(sweep);
    if (sweep->view->uplinks == UPLINKS_BROKEN)
        reach_recompute(sweep->view);

    usec_t next = sweep_is_leading(sweep) && !sweep->round.phase ? start_round(sweep) : NEVER;
    if (sweep->round.phase && (round_step(sweep) || !sweep->round.phase))
        next = now;
    else if (sweep->round.phase)
        next = sweep->round.late_at > now ? sweep->round.late_at : NEVER;

    usec_t late_at = ask_about_delay(sweep->view);
    next = MIN(next, late_at);
    if (sweep_is_leading(sweep) && !sweep->held && !sweep->view->isolated) {
        FOR_EACH_PROGRAM_HOOK (hooks, sweep, step) {
            usec_t due = hooks->step(sweep);

            next = MIN(next, due);
        }
    }
    if (!sweep->round.phase && tables_are_due(sweep))
        return now;
    return !sweep->round.phase && has_work(sweep) ? MIN(next, MAX(now, earliest_round(sweep)))
                                                  : next;
}

static bool is_busy(const struct sweep *sweep)
{
    FOR_EACH_PROGRAM_HOOK (hooks, sweep, is_busy)
        if (hooks->is_busy(sweep))
            return true;
    return sweep->tenure.owed & OWED_START ||
           (((sweep->round.phase && !sweep->round.tables_only) || has_work(sweep)) &&
            (!round_is_routine(sweep) || sweep->policy_seen != sweep->fabric->policy));
}

struct sweep_status sweep_status(const struct sweep *sweep)
{
    const struct window_stats *stats = window_stats(sweep->sm->requests->window);
    const struct phase *phase = round_is_routine(sweep) ? NULL : sweep->round.phase;

    return (struct sweep_status){
        .subnet_up = subnet_is_up(sweep),
        .busy = is_busy(sweep),
        .isolated = sweep->view->isolated,
        .phase = sweep->view->isolated ? "isolated"
                 : phase               ? phase->name
                                       : "idle",
        .sweeps = sweep->sweeps,
        .smps_sent = stats->sent,
        .smps_lost = stats->retried + stats->lost,
    };
}
