#include "smd/elect/tenure.h"

#include "smd/elect/members.h"
#include "smd/elect/self.h"

#define HANDOVER_SMP_TRIES 4

void tenure_begin(struct elect *elect, const char *doubt_reason, const char *why)
{
    replica_lead(elect->env.replica, elect->now, is_leased(elect));
    if (former_member(elect))
        replica_await_former_members(elect->env.replica);
    elect->tenure = (struct tenure_state){
        .since = elect->now,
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
