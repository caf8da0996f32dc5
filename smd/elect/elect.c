#include "smd/elect/elect.h"

#include <stdio.h>

#include "smd/elect/fitness.h"
#include "smd/elect/master.h"
#include "smd/elect/members.h"
#include "smd/elect/routes.h"
#include "smd/elect/self.h"
#include "smd/elect/standby.h"
#include "smd/elect/tenure.h"

struct elect *elect_new(const struct elect_env *env)
{
    struct elect *elect = xcalloc(1, sizeof(*elect));

    elect->env = *env;
    elect->name_hash = sm_name_hash(env->name);
    elect->own.state = SM_DISCOVERING;
    elect->own.flags = STANDING_STARTING;
    elect->disabled = env->disabled;
    elect->wants_role_until = elect->hold_off_until = elect->announce_until = LONG_AGO;
    elect->next_trap_at = elect->next_misdirection_at = LONG_AGO;
    elect->master_seen_at = elect->next_review = elect->port_down_at = LONG_AGO;
    elect->vacant_since = elect->behind_since = elect->port_down_since = NEVER;
    elect->port_works_since = NEVER;
    elect_set_port(elect, NULL, "it has no InfiniBand port");
    return elect;
}

void elect_free(struct elect *elect)
{
    free(elect);
}

void elect_set_port(struct elect *elect, const struct sm *sm, const char *why)
{
    /* Without a port there is no sweep to drain, and no time to lose. */
    if (elect_is_master(elect))
        tenure_end(elect, false, why);
    stop_survey(elect);
    elect->survey = (struct survey){.started_at = LONG_AGO, .finished_at = LONG_AGO};
    elect->routes = (struct poll_routes){.found_at = LONG_AGO};
    elect->watch.sm_end = 0;
    elect->port_changed = true;
    elect->sm = sm;
    if (sm)
        elect->port = sm->port;
    else
        snprintf(elect->no_port_why, sizeof(elect->no_port_why), "%s", why);
}

void elect_wake(struct elect *elect, usec_t now)
{
    usec_t gap = elect->started ? now - elect->now : 0;
    bool stalled = gap > time_of(elect, TIME_STALL);

    if (!elect->started)
        elect->started_at = now;
    elect->started = true;
    elect->now = now;
    elect->timeout = (usec_t)policy_of(elect)->failover_timeout_ms * MSEC;
    if (elect->port_changed && elect->sm) {
        watch_init(&elect->watch, now, elect->sm);
        elect->port_down_since = elect->port_works_since = NEVER;
    }
    elect->port_changed = false;
    if (!stalled)
        return;

    log_limited(&elect->complaints, now, LEVEL_WARNING, "this node stalled for %" PRId64 " ms",
                gap / MSEC);
    replica_excuse_silence(elect->env.replica, gap);
    elect->watch.local.since = elect->watch.local.next_at = now;
    elect->watch.neighbour.since = elect->watch.neighbour.next_at = now;
    watch_restart_sms(&elect->watch, now);
    elect->polled_at += gap;
    if (elect_is_master(elect))
        master_on_stall(elect);
    else if (gap > SECOND) /* what a survey read so long ago may have been recabled since */
        stop_survey(elect);
}

void elect_on_discovered(struct elect *elect, usec_t now)
{
    elect->routes.from_view = true;
    routes_update(elect, true);
    elect->deadline = now;
    if (elect_is_master(elect)) {
        tenure_update_hold(elect);
        return;
    }
    elect->survey.running = false;
    elect->survey.finished_at = now;
    /* The new routes may reach ports that the old ones did not. */
    watch_restart_sms(&elect->watch, now);
}

static void decide(struct elect *elect)
{
    judge_fitness(elect);
    if (elect->facts.installing)
        return;
    if (!elect_is_master(elect))
        standby_step(elect);
    if (elect_is_master(elect))
        master_step(elect);
    if (!elect_is_master(elect) && elect->own.fitness == FIT_NOT)
        set_state(elect, elect->own.flags & STANDING_STARTING ? SM_DISCOVERING : SM_INACTIVE, "%s",
                  elect->own.unfit);
}

usec_t elect_step(struct elect *elect, usec_t now, const struct elect_facts *facts)
{
    elect->facts = *facts;
    elect->deadline = NEVER;
    elect->own.flags = 0;
    read_heartbeats(elect);
    if (elect->sm) {
        routes_update(elect, false);
        hurry_polls(elect);
    }
    decide(elect);
    if (elect->sm) {
        handover_repeat_smp(elect);
        usec_t next_poll = watch_step(&elect->watch, now, elect->timeout, elect->name_hash);
        elect->deadline = MIN(elect->deadline, next_poll);
    }
    if (now >= elect->next_review) {
        elect->next_review = next_multiple(now, time_of(elect, TIME_REVIEW));
        elect->activity++;
        elect_review_alarms(elect);
    }
    announce_standing(elect);
    return MIN(elect->deadline, elect->next_review);
}
