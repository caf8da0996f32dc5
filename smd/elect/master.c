#include "smd/elect/master.h"

#include "smd/core/cluster.h"
#include "smd/elect/members.h"
#include "smd/elect/self.h"

/* A standby may have taken over meanwhile. Nothing leaves until we know that none has. */
void master_on_stall(struct elect *elect)
{
    struct tenure_state *tenure = &elect->tenure;

    tenure->unconfirmed = true;
    tenure->stalled_at = elect->now;
    FOR_EACH_PEER (elect, slot)
        if (peer_at(elect, slot)->alive && peer_at(elect, slot)->follows)
            tenure->must_confirm |= UINT32_C(1) << slot;
    replica_hold_commits(elect->env.replica, true);
    tenure_update_hold(elect);
}

/* Any master leaves its LID in every port, ours included, even if it has died since. */
static bool port_points_elsewhere(const struct elect *elect)
{
    const uint8_t *port = elect->watch.port_info;

    return elect->facts.hosts_moved && ib_get(port, PI_SM_LID) != ib_get(port, PI_LID);
}

static void confirm_tenure(struct elect *elect)
{
    struct tenure_state *tenure = &elect->tenure;
    bool port_is_read = elect->watch.local.asked_at >= tenure->stalled_at;
    bool standby_leads = false, standbys_confirm = true;

    FOR_EACH_PEER (elect, slot) {
        const struct peer *peer = peer_at(elect, slot);

        if (tenure->must_confirm >> slot & 1) {
            standby_leads |= peer->leads != 0;
            standbys_confirm &= peer->echoed >= tenure->stalled_at && peer->follows;
        }
    }
    if (standby_leads) {
        tenure_yield_to(elect, NULL, "a standby took over while this node was stalled");
    } else if (port_is_read && port_points_elsewhere(elect)) {
        tenure_yield_to(elect, NULL, "another master came while this node was stalled");
    } else if (port_is_read && standbys_confirm && sms_are_settled(elect)) {
        tenure->unconfirmed = false;
        tenure->must_confirm = 0;
        replica_hold_commits(elect->env.replica, false);
        elect->deadline = elect->now;
        /* No master can write to a port whose link is down. Until hosts move, it shows nothing. */
        if (!elect->facts.hosts_moved || ib_get(elect->watch.port_info, PI_STATE) != PORT_ACTIVE)
            doubt(elect, "another master may have come while this node was stalled");
    } else if (reached(elect, tenure->stalled_at + time_of(elect, TIME_CONFIRM_TENURE))) {
        tenure_end(elect, false, "it stalled, and its standbys did not confirm its tenure");
    }
}

static bool beats_us(const struct elect *elect, const struct watched_sm *rival)
{
    struct sm_info own = own_sm_info(elect);

    if (rival->info.unconfirmed != own.unconfirmed)
        return own.unconfirmed;
    return sm_outranks(&rival->info, &own);
}

static const struct watched_sm *find_rival(struct elect *elect)
{
    const struct watched_sm *found = NULL;

    FOR_EACH_SM (&elect->watch, sm)
        if (sm->poll.asked_at >= elect->tenure.since && sm_is_master(elect, sm) &&
            !sm_is_ignored(elect, sm) && (!found || beats_us(elect, sm)))
            found = sm;
    return found;
}

static void log_rival(const struct elect *elect, const struct watched_sm *rival, const char *rank)
{
    const struct peer *peer = peer_at(elect, member_behind(elect, rival));

    log_notice("%s at port " GUID_FORMAT " is master too, and ranks %s",
               peer ? peer->name : "another subnet manager", rival->port_guid, rank);
}

/* By the sweep's view, since the last poll of our own port may predate its LID. */
static bool points_at_a_member(const struct elect *elect, const struct port *port)
{
    const struct port *sm =
        topology_port_by_lid(view_of(elect), (uint16_t)ib_get(port->info, PI_SM_LID));

    return port->in_service && sm &&
           (sm->guid == elect->port.guid || cluster_has_port(elect->env.fabric, sm->guid));
}

static bool most_ports_point_here(const struct elect *elect)
{
    size_t count, ours = 0, theirs = 0;
    struct node *const *nodes = topology_nodes(view_of(elect), &count);

    for (size_t i = 0; i < count; i++)
        for (const struct port *port = nodes[i]->ports;
             port <= &nodes[i]->ports[nodes[i]->port_count]; port++)
            if (port->known && port_is_end(port) && ib_get(port->info, PI_SM_LID))
                ++*(points_at_a_member(elect, port) ? &ours : &theirs);
    return ours > theirs;
}

/* The winner verifies the fabric after the loser has stopped writing to it. */
static void face_rivals(struct elect *elect)
{
    struct tenure_state *tenure = &elect->tenure;
    const struct watched_sm *rival = find_rival(elect);

    /* A manager that was started by mistake on a detached leaf must not win by its rank. */
    if (!rival)
        tenure->defending = false;
    else if (!tenure->defending && member_behind(elect, rival) < 0 && beats_us(elect, rival))
        tenure->defending = most_ports_point_here(elect);

    if (rival && beats_us(elect, rival)) {
        log_rival(elect, rival, "higher");
        tenure_yield_to(elect, rival, "it met a master that ranks higher");
    } else if (rival && tenure->rival_since == NEVER) {
        log_rival(elect, rival, "lower");
        tenure->rival_since = elect->now;
        elect->next_trap_at = elect->now;
        doubt(elect, "there is another master on the fabric");
    } else if (!rival && tenure->rival_since != NEVER) {
        tenure->rival_since = NEVER;
        doubt(elect, "there was another master on the fabric");
    } else if (rival && member_behind(elect, rival) < 0 && reached(elect, elect->next_trap_at)) {
        watch_send_priority_trap(&elect->watch);
        elect->next_trap_at = elect->now + time_of(elect, TIME_RIVAL_TRAP);
    }
}

/* A Set that a former master had on its way cannot be recalled. */
static void notice_former_masters(struct elect *elect)
{
    FOR_EACH_PEER (elect, slot) {
        struct member_view *member = &elect->members[slot];

        if (member->standing.superseded && member->standing.superseded != member->superseded_seen)
            doubt(elect, "a former master has reappeared");
        member->superseded_seen = member->standing.superseded;
    }
}

/* A master that came and went unseen has left the hosts, and our own port, pointing at it. */
static void notice_misdirection(struct elect *elect)
{
    struct tenure_state *tenure = &elect->tenure;

    if (elect->facts.busy || !port_points_elsewhere(elect)) {
        tenure->misdirected_since = NEVER;
        return;
    }
    tenure->misdirected_since = MIN(tenure->misdirected_since, elect->now);
    if (elect->watch.local.asked_at > tenure->misdirected_since &&
        reached(elect, elect->next_misdirection_at)) {
        elect->next_misdirection_at = elect->now + time_of(elect, TIME_MISDIRECTION);
        doubt(elect, "another subnet manager has written to this node's port");
    }
}

/* A GUID that the member has never found on its host may be a typing error, and earns no trust. */
static void record_member(struct fabric *fabric, const char *name, uint64_t guid,
                          struct spare_port spare)
{
    if (spare.state == SPARE_ABSENT && !cluster_has_port(fabric, spare.guid))
        spare.guid = 0;
    if (guid &&
        (cluster_port_of(fabric, name) != guid || cluster_spare_of(fabric, name) != spare.guid))
        cluster_set_ports(fabric, name, guid, spare.guid);
}

/* Successors and the sweep learn from these records which ports are the cluster's. */
static void record_ports(struct elect *elect)
{
    struct fabric *fabric = elect->env.fabric;
    const char *name = former_member(elect);

    /* Until its lease has run out, its record tells a restarted master to wait for that. */
    if (name && !replica_awaits_former_members(elect->env.replica, elect->now))
        cluster_set_ports(fabric, name, 0, 0);
    record_member(fabric, elect->env.name, elect->port.guid, elect->facts.spare);
    FOR_EACH_PEER (elect, slot)
        record_member(fabric, peer_at(elect, slot)->name, standing_at(elect, slot)->port_guid,
                      standing_at(elect, slot)->spare);
}

void master_step(struct elect *elect)
{
    /* Only the end of the tenure takes back the Sets that wait to go by the old routes. */
    if (cable_has_left(elect, elect->tenure.far_end))
        tenure_end(elect, false, "its cable was moved");
    else
        face_rivals(elect);
    if (elect_is_master(elect) && elect->tenure.unconfirmed)
        confirm_tenure(elect);
    if (elect_is_master(elect) && !elect->tenure.unconfirmed)
        handover_step(elect);
    if (!elect_is_master(elect))
        return;
    if (elect_takes_writes(elect)) {
        notice_former_masters(elect);
        notice_misdirection(elect);
        record_ports(elect);
    }
    tenure_update_hold(elect);
}
