#include "smd/program/timers.h"

#include "smd/program/attributes.h"
#include "smd/program/refusals.h"
#include "smd/topology/pings.h"

#define WATCH_INTERVAL SECOND
#define WATCH_INTERVAL_ISOLATED (200 * MSEC)

/* An audit takes this many ports at a time: some hundreds of SMPs a second. */
#define AUDIT_PORTS 32
#define AUDIT_INTERVAL (200 * MSEC)
#define AUDIT_DELAY (10 * SECOND)
/* Each periodic sweep audits this many devices more. */
#define AUDIT_SHARE 8

static usec_t next_light_sweep(const struct sweep *sweep)
{
    usec_t interval = sweep->fabric->policy->sweep_interval * SECOND;

    if (sweep->view->news & NEWS_STRANGER)
        interval = WATCH_INTERVAL;
    return interval ? sweep->tenure.timers.swept_at + interval : NEVER;
}

void timers_start(struct sweep *sweep)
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

usec_t timers_step(struct sweep *sweep)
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
