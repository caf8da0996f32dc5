#include "smd/elect/standby.h"

#include "smd/elect/members.h"
#include "smd/elect/self.h"

static bool is_live_leader(const struct elect *elect, int slot)
{
    return peer_at(elect, slot)->alive && peer_at(elect, slot)->leads;
}

static struct watched_sm *port_of(const struct elect *elect, int slot)
{
    return watch_find(&elect->watch, standing_at(elect, slot)->port_guid);
}

static bool cable_works(const struct elect *elect)
{
    return elect->now - elect->watch.neighbour.answered_at < time_of(elect, TIME_CABLE_PROVEN);
}

/* The link is not known to be down, yet no M_Key of the master that we follow gets an answer. */
static bool is_locked_out(struct elect *elect)
{
    usec_t since = MAX(elect->following_since, poll_quiet_since(&elect->watch.neighbour));

    return elect->sm &&
           elect->now - MAX(since, elect->port_down_at) > time_of(elect, TIME_LOCKED_OUT);
}

/* A master's keys may change while we follow another, so a try holds only for one lockout. */
static void note_tried_leaders(struct elect *elect)
{
    FOR_EACH_PEER (elect, slot) {
        const struct peer *peer = peer_at(elect, slot);

        if (peer->leads == elect->env.replica->follower.epoch)
            elect->members[slot].tried = peer->leads;
        else if (cable_works(elect) || !peer->alive)
            elect->members[slot].tried = 0;
    }
}

/*
 * In a split there are two. The one on our side of the fabric comes first, then the present one.
 * A node that is locked out cannot tell its side, and tries each master's keys once.
 */
static int best_leader(struct elect *elect)
{
    int best = -1;
    unsigned best_score = 0;

    FOR_EACH_PEER (elect, slot) {
        if (!is_live_leader(elect, slot))
            continue;

        const struct watched_sm *sm = port_of(elect, slot);
        uint64_t epoch = peer_at(elect, slot)->leads;
        bool promising = (sm && sm_is_master(elect, sm)) ||
                         (elect->members[slot].tried != epoch && is_locked_out(elect));
        unsigned score = 1 + 2 * promising + (epoch == elect->env.replica->follower.epoch);
        if (score > best_score) {
            best = slot;
            best_score = score;
        }
    }
    return best;
}

/* A master that merely steps down leaves us our lease. One that lost to another does not. */
static void follow_leader(struct elect *elect, int leader)
{
    struct replica *replica = elect->env.replica;

    if (leader >= 0 && peer_at(elect, leader)->leads != replica->follower.epoch) {
        log_info("following master %s, epoch %u", peer_at(elect, leader)->name,
                 epoch_number(peer_at(elect, leader)->leads));
        replica_follow(replica, elect->now, (size_t)leader);
        elect->following_since = elect->now;
        elect->invited = elect->after_foreign = false;
        elect->hold_off_until = LONG_AGO; /* the master that we waited for has come */
    }

    int followed = replica->follower.master;
    if (followed >= 0 && standing_at(elect, followed)->superseded == replica->follower.epoch) {
        replica_leave(replica);
        elect->hold_off_until = elect->now + time_of(elect, TIME_YIELDED);
    }
}

/* To lead beside a master that it would ignore is a hazard too. */
static bool is_heeded(const struct elect *elect, const struct watched_sm *sm)
{
    return elect->facts.objection || !sm_is_ignored(elect, sm);
}

static struct watched_sm *master_on_fabric(struct elect *elect)
{
    struct watched_sm *foreign = NULL;

    FOR_EACH_SM (&elect->watch, sm) {
        if (!sm_is_master(elect, sm) || !is_heeded(elect, sm))
            continue;
        if (member_behind(elect, sm) >= 0)
            return sm;
        if (sm->poll.undeliverable < 2)
            foreign = sm;
    }
    return foreign;
}

void stop_survey(struct elect *elect)
{
    if (elect->survey.running)
        elect->env.hooks.cancel_survey(elect->env.hooks.context);
    elect->survey.running = false;
}

/* Whether a survey that began after `since` has ended, at most `age` ago. If not, it starts one. */
static bool has_surveyed(struct elect *elect, usec_t since, usec_t age)
{
    struct survey *survey = &elect->survey;

    if (survey->running)
        return false;
    if (survey->started_at >= since && !reached(elect, survey->finished_at + age))
        return true;
    *survey = (struct survey){.running = true, .started_at = elect->now, .finished_at = LONG_AGO};
    elect->env.hooks.survey(elect->env.hooks.context);
    return false;
}

static void stand_by_under_foreign(struct elect *elect, const struct watched_sm *sm)
{
    struct sm_info own = own_sm_info(elect);
    const char *objection = elect->facts.objection;

    elect->own.flags |= STANDING_UNDER_FOREIGN;
    elect->after_foreign = true;
    set_state(elect, SM_STANDBY,
              "the master is another subnet manager, at port " GUID_FORMAT "%s%s", sm->port_guid,
              objection ? "; " : "", objection ? objection : "");
    /* That manager may change anything, so our state no longer counts as complete. */
    if (elect->env.replica->follower.master >= 0 && !elect_leader(elect, NULL))
        replica_leave(elect->env.replica);
    if (!objection && sm_outranks(&own, &sm->info) && reached(elect, elect->next_trap_at)) {
        watch_send_priority_trap(&elect->watch);
        elect->next_trap_at = elect->now + 10 * SECOND;
    }
}

static bool any_leader_in_view(const struct elect *elect)
{
    const struct topology *view = view_of(elect);

    FOR_EACH_PEER (elect, slot)
        if (is_live_leader(elect, slot) && topology_port(view, standing_at(elect, slot)->port_guid))
            return true;
    return false;
}

/* A master is alive on the management network, yet silent on the fabric. Discovery tells why. */
static bool is_split_from(struct elect *elect, int leader)
{
    const struct member_view *member = &elect->members[leader];
    const struct watched_sm *sm = port_of(elect, leader);
    uint32_t flags = member->standing.flags;
    usec_t since = MAX(member->answered_at, elect->port_works_since);

    bool may_find_us = !sm && ((flags & STANDING_BUSY) || !(flags & STANDING_SUBNET_UP));
    since += may_find_us ? time_of(elect, TIME_SPLIT_UNROUTED) : elect->timeout;
    bool outlived_silence =
        peer_at(elect, leader)->heard_at > since - time_of(elect, TIME_SPLIT_OUTLIVED);
    return !(flags & STANDING_PORT_TROUBLE) && reached(elect, since) && outlived_silence &&
           has_surveyed(elect, since, time_of(elect, TIME_SPLIT_SURVEY)) &&
           !any_leader_in_view(elect);
}

static bool peers_have_started(struct elect *elect)
{
    enum failover_time wait = elect->facts.store_lost ? TIME_START_STORE_LOST : TIME_START;

    FOR_EACH_PEER (elect, slot)
        if (!peer_at(elect, slot)->alive || (standing_at(elect, slot)->flags & STANDING_STARTING))
            return reached(elect, elect->started_at + time_of(elect, wait));
    return true;
}

static usec_t deferral_to(const struct elect *elect, const struct rank *rank)
{
    struct rank own = own_rank(elect);

    if (rank->fitness == FIT_NOT || !rank_above(rank, &own))
        return 0;
    return time_of(elect, rank->leased ? TIME_DEFER_LEASED : TIME_DEFER_UNLEASED);
}

/* How long to leave a vacancy to the managers that rank higher. */
static usec_t find_deferral(struct elect *elect, bool split)
{
    usec_t deferral = 0;
    struct sm_info own = own_sm_info(elect);

    FOR_EACH_PEER (elect, slot) {
        const struct watched_sm *sm = port_of(elect, slot);
        struct rank rank = rank_of_peer(elect, slot);

        if (peer_at(elect, slot)->alive && (!split || (sm && sm_is_heard(elect, sm))) &&
            !(standing_at(elect, slot)->flags & STANDING_UNDER_FOREIGN))
            deferral += deferral_to(elect, &rank);
    }
    FOR_EACH_SM (&elect->watch, sm) {
        int slot = member_behind(elect, sm);

        if (!sm_is_heard(elect, sm) || sm_is_ignored(elect, sm))
            continue;
        if (slot >= 0 && !peer_at(elect, slot)->alive && !sm->info.under_foreign) {
            struct rank rank = sm->info.rank;

            rank.offered = rank.leased && is_offered(elect, peer_at(elect, slot)->name);
            deferral += deferral_to(elect, &rank);
        }
        if (slot < 0 && sm->info.state == SM_DISCOVERING && !is_leased(elect) &&
            sm_outranks(&sm->info, &own))
            deferral += time_of(elect, TIME_DEFER_UNLEASED);
    }
    return deferral;
}

/* A newcomer to a managed fabric cannot tell who is master until each manager has answered. */
static bool may_be_master(const struct elect *elect, const struct watched_sm *sm)
{
    return sm->info.state == SM_MASTER ||
           (sm->poll.answered_at == LONG_AGO && elect->facts.objection &&
            ib_get(elect->watch.port_info, PI_SM_LID));
}

/*
 * OpenSM answers no SMInfo while it routes. As long as its port is there and still shows IsSM, it
 * gets the time that it would give another master.
 */
static const struct watched_sm *busy_foreign_master(struct elect *elect)
{
    const struct policy *policy = policy_of(elect);
    usec_t patience = (usec_t)policy->sminfo_polling_timeout * MSEC * policy->polling_retry_number;

    FOR_EACH_SM (&elect->watch, sm)
        if (may_be_master(elect, sm) && member_behind(elect, sm) < 0 && is_heeded(elect, sm) &&
            !sm->poll.refused && sm->poll.undeliverable < 2 &&
            !reached(elect, MAX(sm->poll.answered_at, sm->found_at) + patience))
            return sm;
    return NULL;
}

/* The replica's routes were being polled all along, so their silence is evidence. */
static bool was_watching_master(const struct elect *elect)
{
    int master = elect->env.replica->follower.master;

    return master >= 0 && (peer_at(elect, master)->alive || port_of(elect, master)) &&
           !replica_misplaces_us(elect);
}

static void take_over(struct elect *elect, bool split)
{
    int master = elect->env.replica->follower.master;
    char why[sizeof(elect->own.why)];

    stop_survey(elect);
    if (split) {
        tenure_begin(elect, "the fabric is split",
                     "the fabric is split, and this side had no master");
    } else if (!is_leased(elect)) {
        tenure_begin(elect, "it took over without a lease", "the fabric had no master");
    } else {
        const struct peer *peer = peer_at(elect, master);
        const struct watched_sm *sm = port_of(elect, master);
        bool died = peer->link == LINK_REFUSED || (sm && sm->poll.refused);

        if (own_rank(elect).offered) /* it led until it sent the offer */
            elect->master_seen_at =
                MAX(elect->master_seen_at, MIN(peer->heard_at, elect->vacant_since));
        snprintf(why, sizeof(why), "%s %s", peer->name,
                 own_rank(elect).offered                 ? "handed over"
                 : peer->alive                           ? "stepped down"
                 : died                                  ? "died"
                 : elect->link_lost_epoch == peer->leads ? "lost its link, and fell silent"
                                                         : "fell silent");
        if (!replica_has_port(elect, elect->port.guid))
            tenure_begin(elect, "its predecessor did not see its port", why);
        else
            tenure_begin(elect, replica_misplaces_us(elect) ? "its cable was moved" : NULL, why);
    }
}

static void fill_vacancy(struct elect *elect, bool split)
{
    bool informed = split || (is_leased(elect) && was_watching_master(elect));
    usec_t deferral = find_deferral(elect, split);

    elect->vacant_since = MIN(elect->vacant_since, elect->now);
    if (!is_leased(elect) && !peers_have_started(elect)) {
        set_state(elect, SM_DISCOVERING, "waiting for the other nodes to start");
        return;
    }
    if (!reached(elect, elect->hold_off_until) || !reached(elect, elect->vacant_since + deferral)) {
        set_state(elect, elect->own.state == SM_STANDBY ? SM_STANDBY : SM_DISCOVERING,
                  "waiting for a better placed node to take over");
        return;
    }
    if (!informed &&
        !has_surveyed(elect, elect->vacant_since, time_of(elect, TIME_VACANCY_SURVEY))) {
        set_state(elect, SM_DISCOVERING, "looking for a master on the fabric");
        return;
    }

    const struct watched_sm *busy = busy_foreign_master(elect);
    if (busy && (busy->info.state == SM_MASTER || sms_are_settled(elect)))
        stand_by_under_foreign(elect, busy);
    /* The silence may be our own cable's. */
    else if (sms_are_settled(elect) && cable_works(elect))
        take_over(elect, split);
}

void standby_step(struct elect *elect)
{
    note_tried_leaders(elect);

    int leader = best_leader(elect);
    follow_leader(elect, leader);
    if (leader >= 0)
        elect->master_seen_at = peer_at(elect, leader)->heard_at;
    if (elect->own.fitness == FIT_NOT) {
        stop_survey(elect);
        elect->vacant_since = NEVER;
        elect->invited &= (elect->own.flags & STANDING_STARTING) != 0;
        return;
    }
    if (elect->invited) {
        stop_survey(elect);
        elect->after_foreign = true;
        tenure_begin(elect, "another subnet manager had the fabric",
                     "another subnet manager handed over");
        return;
    }

    const struct watched_sm *master = master_on_fabric(elect);
    if (master) {
        int slot = member_behind(elect, master);

        stop_survey(elect);
        elect->vacant_since = NEVER;
        elect->master_seen_at = master->poll.answered_at;
        if (slot < 0)
            stand_by_under_foreign(elect, master);
        else
            set_state(elect, SM_STANDBY, "%s is master", peer_at(elect, slot)->name);
    } else if (leader >= 0 && !is_split_from(elect, leader)) {
        elect->vacant_since = NEVER;
        set_state(elect, SM_STANDBY, "%s is master", peer_at(elect, leader)->name);
    } else {
        fill_vacancy(elect, leader >= 0);
    }
}
