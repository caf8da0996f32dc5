/* The election's life cycle, this node's own standing, and the step that drives the other parts. */
#include <stdarg.h>
#include <stdio.h>

#include "smd/core/cluster.h"
#include "smd/elect/internal.h"

#define SM_PRIORITY_TOP 15

struct elect *elect_new(const struct elect_env *env)
{
    struct elect *elect = xcalloc(1, sizeof(*elect));

    elect->env = *env;
    elect->name_hash = sm_name_hash(env->name);
    elect->own.state = SM_DISCOVERING;
    elect->own.flags = STANDING_STARTING;
    elect->disabled = env->disabled;
    elect->survey.started_at = elect->survey.finished_at = elect->chart.drawn_at = LONG_AGO;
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

void elect_set_port(struct elect *elect, const struct local_port *port, const char *why)
{
    /* Without a port there is no sweep to drain, and no time to lose. */
    if (elect_is_master(elect))
        master_step_down(elect, false, port ? "its InfiniBand port has changed" : why);
    if (elect->survey.running)
        elect->env.hooks.cancel_survey(elect->env.hooks.context);
    elect->survey = (struct survey){.started_at = LONG_AGO, .finished_at = LONG_AGO};
    elect->chart = (struct chart){.drawn_at = LONG_AGO};
    elect->watch.sm_end = 0;
    elect->has_port = port != NULL;
    elect->port_changed = true;
    if (port)
        elect->port = *port;
    else
        snprintf(elect->no_port_why, sizeof(elect->no_port_why), "%s", why);
}

void set_state(struct elect *elect, enum sm_state state, const char *why, ...)
{
    static const char *const names[] = {"inactive", "discovering", "standby", "master"};
    va_list args;

    va_start(args, why);
    vsnprintf(elect->own.why, sizeof(elect->own.why), why, args);
    va_end(args);
    if (state != elect->own.state)
        log_notice("%s is now %s: %s", elect->env.name, names[state], elect->own.why);
    elect->own.state = state;
}

/* A master speaks for its live members, or another SM could take the role and pass it to one. */
static uint8_t advertised_priority(const struct elect *elect)
{
    uint8_t priority = elect->facts.priority;

    if (!elect_is_master(elect))
        return priority;
    if (elect->tenure.defending)
        return SM_PRIORITY_TOP;
    FOR_EACH_PEER (elect, slot)
        if (peer_at(elect, slot)->alive)
            priority = MAX(priority, elect->fellows[slot].standing.priority);
    FOR_EACH_SM (&elect->watch, sm)
        if (!sm->was_silent && member_behind(elect, sm) >= 0)
            priority = MAX(priority, sm->info.rank.priority);
    return priority;
}

struct sm_info own_sm_info(const struct elect *elect)
{
    return (struct sm_info){
        .port_guid = elect->port.guid,
        .key = policy_of(elect)->sm_key,
        .activity = elect->activity,
        .priority = advertised_priority(elect),
        .state = elect->own.state,
        .name_hash = elect->name_hash,
        .unconfirmed = elect->tenure.unconfirmed,
        .under_foreign = elect->own.flags & STANDING_UNDER_FOREIGN,
        .offer_to = elect->own.offer_to[0] ? sm_name_hash(elect->own.offer_to) : 0,
        .rank = own_rank(elect),
    };
}

void elect_wake(struct elect *elect, usec_t now)
{
    usec_t gap = elect->started ? now - elect->now : 0;
    bool stalled = gap > elect->timeout / 2;

    if (!elect->started)
        elect->started_at = now;
    elect->started = true;
    elect->now = now;
    elect->timeout = (usec_t)policy_of(elect)->failover_timeout_ms * MSEC;
    if (elect->port_changed && elect->has_port) {
        watch_init(&elect->watch, now, elect->env.sender, elect->env.fabric, elect->port);
        elect->port_down_since = elect->port_works_since = NEVER;
    }
    elect->port_changed = false;
    if (!stalled)
        return;

    log_limited(&elect->complaints, now, LEVEL_WARNING, "this node stalled for %" PRId64 " ms",
                gap / MSEC);
    replica_excuse_silence(elect->env.replica, gap);
    watch_restart(&elect->watch, now);
    elect->polled_at += gap;
    if (elect_is_master(elect))
        master_on_stall(elect);
    else
        standby_on_stall(elect, gap);
}

void elect_on_answer(struct elect *elect, usec_t now, const struct mad_in *mad)
{
    if (elect->has_port)
        watch_receive(&elect->watch, now, elect->timeout, mad);
}

void elect_on_discovered(struct elect *elect, usec_t now)
{
    elect->chart.from_view = true;
    chart_update(elect, true);
    elect->deadline = now;
    if (elect_is_master(elect)) {
        master_update_hold(elect);
        return;
    }
    elect->survey.running = false;
    elect->survey.finished_at = now;
    /* The new routes may reach ports that the old ones did not. */
    FOR_EACH_SM (&elect->watch, sm) {
        sm->probe.since = sm->probe.next_at = now;
        sm->probe.undeliverable = 0;
    }
}

static void read_heartbeats(struct elect *elect)
{
    FOR_EACH_PEER (elect, slot) {
        const struct peer *peer = peer_at(elect, slot);
        struct fellow *fellow = &elect->fellows[slot];

        if (fellow->note_version != peer->note_version || !fellow->name_hash) {
            standing_unpack(&fellow->standing, peer->note);
            fellow->note_version = peer->note_version;
            fellow->name_hash = sm_name_hash(peer->name);
        }
        if (fellow->leads_seen != peer->leads || !peer->alive)
            fellow->leads_since = elect->now;
        fellow->leads_seen = peer->leads;

        const struct watched_sm *sm =
            peer->leads ? watch_find(&elect->watch, fellow->standing.port_guid) : NULL;
        fellow->answered_at =
            MAX(fellow->leads_since, sm ? sm->probe.answered_at : fellow->answered_at);
    }
}

static uint32_t flag_if(bool condition, uint32_t flag)
{
    return condition ? flag : 0;
}

static void complete_standing(struct elect *elect)
{
    const struct elect_facts *facts = &elect->facts;
    struct standing *own = &elect->own;

    own->priority = facts->priority;
    own->port_guid = elect->has_port ? elect->port.guid : 0;
    own->lid = elect->has_port ? (uint16_t)ib_get(elect->watch.port_info, PI_LID) : 0;
    own->alarms = (uint32_t)elect->env.fabric->alarms.count;
    own->since = elect->tenure.since;
    own->flags |= flag_if(is_leased(elect), STANDING_LEASED) |
                  flag_if(is_leased(elect) && facts->has_tables, STANDING_IN_SYNC) |
                  flag_if(facts->drained, STANDING_DRAINED) |
                  flag_if(elect->now < elect->wants_role_until, STANDING_WANTS_ROLE);
    if (elect_is_master(elect))
        own->flags |= flag_if(facts->subnet_up, STANDING_SUBNET_UP) |
                      flag_if(facts->hosts_moved, STANDING_HOSTS_MOVED) |
                      flag_if(facts->busy, STANDING_BUSY) |
                      flag_if(cluster_doubt(elect->env.fabric), STANDING_IN_DOUBT);
    if (elect->now >= elect->announce_until) {
        own->superseded = 0;
        own->offer_to[0] = '\0';
    }
}

static void announce(struct elect *elect)
{
    complete_standing(elect);
    if (standing_equal(&elect->own, &elect->announced))
        return;

    struct bytes note = standing_pack(&elect->own);
    replica_set_note(elect->env.replica, note);
    bytes_free(note);
    elect->announced = elect->own;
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
    if (elect->has_port) {
        chart_update(elect, false);
        hurry_polls(elect);
    }
    decide(elect);
    if (elect->has_port) {
        farewell_step(elect);
        usec_t next_poll = watch_step(&elect->watch, now, elect->timeout, elect->name_hash);
        elect->deadline = MIN(elect->deadline, next_poll);
    }
    if (now >= elect->next_review) {
        elect->next_review = next_multiple(now, elect->timeout / 5);
        elect->activity++;
        review_alarms(elect);
    }
    announce(elect);
    return MIN(elect->deadline, elect->next_review);
}

bool elect_is_master(const struct elect *elect)
{
    return elect->own.state == SM_MASTER;
}

bool elect_takes_writes(const struct elect *elect)
{
    return elect_is_master(elect) && !elect->tenure.handing_over && !elect->tenure.unconfirmed;
}

const struct peer *elect_leader(const struct elect *elect, const struct standing **standing)
{
    int slot = replica_master(elect->env.replica);
    const struct peer *peer = slot >= 0 ? peer_at(elect, slot) : NULL;

    if (!peer || !peer->alive || peer->leads != replica_master_epoch(elect->env.replica))
        return NULL;
    if (standing)
        *standing = &elect->fellows[slot].standing;
    return peer;
}

bool elect_is_at_rest(const struct elect *elect)
{
    const struct standing *leader;

    return is_leased(elect) && !elect->chart.from_view && !elect->survey.running &&
           elect_leader(elect, &leader) && !(leader->flags & STANDING_BUSY);
}

bool elect_is_under_foreign(const struct elect *elect)
{
    return elect->own.flags & STANDING_UNDER_FOREIGN;
}

bool elect_succeeds_foreign(const struct elect *elect)
{
    return elect->after_foreign;
}

bool elect_has_successor(const struct elect *elect)
{
    FOR_EACH_PEER (elect, slot)
        if (peer_at(elect, slot)->alive && elect->fellows[slot].standing.fitness != FIT_NOT)
            return true;
    return false;
}

usec_t elect_master_lost_at(const struct elect *elect)
{
    return elect->master_seen_at;
}
