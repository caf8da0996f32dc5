/* Whether this node could lead, by what its port, its store and its log have lately shown. */
#include <stdio.h>

#include "smd/elect/internal.h"

static bool is_starting(const struct elect *elect)
{
    return elect->has_port && elect->watch.neighbour.answered_at == LONG_AGO;
}

/*
 * A master is slower to give up than a standby is to abstain. While it brings the fabric up, a
 * change of MTU or VLs may take its own link down for some seconds.
 */
static const char *port_trouble(struct elect *elect)
{
    const struct watch *watch = &elect->watch;
    usec_t timeout = elect->timeout;
    bool down = elect->has_port && elect->port.number && watch->local.answered_at != LONG_AGO &&
                ib_get(watch->port_info, PI_STATE) == PORT_DOWN;

    elect->port_down_since = down ? MIN(elect->port_down_since, elect->now) : NEVER;
    if (down)
        elect->port_down_at = watch->local.answered_at;
    if (!elect_is_master(elect))
        return port_fault(elect, 0, timeout);
    if (port_fault(elect, 0, timeout / 2))
        elect->own.flags |= STANDING_PORT_TROUBLE;
    return elect->facts.subnet_up || elect->facts.hosts_moved
               ? port_fault(elect, timeout / 2, 4 * timeout)
               : port_fault(elect, 20 * timeout, 20 * timeout);
}

/* Our own polls show that the port sends. Only another's show that requests reach us. */
static void expect_polls(struct elect *elect)
{
    const struct standing *leader;

    if (!is_leased(elect) || !elect_leader(elect, &leader) ||
        (leader->flags & (STANDING_BUSY | STANDING_PORT_TROUBLE)))
        elect->polled_at = elect->now;
}

bool is_unheard(const struct elect *elect)
{
    return elect->now - elect->polled_at > 4 * elect->timeout;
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
    if (replica_disk_is_slow(elect->env.replica) &&
        !(elect_is_master(elect) && replica_disk_is_recovering(elect->env.replica)))
        return "its disk is slow";
    return is_unheard(elect) ? "the master's polls do not reach its port" : NULL;
}

void judge_fitness(struct elect *elect)
{
    const char *fault = port_trouble(elect);
    bool starting = !fault && is_starting(elect);

    /* Silence that was our own port's fault says nothing of the others. */
    if (!fault && elect->port_works_since == NEVER) {
        elect->port_works_since = elect->now;
        FOR_EACH_SM (&elect->watch, sm)
            sm->probe.since = sm->probe.next_at = elect->now;
    } else if (fault) {
        elect->port_works_since = NEVER;
    }
    expect_polls(elect);

    const char *bar = elect->facts.stopping ? "it is stopping"
                      : elect->disabled     ? "it was disabled by SMInfo or sm_inactive"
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
