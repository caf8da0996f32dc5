#include "smd/elect/members.h"

#include "smd/core/cluster.h"

void read_heartbeats(struct elect *elect)
{
    FOR_EACH_PEER (elect, slot) {
        const struct peer *peer = peer_at(elect, slot);
        struct member_view *member = &elect->members[slot];

        if (member->note_version != peer->note_version || !member->name_hash) {
            standing_unpack(&member->standing, peer->note);
            member->note_version = peer->note_version;
            member->name_hash = sm_name_hash(peer->name);
        }
        if (member->leads_seen != peer->leads || !peer->alive)
            member->leads_since = elect->now;
        member->leads_seen = peer->leads;

        const struct watched_sm *sm =
            peer->leads ? watch_find(&elect->watch, member->standing.port_guid) : NULL;
        member->answered_at =
            MAX(member->leads_since, sm ? sm->poll.answered_at : member->answered_at);
    }
}

/*
 * Anyone can forge SMInfo's mark, so it is not enough to get past allowed_sm_guids. A port that
 * answers without it is another SM's, whichever member may have used that port before.
 */
int member_behind(const struct elect *elect, const struct watched_sm *sm)
{
    bool answered = sm->poll.answered_at != LONG_AGO;

    FOR_EACH_PEER (elect, slot) {
        const struct member_view *member = &elect->members[slot];
        bool same_port = member->standing.port_guid == sm->port_guid;

        if (answered ? sm->info.name_hash == member->name_hash &&
                           (same_port || cluster_allows(elect->env.fabric, sm->port_guid))
                     : same_port)
            return slot;
    }
    return -1;
}

bool sm_is_ignored(const struct elect *elect, const struct watched_sm *sm)
{
    return member_behind(elect, sm) < 0 &&
           !cluster_obeys(elect->env.fabric, sm->port_guid, sm->info.key);
}

const char *former_member(const struct elect *elect)
{
    const char *name;

    for (size_t i = 0; (name = cluster_name_at(elect->env.fabric, i)); i++)
        if (strcmp(name, elect->env.name) != 0 && replica_slot_of(elect->env.replica, name) < 0)
            break;
    return name;
}

/*
 * Only the master that we still follow can make an offer, so one that was taken steers no later
 * election. An offer travels by both networks, as the news of the step down does.
 */
bool is_offered(const struct elect *elect, const char *name)
{
    int master = elect->env.replica->follower.master;

    if (master < 0)
        return strcmp(elect->own.offer_to, name) == 0;

    const struct standing *standing = standing_at(elect, master);
    const struct watched_sm *sm = watch_find(&elect->watch, standing->port_guid);
    if (standing->state != SM_MASTER)
        return strcmp(standing->offer_to, name) == 0;
    return sm && sm->info.offer_to && sm->info.offer_to == sm_name_hash(name);
}

struct rank rank_of_peer(const struct elect *elect, int slot)
{
    const struct peer *peer = peer_at(elect, slot);
    const struct standing *standing = standing_at(elect, slot);
    bool leased = standing->flags & STANDING_LEASED;

    return (struct rank){
        .offered = leased && is_offered(elect, peer->name),
        .leased = leased,
        .fitness = standing->fitness,
        .epoch_number = epoch_number(peer->position.epoch),
        .sequence = peer->position.sequence,
        .priority = standing->priority,
        .port_guid = standing->port_guid,
    };
}

struct rank own_rank(const struct elect *elect)
{
    struct position position = elect->env.replica->history.last;

    return (struct rank){
        .offered = is_leased(elect) && is_offered(elect, elect->env.name),
        .leased = is_leased(elect),
        .fitness = elect->own.fitness,
        .epoch_number = epoch_number(position.epoch),
        .sequence = position.sequence,
        .priority = elect->facts.priority,
        .port_guid = elect->port.guid,
    };
}
