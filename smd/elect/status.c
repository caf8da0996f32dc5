#include "smd/elect/status.h"

#include "smd/elect/members.h"
#include "smd/elect/self.h"

static const struct alarm_kind node_unreachable_alarm = {.name = "node-unreachable"};
static const struct alarm_kind path_down_alarm = {.name = "path-down"};
static const struct alarm_kind fabric_split_alarm = {.name = "fabric-split"};
static const struct alarm_kind no_port_alarm = {.name = "no-port"};
static const struct alarm_kind port_unheard_alarm = {.name = "port-unheard"};
static const struct alarm_kind behind_alarm = {.name = "behind"};
static const struct alarm_kind other_sm_alarm = {.name = "other-sm"};

static bool answers(const struct watched_sm *sm)
{
    return sm->poll.answered_at != LONG_AGO && !sm->was_silent;
}

static bool is_foreign(const struct elect *elect, const struct watched_sm *sm)
{
    return answers(sm) && member_behind(elect, sm) < 0;
}

static const struct watched_sm *sm_of_member(const struct elect *elect, int slot)
{
    const struct watched_sm *found = NULL;

    FOR_EACH_SM (&elect->watch, sm)
        if (member_behind(elect, sm) == slot && (!found || answers(sm)))
            found = sm;
    return found;
}

static void describe(struct node_status *node, const struct standing *standing)
{
    node->state = standing->state;
    static_assert(sizeof(node->why) == sizeof(standing->why), "it is copied whole");
    memcpy(node->why, standing->why, sizeof(node->why));
    node->eligible = standing->fitness == FIT_FULLY;
    node->unfit = standing->unfit[0] ? standing->unfit : NULL;
    node->drained = standing->flags & STANDING_DRAINED;
    node->in_sync = standing->state == SM_MASTER || (standing->flags & STANDING_IN_SYNC);
    node->priority = standing->priority;
    node->port_guid = standing->port_guid;
    node->spare = standing->spare;
    node->lid = standing->lid;
    node->alarms = standing->alarms;
}

static void describe_peer(const struct elect *elect, usec_t now, int slot, struct node_status *node)
{
    const struct peer *peer = peer_at(elect, slot);
    const struct watched_sm *sm = sm_of_member(elect, slot);

    if (peer->heard_at != LONG_AGO)
        describe(node, standing_at(elect, slot));
    node->reachable = peer->alive;
    node->key_denied = peer->link == LINK_DENIED;
    node->path_count = peer->path_count;
    for (unsigned i = 0; i < peer->path_count; i++)
        node->paths[i] = (struct path_status){peer->paths[i].works, peer->paths[i].in_band};
    node->epoch = peer->position.epoch;
    node->sequence = peer->position.sequence;
    node->digest = peer->digest;
    node->format = peer->format;
    /* Not every release says so itself. */
    if (peer->format && peer->format < replica_held_format(elect->env.replica)) {
        node->eligible = false;
        node->unfit = UNFIT_OUTDATED;
    }
    node->network_age = peer->heard_at == LONG_AGO ? NEVER : MAX(now - peer->heard_at, 0);
    node->fabric_age = sm && sm->poll.answered_at != LONG_AGO ? now - sm->poll.answered_at : NEVER;
    node->in_sync &= peer->alive;
    /* A standby's word of its lease may date from the master before this one. */
    if (elect_is_master(elect))
        node->in_sync &= replica_peer_has_lease(elect->env.replica, (size_t)slot, now);
    if (!peer->alive && sm && answers(sm)) {
        node->state = sm->info.state;
        node->port_guid = sm->port_guid;
    }
}

static void describe_master(const struct elect *elect, usec_t now, struct manager_status *status)
{
    const struct standing *standing = &elect->own;
    const struct peer *leader = elect_leader(elect, &standing);

    if (elect_is_master(elect)) {
        status->master = status->self;
        status->epoch = elect->env.replica->leader.epoch;
        status->tenure_age = now - elect->tenure.since;
    } else if (leader) {
        status->master = status_node(status, leader->name);
        status->epoch = leader->leads;
        status->tenure_age = (usec_t)((uint64_t)leader->stamp - (uint64_t)standing->since);
    } else {
        FOR_EACH_SM (&elect->watch, sm) {
            int slot = member_behind(elect, sm);
            if (slot >= 0 && answers(sm) && sm->info.state == SM_MASTER &&
                !peer_at(elect, slot)->alive)
                status->master = status_node(status, peer_at(elect, slot)->name);
        }
        return;
    }
    status->subnet_up = standing->flags & STANDING_SUBNET_UP;
    status->hosts_moved = standing->flags & STANDING_HOSTS_MOVED;
    status->busy = standing->flags & STANDING_BUSY;
    status->in_doubt = standing->flags & STANDING_IN_DOUBT;
}

void elect_status(const struct elect *elect, usec_t now, struct manager_status *status)
{
    for (size_t i = 0; i < status->node_count; i++) {
        struct node_status *node = &status->nodes[i];
        int slot = replica_slot_of(elect->env.replica, node->name);

        if (slot >= 0) {
            describe_peer(elect, now, slot, node);
            continue;
        }
        describe(node, &elect->own);
        node->self = node->reachable = true;
        node->epoch = elect->env.replica->history.last.epoch;
        node->sequence = elect->env.replica->history.last.sequence;
        node->digest = replica_digest(elect->env.replica);
        node->format = elect->env.replica->settings.newest_format;
        status->self = node;
    }
    describe_master(elect, now, status);
    status->noticed_at = elect->tenure.vacancy_seen_at;
    for (size_t i = 0; status->master && i < status->node_count; i++) {
        struct node_status *node = &status->nodes[i];

        node->lag = status->master->sequence - MIN(node->sequence, status->master->sequence);
        if (node != status->master && (node->state == SM_MASTER || node->epoch != status->epoch))
            node->in_sync = false;
    }
    FOR_EACH_SM (&elect->watch, sm)
        if (is_foreign(elect, sm) && status->foreign_count < FOREIGN_SMS_MAX)
            status->foreign[status->foreign_count++] = (struct foreign_sm){
                sm->port_guid, sm->info.priority, sm->info.state, sm_is_ignored(elect, sm)};
}

static void review_peer(struct elect *elect, int slot)
{
    struct alarms *alarms = &elect->env.fabric->alarms;
    const struct peer *peer = peer_at(elect, slot);
    const struct watched_sm *sm = sm_of_member(elect, slot);
    const struct member_view *member = &elect->members[slot];
    bool on_fabric = sm && answers(sm);
    bool missed = !peer->alive && elect->now - MAX(peer->heard_at, elect->started_at) >
                                      time_of(elect, TIME_ALARM_UNREACHED);

    if (missed && peer->link == LINK_DENIED)
        alarm_raise(alarms, &node_unreachable_alarm, (uint64_t)slot,
                    "%s is unreachable: its cluster key differs from this node's", peer->name);
    else if (missed)
        alarm_raise(alarms, &node_unreachable_alarm, (uint64_t)slot,
                    on_fabric ? "%s answers on the fabric, but not on the management network"
                              : "%s is unreachable",
                    peer->name);
    else if (peer->alive)
        alarm_clear(alarms, &node_unreachable_alarm, (uint64_t)slot);

    if (elect_is_master(elect) && peer->alive && peer->leads && !on_fabric &&
        elect->now - MAX(member->leads_since, elect->tenure.since) >
            time_of(elect, TIME_ALARM_SPLIT))
        alarm_raise(alarms, &fabric_split_alarm, (uint64_t)slot,
                    "the fabric is split: %s is master of another part", peer->name);
    else
        alarm_clear(alarms, &fabric_split_alarm, (uint64_t)slot);
}

static void review_paths(struct elect *elect, int slot)
{
    struct alarms *alarms = &elect->env.fabric->alarms;
    const struct peer *peer = peer_at(elect, slot);
    unsigned worse = peer->paths[1].missed_since < peer->paths[0].missed_since;
    const struct peer_path *path = &peer->paths[worse];

    if (path->missed_since < elect->now - time_of(elect, TIME_ALARM_UNREACHED))
        alarm_raise(alarms, &path_down_alarm, (uint64_t)slot,
                    "the %s replication path to %s is down%s", path_name(worse), peer->name,
                    path->link == LINK_REFUSED  ? ": nothing listens at that address"
                    : path->link == LINK_DENIED ? ": that node does not know this one's address"
                                                : "");
    else
        alarm_clear(alarms, &path_down_alarm, (uint64_t)slot);
}

/* Alarms about members and SMs that are gone have nobody left to clear them. */
static void clear_orphans(struct elect *elect, const struct alarm_kind *kind)
{
    struct alarms *alarms = &elect->env.fabric->alarms;

    for (const struct alarm *alarm = alarm_first(alarms, kind->name); alarm;) {
        const struct watched_sm *sm = watch_find(&elect->watch, alarm->subject);

        if (kind == &other_sm_alarm ? sm && is_foreign(elect, sm)
                                    : peer_at(elect, (int)alarm->subject) != NULL) {
            alarm = alarm_next(alarms, alarm);
        } else {
            alarm_clear(alarms, kind, alarm->subject);
            alarm = alarm_first(alarms, kind->name);
        }
    }
}

static void review_self(struct elect *elect)
{
    struct alarms *alarms = &elect->env.fabric->alarms;
    const char *fault = port_fault(elect, time_of(elect, TIME_ALARM_PORT_DOWN),
                                   time_of(elect, TIME_ALARM_PORT_MUTE));
    bool behind = elect->own.state == SM_STANDBY && !is_leased(elect) &&
                  !(elect->own.flags & STANDING_UNDER_FOREIGN);

    if (fault)
        alarm_raise(alarms, &no_port_alarm, 0, "this node cannot be elected: %s", fault);
    else
        alarm_clear(alarms, &no_port_alarm, 0);

    if (!fault && is_unheard(elect))
        alarm_raise(alarms, &port_unheard_alarm, 0,
                    "no poll of the master's reaches this node's port, so it ranks last");
    else
        alarm_clear(alarms, &port_unheard_alarm, 0);

    elect->behind_since = behind ? MIN(elect->behind_since, elect->now) : NEVER;
    if (behind && elect->now - elect->behind_since > time_of(elect, TIME_ALARM_BEHIND))
        alarm_raise(alarms, &behind_alarm, 0,
                    "this standby is not in sync: if it took over now, hosts would have to rejoin");
    else if (!behind)
        alarm_clear(alarms, &behind_alarm, 0);
}

void elect_review_alarms(struct elect *elect)
{
    review_self(elect);
    FOR_EACH_PEER (elect, slot) {
        review_peer(elect, slot);
        review_paths(elect, slot);
    }
    FOR_EACH_SM (&elect->watch, sm)
        if (is_foreign(elect, sm))
            alarm_raise(&elect->env.fabric->alarms, &other_sm_alarm, sm->port_guid,
                        "another subnet manager runs at port " GUID_FORMAT ", with priority %u%s",
                        sm->port_guid, sm->info.priority,
                        sm_is_ignored(elect, sm)
                            ? "; it is ignored, as its SM_Key differs or its GUID is not allowed"
                            : "");
    clear_orphans(elect, &node_unreachable_alarm);
    clear_orphans(elect, &path_down_alarm);
    clear_orphans(elect, &fabric_split_alarm);
    clear_orphans(elect, &other_sm_alarm);
}
