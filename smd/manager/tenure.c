#include "smd/manager/tenure.h"

#include "smd/core/cluster.h"
#include "smd/core/policy_change.h"

/* For a hook that gives the sweep or the SA something to do. */
static struct manager *telling(void *context)
{
    struct manager *manager = context;

    manager->sm->needs_step = true;
    return manager;
}

static void survey(void *context)
{
    sweep_survey(telling(context)->sm->sweep);
}

static void cancel_survey(void *context)
{
    sweep_stop(((struct manager *)context)->sm->sweep);
}

static const struct topology *view(void *context)
{
    return sweep_view(((struct manager *)context)->sm->sweep);
}

static void hold(void *context, bool held)
{
    sweep_hold(telling(context)->sm->sweep, held);
}

static bool is_drained(void *context)
{
    return sa_is_drained(((struct manager *)context)->sm->sa);
}

static void log_doubt(struct manager *manager, const char *reason)
{
    if (cluster_doubt(manager->fabric))
        log_debug("also in doubt because %s", reason);
    else
        log_notice("in doubt, because %s: sweeping everything, and asking every port to reregister",
                   reason);
    cluster_set_doubt(manager->fabric, reason);
}

void tenure_doubt(void *manager, const char *reason)
{
    log_doubt(manager, reason);
    sweep_verify(telling(manager)->sm->sweep);
}

static void lead(void *context, const char *reason)
{
    struct manager *manager = telling(context);
    struct fabric *fabric = manager->fabric;

    manager->takeovers++;
    manager->took_over_at = manager->now;
    manager->master_lost_at = elect_master_lost_at(manager->elect);
    if (manager->master_lost_at == LONG_AGO)
        manager->master_lost_at = manager->now;
    manager->hosts_moved_at = NEVER;
    manager->leased_peers = 0;
    manager->facts.hosts_moved = false;

    fabric_policy_seed(fabric, fabric->own_policy);
    cluster_set_handed_to(fabric, manager->name, 0);
    FOR_EACH_MANAGER_FEATURE (feature, manager, take_over)
        feature->take_over(manager);
    if (cluster_doubt(fabric))
        log_notice("still in doubt, because %s", cluster_doubt(fabric));
    if (reason)
        log_doubt(manager, reason);
    sm_lead(manager->sm, cluster_doubt(fabric) != NULL);
}

static void step_down(void *context, bool orderly)
{
    struct manager *manager = context;

    manager->fabric->alarms.passing_on = true;
    sm_step_down(manager->sm);
    manager->fabric->alarms.passing_on = false;
    sa_relay_on_step_down(manager, orderly);
    manager->facts.hosts_moved = false;
}

struct elect_hooks tenure_elect_hooks(struct manager *manager)
{
    return (struct elect_hooks){
        .context = manager,
        .survey = survey,
        .cancel_survey = cancel_survey,
        .view = view,
        .lead = lead,
        .step_down = step_down,
        .doubt = tenure_doubt,
        .hold = hold,
        .is_drained = is_drained,
    };
}

static void discovered(void *context)
{
    struct manager *manager = context;

    elect_on_discovered(manager->elect, manager->now);
}

static void hosts_moved(void *context)
{
    struct manager *manager = context;

    manager->facts.hosts_moved = true;
    manager->hosts_moved_at = manager->now;
    log_notice("every host points at %s, %" PRId64 " ms after it took over", manager->name,
               (manager->now - manager->took_over_at) / MSEC);
}

static void verified(void *context)
{
    struct manager *manager = context;

    if (cluster_doubt(manager->fabric) && alarms_shortfall(&manager->fabric->alarms))
        log_warning("no longer in doubt, but not all of the fabric is programmed: see the alarm %s",
                    alarms_shortfall(&manager->fabric->alarms));
    else if (cluster_doubt(manager->fabric))
        log_notice("the fabric is verified: no longer in doubt");
    cluster_set_doubt(manager->fabric, NULL);
    manager->facts.store_lost = false;
}

static size_t list_managers(void *context, struct sa_manager *list, size_t max)
{
    struct manager *manager = context;
    struct manager_status status;
    size_t count = 0;

    manager_status(manager, manager->now, &status);
    for (size_t i = 0; i < status.node_count && count < max; i++) {
        const struct node_status *node = &status.nodes[i];
        if (node->port_guid && (node->reachable || node->fabric_age < timeout_of(manager)))
            list[count++] = (struct sa_manager){node->port_guid, node->priority, node->state};
    }
    for (size_t i = 0; i < status.foreign_count && count < max; i++) {
        const struct foreign_sm *sm = &status.foreign[i];
        list[count++] = (struct sa_manager){sm->port_guid, sm->priority, sm->state};
    }
    return count;
}

struct sm_hooks tenure_sm_hooks(struct manager *manager)
{
    return (struct sm_hooks){
        .context = manager,
        .discovered = discovered,
        .hosts_moved = hosts_moved,
        .verified = verified,
        .reply = sa_relay_reply,
        .list_managers = list_managers,
    };
}

void tenure_step(struct manager *manager)
{
    uint32_t leased = 0;

    if (!elect_takes_writes(manager->elect))
        return;
    for (size_t slot = 0; slot < CLUSTER_NODES_MAX; slot++) {
        if (!replica_peer_has_lease(manager->replica, slot, manager->now))
            continue;
        leased |= UINT32_C(1) << slot;
        if (!(manager->leased_peers >> slot & 1)) {
            log_notice("standby %s is in sync", replica_peer(manager->replica, slot)->name);
            manager->sm->needs_step = true;
            FOR_EACH_FEATURE (feature, standby_joined)
                feature->standby_joined(manager->sm);
        }
    }
    manager->leased_peers = leased;
}
