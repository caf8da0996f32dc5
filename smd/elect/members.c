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

/*
 * An error in answer to SMInfo comes from a kernel with no SM behind it. Anything less is believed
 * before the timeout only if the management network, too, says that the process is gone.
 */
static bool sm_is_gone(struct elect *elect, const struct watched_sm *sm)
{
    const struct peer *peer = peer_at(elect, member_behind(elect, sm));

    if (sm->poll.refused)
        return true;
    return peer && peer->link == LINK_REFUSED &&
           (sm->poll.undeliverable >= 2 ||
            reached(elect, MAX(peer->link_changed_at, poll_quiet_since(&sm->poll)) +
                               time_of(elect, TIME_REFUSED_SILENCE)));
}

bool sm_is_heard(struct elect *elect, const struct watched_sm *sm)
{
    const struct poll *poll = &sm->poll;

    /* Our own stall excuses a silence that began with it, and no older one. */
    return poll->answered_at != LONG_AGO && !sm->was_silent && !sm_is_gone(elect, sm) &&
           !reached(elect, poll_quiet_since(poll) + elect->timeout);
}

bool sm_is_master(struct elect *elect, const struct watched_sm *sm)
{
    if (sm->info.state != SM_MASTER || !sm_is_heard(elect, sm))
        return false;

    const struct peer *peer = peer_at(elect, member_behind(elect, sm));
    return !(peer && peer->alive && !peer->leads && peer->heard_at >= sm->poll.asked_at);
}

bool sms_are_settled(struct elect *elect)
{
    FOR_EACH_SM (&elect->watch, sm)
        if (sm->poll.asked_at < sm->poll.since && sm->poll.undeliverable < 2 &&
            !sm_is_gone(elect, sm) && !reached(elect, sm->poll.since + elect->timeout))
            return false;
    return true;
}

void hurry_polls(struct elect *elect)
{
    FOR_EACH_SM (&elect->watch, sm) {
        const struct peer *peer = peer_at(elect, member_behind(elect, sm));
        bool heard = sm_is_heard(elect, sm);
        bool hurry = heard && peer && peer->link != LINK_UP && sm->poll.undeliverable < 2 &&
                     elect->now - peer->link_changed_at < time_of(elect, TIME_HURRY);

        if (hurry && (!sm->poll.hurry || (sm->poll.undeliverable == 1 && sm->poll.unanswered == 1)))
            sm->poll.next_at = elect->now;
        sm->poll.hurry = hurry;
        sm->was_silent = !heard;
    }
}

void routes_update(struct elect *elect, bool force)
{
    struct poll_routes *routes = &elect->routes;
    uint64_t ports[CLUSTER_NODES_MAX], sum = 0;
    size_t count = 0;
    usec_t age = elect->now - routes->found_at;

    /* A view is whole only at the moment at which a discovery ends. */
    if (!force && (age < time_of(elect, TIME_ROUTES_MIN_AGE) || elect->survey.running ||
                   (elect_is_master(elect) && elect->facts.busy)))
        return;

    FOR_EACH_PEER (elect, slot) {
        uint64_t guid = standing_at(elect, slot)->port_guid;
        ports[count] = guid ? guid : cluster_port_of(elect->env.fabric, peer_at(elect, slot)->name);
        sum += ports[count++];
    }

    const struct topology *replica = elect->env.fabric->topology;
    if (!elect_is_master(elect) && is_leased(elect) &&
        elect->now - elect->survey.finished_at > time_of(elect, TIME_SURVEY_ROUTES) &&
        topology_port(replica, elect->port.guid))
        routes->from_view = false;

    const struct topology *topology = routes->from_view ? view_of(elect) : replica;
    bool moved = topology != routes->topology || topology_version(topology) != routes->version;
    /* A change of IsSM leaves the version as it is. Only the master's sweep tells of one. */
    bool may_be_stale = !elect_is_master(elect) && age >= time_of(elect, TIME_ROUTES_MAX_AGE);
    if (!force && !moved && sum == routes->members && !may_be_stale)
        return;
    watch_adopt(&elect->watch, elect->now, topology, ports, count, moved);
    routes->topology = topology;
    routes->version = topology_version(topology);
    routes->members = sum;
    routes->found_at = elect->now;
}

bool replica_has_port(const struct elect *elect, uint64_t port_guid)
{
    const struct port *port = topology_port(elect->env.fabric->topology, port_guid);

    return port && (port->number == 0 || port->peer);
}

bool cable_has_left(const struct elect *elect, struct cable_end end)
{
    struct cable_end now = elect->watch.far_end;

    return end.node_guid && (end.node_guid != now.node_guid || end.port != now.port);
}

bool replica_misplaces_us(const struct elect *elect)
{
    const struct port *own = topology_port(elect->env.fabric->topology, elect->port.guid);

    return own && own->peer &&
           cable_has_left(elect, (struct cable_end){own->peer->node->guid, own->peer->number});
}
