#include "smd/elect/role.h"

#include "smd/elect/state.h"

bool elect_is_master(const struct elect *elect)
{
    return elect->own.state == SM_MASTER;
}

bool elect_is_unconfirmed(const struct elect *elect)
{
    return elect->tenure.unconfirmed;
}

bool elect_takes_writes(const struct elect *elect)
{
    return elect_is_master(elect) && !elect->tenure.handing_over && !elect->tenure.unconfirmed;
}

const struct peer *elect_leader(const struct elect *elect, const struct standing **standing)
{
    int slot = elect->env.replica->follower.master;
    const struct peer *peer = peer_at(elect, slot);

    if (!peer || !peer->alive || peer->leads != elect->env.replica->follower.epoch)
        return NULL;
    if (standing)
        *standing = standing_at(elect, slot);
    return peer;
}

const struct standing *elect_living_member(const struct elect *elect, size_t slot)
{
    const struct peer *peer = peer_at(elect, (int)slot);

    if (!peer || elect->now - peer->heard_at >= elect->timeout)
        return NULL;

    const struct standing *standing = standing_at(elect, (int)slot);
    const struct watched_sm *sm = watch_find(&elect->watch, standing->port_guid);
    return peer->link == LINK_UP || (sm && !sm->was_silent) ? standing : NULL;
}

bool elect_is_at_rest(const struct elect *elect)
{
    const struct standing *leader;

    return is_leased(elect) && !elect->routes.from_view && !elect->survey.running &&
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

bool elect_has_lost_port(const struct elect *elect)
{
    return elect->port_is_lost;
}

bool elect_has_successor(const struct elect *elect)
{
    FOR_EACH_PEER (elect, slot)
        if (peer_at(elect, slot)->alive && standing_at(elect, slot)->fitness != FIT_NOT)
            return true;
    return false;
}

usec_t elect_master_lost_at(const struct elect *elect)
{
    return elect->master_seen_at;
}
