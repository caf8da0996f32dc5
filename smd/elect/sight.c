/* What the polls over the fabric and the heartbeats over the management network add up to. */
#include "smd/core/cluster.h"
#include "smd/elect/internal.h"

static size_t member_ports(const struct elect *elect, uint64_t ports[CLUSTER_NODES_MAX],
                           uint64_t *sum)
{
    size_t count = 0;

    *sum = 0;
    FOR_EACH_PEER (elect, slot) {
        uint64_t guid = elect->fellows[slot].standing.port_guid;
        ports[count] = guid ? guid : cluster_port_of(elect->env.fabric, peer_at(elect, slot)->name);
        *sum += ports[count++];
    }
    return count;
}

static const struct topology *chart_source(struct elect *elect)
{
    const struct topology *replica = elect->env.fabric->topology;
    struct chart *chart = &elect->chart;

    /* A survey serves until the replica has moved on from what made it necessary. */
    if (!elect_is_master(elect) && is_leased(elect) && chart->from_view &&
        elect->now - elect->survey.finished_at > 20 * elect->timeout &&
        topology_port(replica, elect->port.guid))
        chart->from_view = false;
    return chart->from_view ? elect->env.hooks.view(elect->env.hooks.context) : replica;
}

/* Finding routes walks the whole fabric, so it is done only after a change, and not too often. */
void chart_update(struct elect *elect, bool force)
{
    struct chart *chart = &elect->chart;
    uint64_t ports[CLUSTER_NODES_MAX], sum;
    usec_t age = elect->now - chart->drawn_at;

    /* A view is whole only at the moment at which a discovery ends. */
    if (!force && (age < elect->timeout / 5 || elect->survey.running ||
                   (elect_is_master(elect) && elect->facts.busy)))
        return;

    const struct topology *topology = chart_source(elect);
    size_t count = member_ports(elect, ports, &sum);
    bool moved = topology != chart->topology || topology_version(topology) != chart->version;
    /* A change of IsSM leaves the version as it is. Only the master's sweep tells of one. */
    bool may_be_stale = !elect_is_master(elect) && age >= 10 * elect->timeout;
    if (!force && !moved && sum == chart->members && !may_be_stale)
        return;
    watch_adopt(&elect->watch, elect->now, topology, ports, count, moved);
    chart->topology = topology;
    chart->version = topology_version(topology);
    chart->members = sum;
    chart->drawn_at = elect->now;
}

/*
 * Anyone can forge SMInfo's mark, so it is not enough to get past allowed_sm_guids. A port that
 * answers without it is another SM's, whichever member may have used that port before.
 */
int member_behind(const struct elect *elect, const struct watched_sm *sm)
{
    bool answered = sm->probe.answered_at != LONG_AGO;

    FOR_EACH_PEER (elect, slot) {
        const struct fellow *fellow = &elect->fellows[slot];
        bool same_port = fellow->standing.port_guid == sm->port_guid;

        if (answered ? sm->info.name_hash == fellow->name_hash &&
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

static const struct peer *refusing_peer(const struct elect *elect, const struct watched_sm *sm)
{
    int slot = member_behind(elect, sm);

    return slot >= 0 && peer_at(elect, slot)->link == LINK_REFUSED ? peer_at(elect, slot) : NULL;
}

/*
 * An error in answer to SMInfo comes from a kernel with no SM behind it. Anything less is believed
 * before T only if the management network, too, says that the process is gone.
 */
static bool sm_is_gone(struct elect *elect, const struct watched_sm *sm)
{
    const struct peer *peer = refusing_peer(elect, sm);

    if (sm->probe.refused)
        return true;
    return peer && (sm->probe.undeliverable >= 2 ||
                    reached(elect, MAX(peer->link_changed_at, probe_quiet_since(&sm->probe)) +
                                       3 * elect->timeout / 10));
}

bool sm_is_heard(struct elect *elect, const struct watched_sm *sm)
{
    const struct probe *probe = &sm->probe;

    /* Our own stall excuses a silence that began with it, and no older one. */
    return probe->answered_at != LONG_AGO && !sm->was_silent && !sm_is_gone(elect, sm) &&
           !reached(elect, probe_quiet_since(probe) + elect->timeout);
}

bool sm_is_master(struct elect *elect, const struct watched_sm *sm)
{
    if (sm->info.state != SM_MASTER || !sm_is_heard(elect, sm))
        return false;

    int slot = member_behind(elect, sm);
    const struct peer *peer = slot >= 0 ? peer_at(elect, slot) : NULL;
    return !(peer && peer->alive && !peer->leads && peer->heard_at >= sm->probe.asked_at);
}

/* Whether each watched port has answered since it was last doubted, or has had its time to. */
bool sms_are_settled(struct elect *elect)
{
    FOR_EACH_SM (&elect->watch, sm)
        if (sm->probe.asked_at < sm->probe.since && sm->probe.undeliverable < 2 &&
            !sm_is_gone(elect, sm) && !reached(elect, sm->probe.since + elect->timeout))
            return false;
    return true;
}

/* When a member's connection ends, the fabric is asked at once whether its process did. */
void hurry_polls(struct elect *elect)
{
    FOR_EACH_SM (&elect->watch, sm) {
        int slot = member_behind(elect, sm);
        const struct peer *peer = slot >= 0 ? peer_at(elect, slot) : NULL;
        bool heard = sm_is_heard(elect, sm);
        bool hurry = heard && peer && peer->link != LINK_UP && sm->probe.undeliverable < 2 &&
                     elect->now - peer->link_changed_at < elect->timeout / 2;

        if (hurry &&
            (!sm->probe.hurry || (sm->probe.undeliverable == 1 && sm->probe.unanswered == 1)))
            sm->probe.next_at = elect->now;
        sm->probe.hurry = hurry;
        sm->was_silent = !heard;
    }
}

/* Why the port cannot be used, once a fault has lasted as long as given; or NULL. */
const char *port_fault(struct elect *elect, usec_t down_for, usec_t silent_for)
{
    const struct watch *watch = &elect->watch;

    if (!elect->has_port)
        return elect->no_port_why;
    if (elect->port_down_since != NEVER && reached(elect, elect->port_down_since + down_for))
        return "its InfiniBand port is down";
    if (reached(elect, probe_quiet_since(&watch->local) + silent_for))
        return "its InfiniBand adapter does not answer";
    if (reached(elect, probe_quiet_since(&watch->neighbour) + silent_for))
        return "the switch at the other end of its cable does not answer";
    return NULL;
}

bool cable_has_left(const struct elect *elect, struct cable_end end)
{
    struct cable_end now = elect->watch.far_end;

    return end.node_guid && (end.node_guid != now.node_guid || end.port != now.port);
}

/* If not, the replica may describe the other side of a split, and hold only that side's promises.
 */
bool replica_has_port(const struct elect *elect, uint64_t port_guid)
{
    const struct port *port = topology_port(elect->env.fabric->topology, port_guid);

    return port && (port->number == 0 || port->peer);
}

/* Then every directed route that the replica gives from here leads somewhere else. */
bool replica_misplaces_us(const struct elect *elect)
{
    const struct port *own = topology_port(elect->env.fabric->topology, elect->port.guid);

    return own && own->peer &&
           cable_has_left(elect, (struct cable_end){own->peer->node->guid, own->peer->number});
}

/*
 * Only the master that we still follow can make an offer, so one that was taken steers no later
 * election. It travels by both networks, as the news of the step down does.
 */
bool is_offered(const struct elect *elect, const char *name)
{
    int master = replica_master(elect->env.replica);

    if (master < 0)
        return strcmp(elect->own.offer_to, name) == 0;

    const struct standing *standing = &elect->fellows[master].standing;
    const struct watched_sm *sm = watch_find(&elect->watch, standing->port_guid);
    if (standing->state != SM_MASTER)
        return strcmp(standing->offer_to, name) == 0;
    return sm && sm->info.offer_to && sm->info.offer_to == sm_name_hash(name);
}

struct rank rank_of_peer(const struct elect *elect, int slot)
{
    const struct peer *peer = peer_at(elect, slot);
    const struct standing *standing = &elect->fellows[slot].standing;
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
    struct position position = replica_position(elect->env.replica);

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
