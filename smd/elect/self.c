#include "smd/elect/self.h"

#include <stdarg.h>

#include "smd/core/cluster.h"
#include "smd/elect/members.h"

#define SM_PRIORITY_TOP 15

#define HANDOVER_SMP_TRIES 4

const char *port_fault(struct elect *elect, usec_t down_for, usec_t silent_for)
{
    const struct watch *watch = &elect->watch;

    if (!elect->sm)
        return elect->no_port_why;
    if (elect->port_down_since != NEVER && reached(elect, elect->port_down_since + down_for))
        return "its InfiniBand port is down";
    if (reached(elect, poll_quiet_since(&watch->local) + silent_for))
        return "its InfiniBand adapter does not answer";
    if (reached(elect, poll_quiet_since(&watch->neighbour) + silent_for))
        return "the switch at the other end of its cable does not answer";
    return NULL;
}

/* A master is slower to give up than a standby is to abstain. */
static const char *port_trouble(struct elect *elect)
{
    const struct watch *watch = &elect->watch;
    bool down = elect->sm && elect->port.number && watch->local.answered_at != LONG_AGO &&
                ib_get(watch->port_info, PI_STATE) == PORT_DOWN;

    elect->port_down_since = down ? MIN(elect->port_down_since, elect->now) : NEVER;
    if (down)
        elect->port_down_at = watch->local.answered_at;
    if (!elect_is_master(elect))
        return port_fault(elect, 0, elect->timeout);
    if (port_fault(elect, 0, time_of(elect, TIME_PORT_TROUBLE)))
        elect->own.flags |= STANDING_PORT_TROUBLE;

    bool is_told = elect->own.flags & STANDING_TOLD_LINK_DOWN;
    if (elect->facts.subnet_up || elect->facts.hosts_moved)
        return port_fault(elect,
                          time_of(elect, is_told ? TIME_LINK_DOWN_ANSWER : TIME_MASTER_PORT_DOWN),
                          time_of(elect, TIME_MASTER_PORT_MUTE));
    return port_fault(elect, time_of(elect, TIME_BRING_UP_FAULT),
                      time_of(elect, TIME_BRING_UP_FAULT));
}

bool is_unheard(const struct elect *elect)
{
    return elect->now - elect->polled_at > time_of(elect, TIME_UNPOLLED);
}

/* Every host notices a handover, so a master passes over what does no harm to any host now. */
static const char *weakness(const struct elect *elect)
{
    if (replica_disk_failed(elect->env.replica))
        return "its store has failed";
    if (elect->facts.store_lost)
        return "its store was lost";
    if (elect->facts.drained)
        return "it is drained";
    if (elect->env.replica->disk.slow &&
        !(elect_is_master(elect) && elect->env.replica->disk.quick_writes > 0))
        return "its disk is slow";
    return is_unheard(elect) ? "the master's polls do not reach its port" : NULL;
}

void judge_fitness(struct elect *elect)
{
    const struct standing *leader;
    const char *fault = port_trouble(elect);
    bool outdated = replica_is_outdated(elect->env.replica);
    bool starting = !fault && elect->watch.neighbour.answered_at == LONG_AGO && !outdated;

    /* Silence that was our own port's fault says nothing of the others. */
    if (!fault && elect->port_works_since == NEVER) {
        elect->port_works_since = elect->now;
        FOR_EACH_SM (&elect->watch, sm)
            sm->poll.since = sm->poll.next_at = elect->now;
    } else if (fault) {
        elect->port_works_since = NEVER;
    }
    /* Our own polls show that the port sends. Only another's show that requests reach us. */
    if (!is_leased(elect) || !elect_leader(elect, &leader) ||
        (leader->flags & (STANDING_BUSY | STANDING_PORT_TROUBLE)))
        elect->polled_at = elect->now;

    const char *bar = elect->facts.stopping ? "it is stopping"
                      : elect->disabled     ? "it was disabled by SMInfo or sm_inactive"
                      : outdated            ? UNFIT_OUTDATED
                      : starting            ? "it is starting"
                                            : fault;
    const char *why = bar ? bar : weakness(elect);

    if (!why && elect->facts.log_stalled && !elect_is_master(elect)) {
        why = "its log is stalled";
        elect->own.flags |= STANDING_ONLY_LOG;
    }
    elect->own.fitness = bar ? FIT_NOT : why ? FIT_LAST_RESORT : FIT_FULLY;
    snprintf(elect->own.unfit, sizeof(elect->own.unfit), "%s", why ? why : "");
    if (starting)
        elect->own.flags |= STANDING_STARTING;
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
            priority = MAX(priority, standing_at(elect, slot)->priority);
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

static uint32_t flag_if(bool condition, uint32_t flag)
{
    return condition ? flag : 0;
}

void announce_standing(struct elect *elect)
{
    const struct elect_facts *facts = &elect->facts;
    struct standing *own = &elect->own;

    own->priority = facts->priority;
    own->port_guid = elect->sm ? elect->port.guid : 0;
    own->spare.guid = facts->spare.guid;
    own->spare.state = facts->spare.state;
    own->lid = elect->sm ? (uint16_t)ib_get(elect->watch.port_info, PI_LID) : 0;
    own->alarms = (uint32_t)elect->env.fabric->alarms.count;
    own->since = elect->tenure.since;
    own->flags |= STANDING_RELAYS | flag_if(is_leased(elect), STANDING_LEASED) |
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
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): padding costs a packing at worst */
    if (memcmp(own, &elect->announced, sizeof(*own)) == 0)
        return;
    memcpy(&elect->announced, own, sizeof(*own));

    struct bytes note = standing_pack(own);
    replica_set_note(elect->env.replica, note);
    bytes_free(note);
}

void tenure_begin(struct elect *elect, const char *doubt_reason, const char *why)
{
    replica_lead(elect->env.replica, elect->now, is_leased(elect));
    if (former_member(elect))
        replica_await_former_members(elect->env.replica);
    elect->tenure = (struct tenure_state){
        .since = elect->now,
        .vacancy_seen_at = MIN(elect->vacant_since, elect->now),
        .far_end = elect->watch.far_end,
        .successor = -1,
        .unfit_since = NEVER,
        .rival_since = NEVER,
        .misdirected_since = NEVER,
    };
    elect->invited = false;
    elect->vacant_since = NEVER;
    elect->wants_role_until = elect->announce_until = LONG_AGO;
    elect->handover_smp.left = 0;
    elect->facts.subnet_up = elect->facts.hosts_moved = false;
    elect->facts.busy = true;
    elect->routes.from_view = true;
    FOR_EACH_PEER (elect, slot)
        elect->members[slot].superseded_seen = standing_at(elect, slot)->superseded;
    set_state(elect, SM_MASTER, "%s", why);
    elect->env.hooks.lead(elect->env.hooks.context, doubt_reason);
    elect->after_foreign = false;
}

void tenure_end(struct elect *elect, bool orderly, const char *why)
{
    elect->env.hooks.step_down(elect->env.hooks.context, orderly);
    replica_leave(elect->env.replica);
    elect->tenure = (struct tenure_state){0};
    elect->routes.from_view = false;
    elect->own.offer_to[0] = '\0';
    elect->own.superseded = 0;
    elect->announce_until = elect->now + time_of(elect, TIME_ANNOUNCE);
    elect->master_seen_at = elect->now;
    elect->deadline = elect->now;
    set_state(elect, orderly ? SM_STANDBY : SM_DISCOVERING, "%s", why);
}

void tenure_yield_to(struct elect *elect, const struct watched_sm *sm, const char *why)
{
    uint64_t epoch = elect->env.replica->leader.epoch;

    tenure_end(elect, false, why);
    elect->own.state = SM_STANDBY;
    elect->own.superseded = epoch;
    elect->hold_off_until = elect->now + time_of(elect, TIME_YIELDED);
    if (sm)
        elect->handover_smp =
            (struct handover_smp){sm->port_guid, elect->now, elect->now, HANDOVER_SMP_TRIES};
}

void tenure_update_hold(struct elect *elect)
{
    struct tenure_state *tenure = &elect->tenure;
    bool may_have_moved = elect->watch.neighbour.asked_at < elect->port_down_at;
    bool hold = tenure->unconfirmed || tenure->handing_over || may_have_moved ||
                !sms_are_settled(elect) ||
                (tenure->rival_since != NEVER &&
                 !reached(elect, tenure->rival_since + time_of(elect, TIME_RIVAL_HOLD)));

    if (hold != tenure->held)
        elect->env.hooks.hold(elect->env.hooks.context, hold);
    tenure->held = hold;
}
