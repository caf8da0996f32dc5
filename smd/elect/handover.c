#include "smd/elect/handover.h"

#include <stdio.h>

#include "smd/core/cluster.h"
#include "smd/elect/members.h"
#include "smd/elect/self.h"

/* Why the standby cannot take over with nothing lost, or NULL. */
static const char *objection_to(const struct elect *elect, int slot)
{
    const struct standing *standing = standing_at(elect, slot);

    if (!peer_at(elect, slot))
        return "it is no longer a member";
    if (!peer_at(elect, slot)->alive)
        return "it is unreachable";
    if (standing->fitness == FIT_NOT)
        return standing->why;
    if (!(standing->flags & STANDING_IN_SYNC) || !peer_at(elect, slot)->follows ||
        !replica_peer_has_lease(elect->env.replica, (size_t)slot, elect->now))
        return "it is not in sync";
    return NULL;
}

static bool would_serve_well(const struct standing *standing)
{
    return standing->fitness == FIT_FULLY || standing->flags & STANDING_ONLY_LOG;
}

/* One on the other side of a split would leave this side without a master. */
static int best_standby(const struct elect *elect, enum fitness at_least)
{
    int best = -1;
    struct rank best_rank = {0};
    bool best_is_here = false;

    FOR_EACH_PEER (elect, slot) {
        struct rank rank = rank_of_peer(elect, slot);
        bool is_here = replica_has_port(elect, rank.port_guid);

        if (!objection_to(elect, slot) &&
            (rank.fitness >= at_least || would_serve_well(standing_at(elect, slot))) &&
            (best < 0 || (is_here != best_is_here ? is_here : rank_above(&rank, &best_rank)))) {
            best = slot;
            best_rank = rank;
            best_is_here = is_here;
        }
    }
    return best;
}

static void begin(struct elect *elect, int slot, uint64_t foreign, const char *reason)
{
    struct tenure_state *tenure = &elect->tenure;

    tenure->handing_over = true;
    tenure->handover_since = elect->now;
    tenure->successor = slot;
    tenure->foreign_target = foreign;
    snprintf(tenure->handover_reason, sizeof(tenure->handover_reason), "%s", reason);
    tenure_update_hold(elect);
}

const char *elect_hand_over(struct elect *elect, const char *node, bool dry_run,
                            struct error *error)
{
    int slot = node ? replica_slot_of(elect->env.replica, node) : best_standby(elect, FIT_FULLY);

    if (!elect_is_master(elect))
        fail_with(error, "%s is not the master", elect->env.name);
    else if (elect->tenure.handing_over)
        fail_with(error, "a handover is already under way");
    else if (node && strcmp(node, elect->env.name) == 0)
        fail_with(error, "%s is the master already", node);
    else if (node && slot < 0)
        fail_with(error, "there is no node named \"%.64s\" in the cluster", node);
    else if (slot < 0)
        fail_with(error, "no standby is in sync and fit to take over");
    else if (objection_to(elect, slot))
        fail_with(error, "%s cannot take over: %s", node, objection_to(elect, slot));
    else if (!would_serve_well(standing_at(elect, slot)))
        fail_with(error, "%s cannot take over: %s", node, standing_at(elect, slot)->unfit);
    else {
        if (!dry_run)
            begin(elect, slot, 0, "an operator asked");
        return peer_at(elect, slot)->name;
    }
    return NULL;
}

static const char *objection_to_foreign(struct elect *elect, const struct watched_sm *sm)
{
    if (!sm || !sm_is_heard(elect, sm))
        return "no subnet manager answers there";
    if (member_behind(elect, sm) >= 0)
        return "it is a member of the cluster, so name the node instead";
    if (sm_is_ignored(elect, sm))
        return "its SM_Key differs, or it is not in allowed_sm_guids";
    return sm->info.state == SM_STANDBY ? NULL : "it is not a standby";
}

bool elect_hand_out(struct elect *elect, uint64_t port_guid, bool dry_run, struct error *error)
{
    if (!elect_takes_writes(elect))
        return fail_with(error, "%s is not the master, or is handing over", elect->env.name);

    const char *objection = objection_to_foreign(elect, watch_find(&elect->watch, port_guid));
    if (objection)
        return fail_with(error, "cannot hand over to port " GUID_FORMAT ": %s", port_guid,
                         objection);
    if (dry_run)
        return true;
    /* The standbys must know before that manager sees them, or it may hand the fabric back. */
    cluster_set_handed_to(elect->env.fabric, elect->env.name, port_guid);
    begin(elect, -1, port_guid, "an operator asked");
    return true;
}

static bool is_drained(struct elect *elect)
{
    struct replica *replica = elect->env.replica;
    struct journal journal = replica_journal(replica);
    int slot = elect->tenure.successor;

    if (slot >= 0 && !replica_peer_has_everything(replica, (size_t)slot))
        return false;
    if (replica_disk_failed(replica) || (slot >= 0 && replica->disk.slow))
        return true;
    /* What the SA drops, hosts send again. */
    return journal_committed(&journal, journal_mark(&journal)) &&
           (elect->env.hooks.is_drained(elect->env.hooks.context) ||
            reached(elect, elect->tenure.handover_since + time_of(elect, TIME_SA_DRAIN)));
}

static void finish(struct elect *elect)
{
    const struct tenure_state *tenure = &elect->tenure;
    char why[sizeof(elect->own.why)];

    if (tenure->successor >= 0) {
        const char *name = peer_at(elect, tenure->successor)->name;

        snprintf(why, sizeof(why), "it handed over to %s: %s", name, tenure->handover_reason);
        tenure_end(elect, true, why);
        snprintf(elect->own.offer_to, sizeof(elect->own.offer_to), "%s", name);
        elect->hold_off_until = elect->now + time_of(elect, TIME_HANDED_OVER);
    } else {
        snprintf(why, sizeof(why), "it handed over to port " GUID_FORMAT ": %s",
                 tenure->foreign_target, tenure->handover_reason);
        tenure_yield_to(elect, watch_find(&elect->watch, tenure->foreign_target), why);
    }
}

static void carry_on(struct elect *elect)
{
    struct tenure_state *tenure = &elect->tenure;
    int slot = tenure->successor;
    const char *objection = slot < 0 ? NULL : objection_to(elect, slot);

    /* The last tables that we published may still be on their way to it. */
    bool may_catch_up = peer_at(elect, slot) && peer_at(elect, slot)->alive &&
                        (standing_at(elect, slot)->flags & STANDING_LEASED) &&
                        standing_at(elect, slot)->fitness != FIT_NOT;
    if (!objection && is_drained(elect)) {
        finish(elect);
    } else if ((objection && !may_catch_up) ||
               reached(elect, tenure->handover_since + time_of(elect, TIME_HANDOVER_LIMIT))) {
        log_warning("the handover is called off: %s",
                    objection ? objection : "commits did not drain");
        tenure->handing_over = false;
        cluster_set_handed_to(elect->env.fabric, elect->env.name, 0);
        elect->deadline = elect->now;
    }
}

/* With no standby ready, an unfit master waits a little for one that is catching up. */
static void leave_unfit(struct elect *elect)
{
    struct tenure_state *tenure = &elect->tenure;
    int slot = best_standby(elect, FIT_LAST_RESORT);
    const char *why = elect->own.unfit;

    tenure->unfit_since = MIN(tenure->unfit_since, elect->now);
    if (reached(elect, tenure->unfit_since + time_of(elect, TIME_UNFIT_MASTER)) ||
        (slot < 0 && !(elect->facts.stopping && elect_has_successor(elect))))
        tenure_end(elect, false, why);
    else if (slot >= 0)
        begin(elect, slot, 0, why);
}

static void consider_leaving(struct elect *elect)
{
    int slot = best_standby(elect, FIT_FULLY);

    if (elect->own.fitness == FIT_NOT) {
        leave_unfit(elect);
        return;
    }
    elect->tenure.unfit_since = NEVER;
    if (elect->own.fitness == FIT_LAST_RESORT && slot >= 0) {
        begin(elect, slot, 0, elect->own.unfit);
        return;
    }
    FOR_EACH_PEER (elect, each) {
        const struct standing *standing = standing_at(elect, each);
        if ((standing->flags & STANDING_WANTS_ROLE) && standing->fitness == FIT_FULLY &&
            !objection_to(elect, each)) {
            begin(elect, each, 0, "SMInfo told it to take over");
            return;
        }
    }
}

void handover_step(struct elect *elect)
{
    if (!elect->tenure.handing_over)
        consider_leaving(elect);
    if (elect_is_master(elect) && elect->tenure.handing_over)
        carry_on(elect);
    if (elect_is_master(elect))
        replica_serve_from_memory(elect->env.replica, !elect->tenure.handing_over);
}

void handover_repeat_smp(struct elect *elect)
{
    struct handover_smp *smp = &elect->handover_smp;
    struct watched_sm *sm = smp->left ? watch_find(&elect->watch, smp->port_guid) : NULL;

    if (!sm || (sm->info.state == SM_MASTER && sm->commanded_at >= smp->first_at)) {
        smp->left = 0;
    } else if (reached(elect, smp->next_at)) {
        struct sm_info own = own_sm_info(elect);

        own.state = SM_MASTER; /* only a master's Handover is obeyed */
        own.name_hash = member_behind(elect, sm) >= 0 ? own.name_hash : 0;
        watch_command(&elect->watch, elect->now, elect->timeout, sm, SM_COMMAND_HANDOVER, &own);
        smp->left--;
        smp->next_at = elect->now + time_of(elect, TIME_HANDOVER_REPEAT);
    }
}
