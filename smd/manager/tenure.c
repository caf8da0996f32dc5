/* What the sweep and the SA do when the election starts a tenure, doubts it, or ends it. */
#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/features/lids/lids.h"
#include "smd/manager/internal.h"

/* For a hook that gives the sweep or the SA something to do. */
static struct manager *telling(void *context)
{
    struct manager *manager = context;

    manager->parts_were_told = true;
    return manager;
}

static void survey(void *context)
{
    sweep_survey(telling(context)->sweep);
}

static void cancel_survey(void *context)
{
    sweep_stop(((struct manager *)context)->sweep);
}

static const struct topology *view(void *context)
{
    return sweep_view(((struct manager *)context)->sweep);
}

static void hold(void *context, bool held)
{
    sweep_hold(telling(context)->sweep, held);
}

static bool is_drained(void *context)
{
    return sa_is_drained(((struct manager *)context)->sa);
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

void tenure_doubt(struct manager *manager, const char *reason)
{
    log_doubt(manager, reason);
    sweep_verify(telling(manager)->sweep);
}

static void doubt(void *context, const char *reason)
{
    tenure_doubt(context, reason);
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
    lids_import_waiting(fabric);
    cluster_set_handed_to(fabric, manager->name, 0);
    if (elect_succeeds_foreign(manager->elect))
        forward_disown_routes(fabric);
    if (cluster_doubt(fabric))
        log_notice("still in doubt, because %s", cluster_doubt(fabric));
    if (reason)
        log_doubt(manager, reason);
    sweep_hold(manager->sweep, false);
    sweep_lead(manager->sweep, cluster_doubt(fabric) != NULL);
    sa_lead(manager->sa);
}

static void step_down(void *context, bool orderly)
{
    struct manager *manager = context;

    manager->fabric->alarms.passing_on = true;
    sweep_stop(manager->sweep);
    sweep_hold(manager->sweep, false);
    sa_stop(manager->sa);
    manager->fabric->alarms.passing_on = false;
    front_on_step_down(manager, orderly);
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
        .doubt = doubt,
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

    if (cluster_doubt(manager->fabric) && sweep_shortfall(manager->sweep))
        log_warning("no longer in doubt, but not all of the fabric is programmed: see the alarm %s",
                    sweep_shortfall(manager->sweep));
    else if (cluster_doubt(manager->fabric))
        log_notice("the fabric is verified: no longer in doubt");
    cluster_set_doubt(manager->fabric, NULL);
    manager->facts.store_lost = false;
}

static void port_changed(void *context, uint64_t port_guid, bool in_service)
{
    sa_port_changed(telling(context)->sa, port_guid, in_service);
}

static void trap(void *context, uint16_t source_lid, const uint8_t *notice)
{
    sa_trap(telling(context)->sa, source_lid, notice);
}

static void telling_to_reregister(void *context, uint64_t port_guid)
{
    sa_port_is_told_to_reregister(((struct manager *)context)->sa, port_guid);
}

static void told_to_reregister(void *context, uint64_t port_guid)
{
    struct manager *manager = telling(context);

    sa_port_has_heard(manager->sa, manager->now, port_guid);
}

static bool is_renewing(void *context, uint64_t port_guid)
{
    return sa_port_is_renewing(((struct manager *)context)->sa, port_guid);
}

struct sweep_hooks tenure_sweep_hooks(struct manager *manager)
{
    return (struct sweep_hooks){
        .context = manager,
        .discovered = discovered,
        .hosts_moved = hosts_moved,
        .verified = verified,
        .port_changed = port_changed,
        .trap = trap,
        .telling_to_reregister = telling_to_reregister,
        .told_to_reregister = told_to_reregister,
        .is_renewing = is_renewing,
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
            sa_peer_joined(telling(manager)->sa);
        }
    }
    manager->leased_peers = leased;
}
