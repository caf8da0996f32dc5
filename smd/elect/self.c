#include "smd/elect/self.h"

#include <stdarg.h>
#include <stdio.h>

#include "smd/core/cluster.h"
#include "smd/elect/members.h"

#define SM_PRIORITY_TOP 15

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
    own->lid = elect->sm ? (uint16_t)ib_get(elect->watch.port_info, PI_LID) : 0;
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

    struct bytes note = standing_pack(own);
    replica_set_note(elect->env.replica, note);
    bytes_free(note);
}
