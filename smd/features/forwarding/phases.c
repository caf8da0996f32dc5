#include "smd/features/forwarding/phases.h"

#include "smd/features/forwarding/detours.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/lids/lids.h"
#include "smd/program/refusals.h"
#include "smd/program/round.h"
#include "smd/topology/reach.h"

/* The feature's part of a tenure. */
struct routing_tenure {
    struct forward *forward; /* NULL until a round needs it */
    bool ahead;              /* of the commit, and so of the links that it will bring up */
    uint32_t doubts;         /* the tenure's, when every switch was last distrusted */
    uint16_t multicast_top;
    struct route_adoption adoption;
};

static struct routing_tenure *tenure_of(const struct sweep *sweep)
{
    return sweep_part(sweep, FEATURE_FORWARDING);
}

static struct forwarding_state *state_of(const struct sm *sm)
{
    return sm->state[FEATURE_FORWARDING];
}

static struct forward *forward_of(const struct sweep *sweep)
{
    return tenure_of(sweep)->forward;
}

/* What the forwarder asks and tells. */

static struct device *switch_of(const struct sweep *sweep, uint64_t guid)
{
    const struct node *node = topology_node(sweep->view->topology, guid);

    return node && node->type == NODE_SWITCH ? node->seen[0].device : NULL;
}

static bool address(void *context, uint64_t switch_guid, struct smp_request *request)
{
    struct device *device = switch_of(context, switch_guid);

    if (!device || device_is_silent(device))
        return false;
    request->m_key = ask_key(device->view, device);
    return reach_path(device, &request->path);
}

/* The forwarder's ports are the published ones. */
static bool link_usable(void *context, const struct port *published)
{
    const struct sweep *sweep = context;
    const struct node *node = topology_node(sweep->view->topology, published->node->guid);

    if (tenure_of(sweep)->ahead && port_state(published) != PORT_ACTIVE)
        return false;
    return node && published->number <= node->port_count &&
           end_is_usable(&node->ports[published->number]);
}

static bool no_transit(void *context, uint64_t switch_guid)
{
    const struct device *device = switch_of(context, switch_guid);

    return device && serves_only_its_own(device);
}

static uint16_t home_lid(void *context, uint64_t port_guid)
{
    const struct sweep *sweep = context;

    return lids_of(sweep->fabric, port_guid).lid;
}

static void switch_failed(void *context, uint64_t switch_guid)
{
    struct device *device = switch_of(context, switch_guid);

    if (device && !device_is_troubled(device))
        device_want(device, LOOK_CHECK);
}

static void switch_refuses(void *context, uint64_t switch_guid, uint8_t tables)
{
    struct sweep *sweep = context;
    struct device *device = switch_of(sweep, switch_guid);

    if (!device || (device->end->refused & REFUSED_FORWARDING) == tables)
        return;
    /* Hosts are not to be activated on routes that the switch lacks. */
    sweep->round.outdated |= tables & ~device->end->refused && round_is_past_looking(sweep);
    refusal_note(device->end, REFUSED_FORWARDING & ~tables, false);
    refusal_note(device->end, tables, true);
    device_want(device, 0);
}

static void multicast_top_changed(void *context)
{
    sweep_owe(context, OWED_ROUND);
}

static void adopted(void *context, const struct route_adoption *adoption)
{
    struct sweep *sweep = context;
    struct finding *finding = &sweep->tenure.hazards.found[HAZARD_ROUTE_CHANGE];

    tenure_of(sweep)->adoption = *adoption;
    *finding = (struct finding){0};
    for (size_t i = 0; i < MIN(adoption->host_moved, ADOPTION_EXAMPLES); i++) {
        const struct route_move *move = &adoption->examples[i];
        const struct node *node = topology_node(sweep->fabric->topology, move->switch_guid);

        finding_add(finding, "\"%s\" sends LID %u by port %u instead of %u%s",
                    node ? node_label(sweep->fabric->policy, node).text : "a switch", move->lid,
                    move->to, move->from,
                    adoption->host_credit_loop ? ", to break a credit loop" : "");
    }
    finding->count = adoption->host_moved;
    sweep->tenure.hazards.incurred |= (hazard_set)(finding->count > 0) << HAZARD_ROUTE_CHANGE;
}

const struct forward_stats *forwarding_stats(const struct sm *sm)
{
    return &state_of(sm)->stats;
}

const struct route_adoption *forwarding_adoption(const struct sm *sm)
{
    return &tenure_of(sm->sweep)->adoption;
}

/* The phases. */

static struct forward_env env_of(struct sweep *sweep)
{
    const struct sm *sm = sweep->sm;

    return (struct forward_env){
        .fabric = sm->fabric,
        .requests = sm->requests,
        .jobs = sm->jobs,
        .stats = &state_of(sm)->stats,
        .port_guid = sm->port.guid,
        .context = sweep,
        .home_lid = home_lid,
        .address = address,
        .link_usable = link_usable,
        .no_transit = no_transit,
        .switch_failed = switch_failed,
        .switch_refuses = switch_refuses,
        .multicast_top_changed = multicast_top_changed,
        .adopted = adopted,
    };
}

static void start(struct sweep *sweep)
{
    struct routing_tenure *tenure = tenure_of(sweep);
    struct forward_env env = env_of(sweep);

    if (!tenure->forward)
        tenure->forward = forward_new(&env);
    tenure->ahead = false;
    tenure->multicast_top = forward_multicast_top(forward_of(sweep));
}

static bool get_ready(struct sweep *sweep)
{
    struct forward_env env = env_of(sweep);

    return planned_move_update(&state_of(sweep->sm)->move, &env, sweep->view);
}

/* The round is about to publish, so this is the last moment at which the plan can be judged. */
static void judge_planned_move(struct sweep *sweep)
{
    struct planned_move *move = &state_of(sweep->sm)->move;

    if (!takeover_inherits(sweep) || sweep->tenure.doubting ||
        !planned_move_is_current(move, sweep->fabric))
        planned_move_discard(move);
}

static bool has_planned_move(const struct sweep *sweep)
{
    return state_of(sweep->sm)->move.plan && !sweep->tenure.doubting &&
           !(sweep->view->news & NEWS_SWITCHES);
}

static void move_lid(struct sweep *sweep)
{
    struct planned_move *move = &state_of(sweep->sm)->move;

    forward_move_lid(forward_of(sweep), move->plan);
    move->plan = NULL;
    sweep->view->news |= NEWS_SWITCHES;
}

static void follow_multicast_top(struct sweep *sweep)
{
    uint16_t before = tenure_of(sweep)->multicast_top;

    start(sweep);
    if (tenure_of(sweep)->multicast_top != before)
        devices_enrol_switches(sweep->view);
}

static void want_multicast_top(const struct device *device, uint8_t *wanted)
{
    bool used = forwarding_settings(policy_of(device))->use_mfttop &&
                !(device->end->refused & REFUSED_MULTICAST_TOP);
    uint64_t top = MIN(tenure_of(sweep_of(device))->multicast_top,
                       LID_UNICAST_MAX + ib_get(wanted, SI_MULTICAST_CAP));

    if (port_capabilities(device->end) & CAP_MULTICAST_TOP)
        ib_set(wanted, SI_MULTICAST_TOP, used ? top : 0);
}

static bool distrusts_all(const struct sweep *sweep)
{
    return tenure_of(sweep)->doubts != sweep->tenure.doubts;
}

static void distrust(struct device *device)
{
    if (device->distrusted && !distrusts_all(sweep_of(device)))
        forward_distrust(forward_of(sweep_of(device)), device->end->node->guid);
    device->distrusted = false;
}

static void begin_routing(struct sweep *sweep)
{
    planned_move_discard(&state_of(sweep->sm)->move);
    if (sweep->view->uplinks != UPLINKS_BEST)
        reach_recompute(sweep->view);
    detours_plan(sweep->view);
    forward_begin_preparing(forward_of(sweep));
}

static void begin_routing_ahead(struct sweep *sweep)
{
    tenure_of(sweep)->ahead = true;
    begin_routing(sweep);
}

static bool prepare(struct sweep *sweep)
{
    return forward_prepare(forward_of(sweep));
}

static void route(struct sweep *sweep)
{
    if (distrusts_all(sweep))
        forward_distrust(forward_of(sweep), 0);
    forward_route(forward_of(sweep), sweep_take_owed(sweep, OWED_REBALANCE));
    tenure_of(sweep)->doubts = sweep->tenure.doubts;
    tenure_of(sweep)->ahead = false;
    /* A takeover that is run again can no longer count on the routes that it inherited. */
    sweep->view->news |= NEWS_SWITCHES;
}

static bool routes_are_written(struct sweep *sweep)
{
    return !forward_is_busy(forward_of(sweep));
}

/* A switch may still hold a multicast branch over such a link, which would close a loop. */
static bool opens_a_link_between_switches(const struct sweep *sweep)
{
    for (size_t i = 0; sweep->round.eventful && i < sweep->view->enrolled.count; i++)
        FOR_EACH_PORT (port, sweep->view->enrolled.items[i])
            if (is_switch(port) && port->peer && is_switch(port->peer) &&
                port_state(port) == PORT_ARMED)
                return true;
    return false;
}

static void await_trees(struct sweep *sweep)
{
    forward_await_trees(forward_of(sweep));
}

static const struct phase phases[] = {
    {STAGE_LOAD, "taking over", takeover_inherits, .begin = start},
    {STAGE_ENROL, "planning", .begin = judge_planned_move},
    {STAGE_ENROL, "planning", .begin = follow_multicast_top},
    {STAGE_REPLICATE, "routing", intent_lets_routes_go_ahead, begin_routing_ahead, distrust,
     prepare, .end = route},
    {STAGE_ADDRESS, "routing", has_planned_move, move_lid, .step = routes_are_written,
     .waits = true},
    {STAGE_ADDRESS, "routing", round_is_eventful, begin_routing, distrust, prepare, .end = route},
    {STAGE_ARM, "routing", round_is_eventful, .step = routes_are_written, .waits = true},
    {STAGE_ARM, "routing", opens_a_link_between_switches, await_trees, .step = routes_are_written,
     .waits = true},
    {0},
};

/* Beside the rounds. */

static usec_t step(struct sweep *sweep)
{
    struct forward *forward = forward_of(sweep);

    if (!forward)
        return NEVER;

    bool was_busy = forward_is_busy(forward);
    usec_t due = forward_step(forward, sweep->view->now);

    return was_busy && !forward_is_busy(forward) ? sweep->view->now : due;
}

static bool is_busy(const struct sweep *sweep)
{
    return forward_of(sweep) && !forward_is_idle(forward_of(sweep));
}

static void audit(struct sweep *sweep)
{
    if (forward_of(sweep))
        forward_audit(forward_of(sweep));
}

static void end(struct sweep *sweep)
{
    forward_free(forward_of(sweep));
}

void forwarding_close(struct sm *sm)
{
    planned_move_discard(&state_of(sm)->move);
}

const struct program_hooks forwarding_program = {
    .phases = phases,
    .tenure_size = sizeof(struct routing_tenure),
    .end = end,
    .get_ready = get_ready,
    .step = step,
    .is_busy = is_busy,
    .audit = audit,
    .want_switch_info = want_multicast_top,
};
