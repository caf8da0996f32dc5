#include "smd/elect/lost_link.h"

#include "smd/elect/members.h"

static bool another_sees_link_down(const struct elect *elect)
{
    FOR_EACH_PEER (elect, slot)
        if (peer_at(elect, slot)->alive &&
            standing_at(elect, slot)->flags & STANDING_SEES_LINK_DOWN)
            return true;
    return false;
}

/* The flag is the answer: any change of standing is sent at once. */
static void answer_standbys(struct elect *elect)
{
    struct poll *local = &elect->watch.local;
    bool asked = elect_is_master(elect) && another_sees_link_down(elect);

    if (asked)
        elect->own.flags |= STANDING_TOLD_LINK_DOWN;
    if (asked && !local->hurry && local->unanswered == 0)
        local->next_at = elect->now;
    local->hurry = asked && local->unanswered <= 1;
}

/*
 * The master may be alive, and only unheard. It then gives up its tenure within the timeout, so the
 * lease must last longer: until then it acknowledges nothing without this node.
 */
static bool lease_outlasts_master(const struct elect *elect)
{
    return elect->now + elect->timeout < replica_lease_end(elect->env.replica);
}

/* Over the fabric alone, the link's own fall explains the silence, and the master may live. */
static bool has_second_witness(const struct elect *elect, const struct peer *master)
{
    return master->heard_at - master->heard_out_of_band_at < 2 * time_of(elect, TIME_HEARTBEAT);
}

/* A master that has answered is next heard at its usual heartbeat. */
static bool is_silent(const struct elect *elect, const struct peer *master, uint32_t flags)
{
    usec_t since = elect->link_down_since;

    if (flags & STANDING_TOLD_LINK_DOWN)
        since = MAX(since, master->heard_at + time_of(elect, TIME_HEARTBEAT));
    else
        since = MAX(since, master->heard_at);
    return elect->watch.link.poll.asked_at >= since + time_of(elect, TIME_LINK_DOWN_ANSWER);
}

/* A successor commits nothing until every standby has joined it. */
static bool has_successor(const struct elect *elect, const struct peer *master)
{
    FOR_EACH_PEER (elect, slot)
        if (peer_at(elect, slot)->alive && peer_at(elect, slot)->leads > master->leads)
            return true;
    return false;
}

static bool is_next_master(const struct elect *elect)
{
    struct rank own = own_rank(elect);

    FOR_EACH_PEER (elect, slot) {
        struct rank rank = rank_of_peer(elect, slot);

        if (peer_at(elect, slot)->alive && rank_above(&rank, &own))
            return false;
    }
    return true;
}

static void watch_master(struct elect *elect)
{
    struct watched_link *link = &elect->watch.link;
    const struct standing *standing = NULL;
    const struct peer *master = is_leased(elect) ? elect_leader(elect, &standing) : NULL;

    /* A master that is bringing the subnet up may reset its own link, and waits for it. */
    struct watched_sm *sm = master && standing->flags & STANDING_SUBNET_UP
                                ? watch_find(&elect->watch, standing->port_guid)
                                : NULL;
    watch_link_of(&elect->watch, elect->now, sm);
    elect->link_down_since = link->has_fallen ? MIN(elect->link_down_since, elect->now) : NEVER;

    bool asking = link->has_fallen && elect->now - elect->link_down_since < elect->timeout;
    /* A switch has room for few SMPs, and a sweep needs it. So one standby looks out for all. */
    bool looks_out =
        sm && !link->has_fallen && !(standing->flags & STANDING_BUSY) && is_next_master(elect);

    link->interval = time_of(elect, looks_out ? TIME_POLL_LINK : TIME_POLL_LATE);
    link->poll.hurry = asking || another_sees_link_down(elect);
    if (!sm || !asking)
        return;
    elect->own.flags |= STANDING_SEES_LINK_DOWN;
    if (has_successor(elect, master) ||
        (lease_outlasts_master(elect) && has_second_witness(elect, master) &&
         is_silent(elect, master, standing->flags))) {
        sm->was_silent = true;
        elect->link_lost_epoch = master->leads;
        replica_write_off(elect->env.replica, (size_t)elect->env.replica->follower.master);
    }
}

void lost_link_step(struct elect *elect)
{
    answer_standbys(elect);
    watch_master(elect);
}
