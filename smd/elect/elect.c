#include "smd/elect/elect.h"

#include <stdio.h>

#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/elect/lost_link.h"
#include "smd/elect/master.h"
#include "smd/elect/members.h"
#include "smd/elect/self.h"
#include "smd/elect/standby.h"

#define SM_KEY_WELL_KNOWN 1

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
    elect->port_works_since = elect->link_down_since = NEVER;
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
        lost_link_step(elect);
    }
    decide(elect);
    elect->port_is_lost =
        !elect_is_master(elect) && port_fault(elect, time_of(elect, TIME_MASTER_PORT_DOWN),
                                              time_of(elect, TIME_MASTER_PORT_MUTE));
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

/* SMInfo never reaches the port's own agent, so the M_Key is ours to check. */
static bool has_m_key(const struct elect *elect, const struct mad_in *mad)
{
    uint64_t keys[M_KEYS_MAX];
    size_t count = fabric_m_keys(elect->env.fabric, keys);

    for (size_t i = 0; i < count; i++)
        if (keys[i] && keys[i] == ib_get(mad->data, SMP_M_KEY))
            return true;
    return policy_of(elect)->m_key == 0;
}

static bool is_member(const struct elect *elect, const struct sm_info *from)
{
    FOR_EACH_PEER (elect, slot)
        if (elect->members[slot].name_hash == from->name_hash)
            return true;
    return false;
}

/*
 * `sminfo` sends no SM_Key, which will do until the site has one of its own. Members' keys differ
 * while the policy changes, and they send nothing but Handover.
 */
static bool has_sm_key(const struct elect *elect, uint32_t command, const struct sm_info *from)
{
    uint64_t key = policy_of(elect)->sm_key;

    return !key || from->key == key || (!from->key && key == SM_KEY_WELL_KNOWN) ||
           (command == SM_COMMAND_HANDOVER && is_member(elect, from));
}

/* A master that hands over stops serving, whatever the answer, so one that is starting accepts. */
static bool can_take_over(const struct elect *elect)
{
    return elect->own.fitness != FIT_NOT ||
           (elect->own.flags & STANDING_STARTING && !elect->disabled && !elect->facts.stopping);
}

static void take_handover(struct elect *elect, const struct sm_info *from)
{
    bool from_member = is_member(elect, from);

    if (elect_is_master(elect)) {
        /* An SM repeats its Handover if our answer is late. */
        if (elect->facts.hosts_moved || !cluster_doubt(elect->env.fabric))
            doubt(elect, "another master has handed over");
    } else if (elect_leader(elect, NULL)) {
        /* The cluster's master hands over in order, and so nothing is lost. */
        if (!from_member)
            elect->wants_role_until = elect->now + time_of(elect, TIME_WANTS_ROLE);
    } else if (!from_member) {
        elect->invited = can_take_over(elect);
    }
}

/* Returns false if the command does not fit the sender's state or ours. */
static bool obey(struct elect *elect, uint32_t command, const struct sm_info *from)
{
    bool master = elect_is_master(elect);

    if (!cluster_allows(elect->env.fabric, from->port_guid) || !has_sm_key(elect, command, from))
        return false;
    if (from->state != (command == SM_COMMAND_ACKNOWLEDGE ? SM_STANDBY : SM_MASTER))
        return false;

    switch (command) {
    case SM_COMMAND_HANDOVER:
        take_handover(elect, from);
        return master || can_take_over(elect);
    case SM_COMMAND_ACKNOWLEDGE:
        return true;
    case SM_COMMAND_DISABLE:
        elect->disabled = !master;
        if (!master)
            set_state(elect, SM_INACTIVE, "it was disabled by SMInfo");
        return !master;
    case SM_COMMAND_STANDBY:
        if (elect->disabled)
            set_state(elect, SM_STANDBY, "it was enabled by SMInfo");
        elect->disabled = false;
        return !master;
    case SM_COMMAND_DISCOVER:
        if (master || elect->disabled)
            return false;
        /* Forgetting the other SMs makes this node look for them again. */
        FOR_EACH_SM (&elect->watch, sm)
            sm->port_guid = 0;
        elect->routes.topology = NULL;
        set_state(elect, SM_DISCOVERING, "SMInfo told it to look for a master");
        return true;
    default:
        return false;
    }
}

void elect_on_request(struct elect *elect, usec_t now, const struct mad_in *mad)
{
    bool is_set = ib_get(mad->data, MAD_METHOD) == METHOD_SET;
    bool keyed = has_m_key(elect, mad);
    uint8_t protection = policy_of(elect)->m_key_protection_level;
    struct sm_info from = sm_info_read(mad->data + SMP_DATA_OFFSET);
    uint32_t command = (uint32_t)ib_get(mad->data, MAD_MODIFIER);
    uint16_t status = 0;

    if (!keyed && (is_set || protection >= 2)) {
        log_limited(&elect->complaints, now, LEVEL_WARNING,
                    "ignored an SMInfo request with a wrong M_Key");
        return;
    }
    if (is_set && !obey(elect, command, &from)) {
        log_limited(&elect->complaints, now, LEVEL_WARNING,
                    "refused SMInfo command %u from port " GUID_FORMAT, command, from.port_guid);
        status = STATUS_BAD_FIELD;
    }

    struct sm_info own = own_sm_info(elect);
    uint8_t data[SMP_DATA_SIZE];
    if (!keyed && protection == 1)
        own.key = 0;
    if (from.name_hash)
        elect->polled_at = now;
    else
        own.name_hash = 0;
    /* Another master hands the fabric to the best manager it sees, unless that is NotActive. */
    if (!is_member(elect, &from) && !elect_is_master(elect) && !elect_leader(elect, NULL) &&
        (elect->own.flags & STANDING_STARTING || elect->facts.objection))
        own.state = SM_INACTIVE;
    sm_info_write(data, &own);
    smp_reply(&elect->env.sender, mad, status, data);
}
