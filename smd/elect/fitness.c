#include "smd/elect/fitness.h"

#include <stdio.h>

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
    if (elect->facts.subnet_up || elect->facts.hosts_moved)
        return port_fault(elect, time_of(elect, TIME_MASTER_PORT_DOWN),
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

static const char *bar_to_leading(const struct elect *elect, bool starting, const char *fault)
{
    if (elect->facts.stopping)
        return "it is stopping";
    if (elect->disabled)
        return "it was disabled by SMInfo or sm_inactive";
    if (replica_is_outdated(elect->env.replica))
        return UNFIT_OUTDATED;
    return starting ? "it is starting" : fault;
}

void judge_fitness(struct elect *elect)
{
    const struct standing *leader;
    const char *fault = port_trouble(elect);
    bool starting = !fault && elect->watch.neighbour.answered_at == LONG_AGO &&
                    !replica_is_outdated(elect->env.replica);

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

    const char *bar = bar_to_leading(elect, starting, fault);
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
