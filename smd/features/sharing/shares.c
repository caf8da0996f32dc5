#include "smd/features/sharing/shares.h"

#include <xxhash.h>

#include "smd/features/reports/subscriptions.h"
#include "smd/features/sharing/servers.h"
#include "smd/features/sharing/sharing.h"
#include "smd/program/ports.h"
#include "smd/program/wanted.h"
#include "smd/sa/access.h"
#include "smd/topology/reach.h"

/* With each device of the view. */
struct share {
    uint16_t inherited;  /* the MasterSMLID that the replica had for it, or 0 */
    bool has_subscribed; /* in this tenure, so that coming and going subscriptions cause one move */
};

/* A walk over the view, which moves hosts beside the rounds. */
struct moving {
    bool is_due;
    uint32_t view_pass; /* the list may have changed in a later one */
    size_t cursor;
};

static struct share *share_of(const struct device *device)
{
    return device_part(device, FEATURE_SHARING);
}

static void attached(struct device *device)
{
    share_of(device)->inherited = (uint16_t)ib_get(device->end->info, PI_SM_LID);
}

struct subscriber_search {
    const struct fabric *fabric;
    bool found;
};

static void look_for_subscription(void *context, uint64_t guid)
{
    struct subscriber_search *search = context;

    search->found |= subscriptions_first(search->fabric, guid) != NULL;
}

/* Reports leave by the master's port, and srp_daemon answers them at its MasterSMLID. */
static bool is_subscriber(const struct device *device)
{
    struct subscriber_search search = {device->view->fabric, share_of(device)->has_subscribed};

    if (subscriptions_all(search.fabric)->count > 0)
        port_visit_guids(search.fabric, device->end->guid, look_for_subscription, &search);
    return search.found;
}

/*
 * Managers find the master by their own port, and a master that stalled learns from it whether
 * another has come. A port that cannot be told to reregister could not be moved again.
 */
static bool may_be_shared(const struct device *device)
{
    const struct port *end = device->end;

    return end->node->type == NODE_ADAPTER && node_is_host(end->node) &&
           (port_capabilities(end) & (CAP_IS_SM | CAP_CLIENT_REREGISTER)) ==
               CAP_CLIENT_REREGISTER &&
           !port_is_cluster_members(end) && !is_subscriber(device);
}

static uint64_t affinity(const struct device *device, uint64_t name_hash)
{
    return XXH3_64bits_withSeed(&device->end->guid, sizeof(device->end->guid), name_hash);
}

/*
 * Rendezvous hashing: a host goes to the node for which it has the highest affinity. So a node that
 * leaves or returns moves only its own share, and it does not matter which node is master.
 */
static uint16_t choose_sm_lid(const struct device *device)
{
    const struct sweep *sweep = sweep_of(device);
    const struct servers *servers = servers_of(sweep->sm);

    if (!sharing_is_on(policy_of(device)) || !may_be_shared(device))
        return 0;

    uint16_t kept = servers->keep_until != NEVER ? share_of(device)->inherited : 0;
    uint16_t chosen = sweep->tenure.sm_lid;
    uint64_t highest = affinity(device, servers->own_name_hash);
    if (kept == chosen)
        return kept;
    for (size_t slot = 0; slot < CLUSTER_NODES_MAX; slot++) {
        const struct standby *standby = &servers->standbys[slot];
        uint16_t lid = standby->serves ? server_lid(sweep, standby->port_guid) : 0;

        if (lid && lid == kept)
            return kept;
        if (lid && affinity(device, standby->name_hash) > highest) {
            highest = affinity(device, standby->name_hash);
            chosen = lid;
        }
    }
    return chosen;
}

static bool must_move(const struct device *device)
{
    const struct port *end = device->end;

    return !is_switch(end) && end->in_service &&
           ib_get(end->info, PI_SM_LID) != wanted_sm_lid(device);
}

static bool inherits_shares(const struct sweep *sweep)
{
    return takeover_inherits(sweep) && sharing_is_on(sweep->fabric->policy);
}

/* The last master may have written this very LID, and died before the host had noticed. */
static void owe_signal(struct device *device)
{
    device_work(device)->owes_signal |= must_move(device);
}

void shares_on_record(struct sm *sm, uint8_t table, const uint8_t *key, bool erased UNUSED)
{
    if (table != TABLE_SUBSCRIPTIONS || !sharing_is_on(sm->fabric->policy) ||
        !sweep_is_serving(sm->sweep) || sm->sweep->tenure.owed & OWED_LOAD)
        return;

    uint64_t guid = guid_owner(sm->fabric, ib_get(key, SUBSCRIPTION_PORT)).port_guid;
    const struct port *port = topology_port(sweep_view(sm->sweep), guid);
    if (!port)
        return;
    share_of(device_of(port))->has_subscribed = true;
    if (ib_get(port->info, PI_SM_LID) != sm->sweep->tenure.sm_lid)
        device_want(device_of(port), 0);
}

/*
 * Moving hosts. A round writes nothing until the standbys know of it, and so would wait for the
 * lease of the very standby that has died. A new MasterSMLID promises nothing, and need not wait.
 */

static bool may_move_beside_rounds(const struct sweep *sweep)
{
    return view_is_in_service(sweep) && !sweep->tenure.doubting && sweep->view->own &&
           port_lid(sweep->view->own->end) == sweep->tenure.sm_lid;
}

/* A round that is waiting writes no PortInfo, and goes on only once our requests have ended. */
static bool round_makes_way(const struct sweep *sweep)
{
    const struct round *round = &sweep->round;

    return !round->outdated && (!round->phase || (round->begun && round->phase->waits &&
                                                  round->phase->stage >= STAGE_REPLICATE));
}

/* A port that a round has other work for is left to that round. */
static void move_host(struct device *device)
{
    if (!device->asking && !device->failure && !device_work(device)->unsettled &&
        !device->end->owes_reregistration && must_move(device) && is_reachable(device))
        ports_point(device);
}

/* Returns whether it has come to the end of the view. */
static bool move_hosts(struct sweep *sweep, struct moving *moving, struct slice *slice)
{
    const struct view *view = sweep->view;

    if (moving->view_pass != view->pass)
        *moving = (struct moving){.is_due = true, .view_pass = view->pass};
    while (moving->cursor < view->all.count && !window_is_full(sweep->sm->requests->window) &&
           slice_has_time(slice))
        move_host(view->all.items[moving->cursor++]);
    return moving->cursor >= view->all.count;
}

/* The round that follows publishes the moves, and makes any that are left. */
static usec_t step(struct sweep *sweep)
{
    struct servers *servers = servers_of(sweep->sm);
    struct moving *moving = sweep_part(sweep, FEATURE_SHARING);
    struct slice slice = {0};

    if (servers->changed)
        *moving = (struct moving){.is_due = true};
    servers->changed = false;
    if (!moving->is_due)
        return NEVER;
    if (may_move_beside_rounds(sweep) &&
        !(round_makes_way(sweep) && move_hosts(sweep, moving, &slice)))
        return slice.over ? sweep->view->now : NEVER;
    moving->is_due = false;
    sweep_owe(sweep, OWED_PLAN);
    return sweep->view->now;
}

static bool is_busy(const struct sweep *sweep)
{
    return servers_of(sweep->sm)->changed ||
           ((const struct moving *)sweep_part(sweep, FEATURE_SHARING))->is_due;
}

static const struct phase phases[] = {
    {STAGE_LOAD, "taking over", inherits_shares, .visit = owe_signal, .everyone = true},
    {0},
};

const struct discovery_hooks shares_discovery = {
    .device_size = sizeof(struct share),
    .attached = attached,
};

const struct program_hooks shares_program = {
    .phases = phases,
    .tenure_size = sizeof(struct moving),
    .step = step,
    .is_busy = is_busy,
    .choose_sm_lid = choose_sm_lid,
};
