/* Standbys serve a share of the hosts: see sharing.h. */
#include "smd/config/key_types.h"
#include "smd/control/metrics.h"
#include "smd/control/state.h"
#include "smd/features/sharing/servers.h"
#include "smd/features/sharing/shares.h"
#include "smd/features/sharing/sharing.h"

/* A host that does not answer cannot be moved, and must not keep a node from stopping. */
#define STOP_PUT_OFF_MAX (10 * SECOND)

static const struct key keys[] = {
    CLUSTER_KEY(sharing_settings, sa_load_sharing, &type_bool, "FALSE", TO_END_PORTS,
                .smd_only = true),
    {0},
};

static bool settle_keys(struct policy *policy, const struct origin *origin)
{
    struct reader place = mentions_place(&policy->mentions, "sa_load_sharing", origin);

    if (!sharing_is_on(policy))
        return true;
    if (policy->master_sm_lid)
        return reader_fail(&place, "sa_load_sharing points hosts at the nodes' own LIDs, which "
                                   "master_sm_lid changes at each failover: remove one of the two");
    if (!policy->standby_sa)
        return reader_fail(&place, "sa_load_sharing points hosts at standbys, which standby_sa "
                                   "FALSE silences: remove one of the two");
    if (policy->no_clients_rereg)
        return reader_fail(&place, "sa_load_sharing moves hosts, which with no_clients_rereg TRUE "
                                   "would not notice: remove one of the two");
    return true;
}

/* The feature's state, in struct manager. */
struct stopping {
    bool has_begun;
    usec_t give_up_at, next_look_at;
};

/* A standby that is stopping serves its hosts until the master has moved them. */
static void await_moves(struct manager *manager)
{
    struct stopping *stopping = manager->state[FEATURE_SHARING];
    usec_t now = manager->now;

    if (!stopping->has_begun)
        *stopping = (struct stopping){true, now + STOP_PUT_OFF_MAX, now};
    if (now < stopping->next_look_at || now > stopping->give_up_at)
        return;
    stopping->next_look_at = now + 20 * MSEC;
    if (elect_leader(manager->elect, NULL) &&
        sharing_count_hosts(manager->fabric, manager->name, 1))
        manager->relay.had_hosts_at = now;
}

static usec_t step(struct manager *manager)
{
    manager->relay.is_sharing = sharing_is_on(manager->fabric->policy);
    if (!manager->sm || manager_is_installing(manager))
        return NEVER;
    if (manager->relay.is_sharing && manager->facts.stopping)
        await_moves(manager);
    if (!elect_takes_writes(manager->elect))
        return NEVER;

    bool changed_before = servers_of(manager->sm)->changed;
    servers_review(manager);
    return servers_of(manager->sm)->changed && !changed_before ? manager->now : NEVER;
}

static void step_down(struct sm *sm)
{
    servers_of(sm)->changed = false;
}

static void write_metrics(struct metrics *page)
{
    if (!manager_is_installing(page->manager))
        metric_gauge(page, "hosts_served", "Hosts' ports that are pointed at this node.",
                     (double)sharing_count_hosts(page->fabric, page->status->self->name, SIZE_MAX));
}

static const struct manager_feature manager = {
    .state_size = sizeof(struct stopping),
    .step = step,
    .take_over = servers_inherit,
};

static const struct control_feature control = {.metrics = write_metrics};

const struct feature sharing_feature = {
    .keys = keys,
    .settle_keys = settle_keys,
    .discovery = &shares_discovery,
    .program = &shares_program,
    .control = &control,
    .manager = &manager,
    .state_size = sizeof(struct servers),
    .step_down = step_down,
    .record_changed = shares_on_record,
};
