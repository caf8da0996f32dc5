#include "smd/features/migration/rehearsal.h"

#include "base/bits.h"
#include "base/log.h"
#include "smd/core/cluster.h"
#include "smd/core/policy_change.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/phases.h"
#include "smd/features/lids/lids.h"
#include "smd/features/migration/comparison.h"
#include "smd/manager/sm.h"

#define EVERY_HAZARD ((1U << HAZARD_COUNT) - 1)

struct rehearsal {
    struct policy *policy;
    struct fabric *fabric;
    struct shadow shadow;
    struct sm *sm;

    enum {
        STAGE_NEW,
        STAGE_SWEEPING,
        STAGE_VERIFIED, /* and doing what it put off */
        STAGE_ASKING_MANAGERS,
        STAGE_ASKING_SA,
        STAGE_OVER,
    } stage;
    size_t managers_asked;
    struct comparison comparison;
    struct rehearsal_results results;
};

static void verified(void *context)
{
    ((struct rehearsal *)context)->stage = STAGE_VERIFIED;
}

static void nothing_to_do(void *context UNUSED)
{
}

static void take_sa_answer(void *context, const struct sa_origin *to UNUSED, const uint8_t *mad,
                           size_t size)
{
    memcpy(((struct rehearsal *)context)->comparison.own_answer, mad, MIN(size, MAD_SIZE));
}

/* The sweep is given no trap, and the SA has no subscriber, so neither sends anything else. */
struct rehearsal *rehearsal_new(const struct rehearsal_env *env)
{
    struct rehearsal *rehearsal = xcalloc(1, sizeof(*rehearsal));

    rehearsal->policy = policy_hold(env->policy);
    rehearsal->fabric = fabric_new(rehearsal->policy);
    rehearsal->sm = sm_new(&(struct sm_env){
        .fabric = rehearsal->fabric,
        .sender = {&rehearsal->shadow, shadow_send},
        .jobs = env->jobs,
        .port = env->port,
        .hooks = {.context = rehearsal,
                  .discovered = nothing_to_do,
                  .hosts_moved = nothing_to_do,
                  .verified = verified,
                  .reply = take_sa_answer},
        .guest = 1 + env->number,
    });
    rehearsal->shadow.wire = env->sender;
    rehearsal->shadow.sm = rehearsal->sm;
    rehearsal->results.seen = &rehearsal->shadow;
    rehearsal->results.comparison = &rehearsal->comparison;
    return rehearsal;
}

void rehearsal_free(struct rehearsal *rehearsal)
{
    if (!rehearsal)
        return;
    log_mute(true);
    sm_free(rehearsal->sm);
    shadow_destroy(&rehearsal->shadow);
    fabric_free(rehearsal->fabric);
    policy_free(rehearsal->policy);
    free(rehearsal);
    log_mute(false);
}

struct fabric *rehearsal_fabric(const struct rehearsal *rehearsal)
{
    return rehearsal->fabric;
}

static void on_sm_info(void *context, const struct mad_result *result)
{
    struct rehearsal *rehearsal = context;
    struct rehearsal_results *results = &rehearsal->results;
    const struct fabric *fabric = rehearsal->fabric;

    rehearsal->managers_asked--;
    if (result->outcome != MAD_ANSWERED || results->manager_count == REHEARSAL_MANAGERS_MAX)
        return;

    struct found_manager *manager = &results->managers[results->manager_count++];
    *manager = (struct found_manager){
        .port_guid = result->tag,
        .priority = (uint8_t)ib_get(result->data, SMI_PRIORITY),
        .state = (enum sm_state)MIN(ib_get(result->data, SMI_STATE), SM_MASTER),
        .ignored = !cluster_obeys(fabric, result->tag, ib_get(result->data, SMI_KEY)),
    };
    if (manager->state == SM_MASTER && manager->ignored)
        finding_add(
            &results->hazard[HAZARD_TWO_MASTERS],
            "%s is master, but its SM_Key is not sm_key, or it is not in allowed_sm_guids",
            port_name(fabric->policy, topology_port(sweep_view(rehearsal->sm->sweep), result->tag))
                .text);
}

static void ask_manager(struct rehearsal *rehearsal, const struct port *port)
{
    const struct topology *topology = sweep_view(rehearsal->sm->sweep);
    const struct port *own = topology_port(topology, rehearsal->sm->port.guid);
    struct mad_request request = {
        .smp = {.method = METHOD_GET, .attribute = ATTR_SM_INFO, .m_key = rehearsal->policy->m_key},
        .device = port->node->guid,
        .callback = on_sm_info,
        .context = rehearsal,
        .tag = port->guid,
    };

    if (port != own && !topology_find_path(topology, own, port, NULL, &request.smp.path))
        return;
    rehearsal->managers_asked++;
    requests_submit(rehearsal->sm->requests, &request);
}

static void ask_managers(struct rehearsal *rehearsal)
{
    size_t count;
    struct node *const *nodes = topology_nodes(sweep_view(rehearsal->sm->sweep), &count);

    rehearsal->stage = STAGE_ASKING_MANAGERS;
    for (size_t i = 0; i < count; i++)
        for (const struct port *port = nodes[i]->ports;
             port <= &nodes[i]->ports[nodes[i]->port_count]; port++)
            if (port->known && port_is_end(port) && port_capabilities(port) & CAP_IS_SM)
                ask_manager(rehearsal, port);
}

/* What the shadow could read, it has pretended to write. */
static void find_unread_tables(const struct fabric *fabric, struct finding *finding)
{
    size_t count;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++) {
        const struct lft_record *record = forwarding_record(fabric, nodes[i]->guid);

        if (record && BITS_ANY(record->unsettled))
            finding_add(finding, "the forwarding table of \"%s\" cannot be read",
                        node_label(fabric->policy, nodes[i]).text);
    }
}

static void end(struct rehearsal *rehearsal)
{
    struct rehearsal_results *results = &rehearsal->results;

    results->hazard[HAZARD_UNREAD] = *sweep_hazard(rehearsal->sm->sweep, HAZARD_UNREAD);
    find_unread_tables(rehearsal->fabric, &results->hazard[HAZARD_UNREAD]);
    /* With no file, to keep the isolation comes first, and its groups can only be guessed. */
    if (!rehearsal->fabric->policy->found)
        results->hazard[HAZARD_GROUP_CHANGE] = rehearsal->comparison.group_changes;
    for (int hazard = 0; hazard < HAZARD_COUNT; hazard++) {
        if (!results->hazard[hazard].count)
            results->hazard[hazard] = *sweep_hazard(rehearsal->sm->sweep, hazard);
        results->hazards |= (hazard_set)(results->hazard[hazard].count > 0) << hazard;
    }
    results->adoption = *forwarding_adoption(rehearsal->sm);
    results->routing_time = forwarding_stats(rehearsal->sm)->routing_time;
    rehearsal->stage = STAGE_OVER;
}

static usec_t step_sweep(struct rehearsal *rehearsal)
{
    usec_t due = sm_step(rehearsal->sm, rehearsal->sm->now);
    struct sweep_status status = sweep_status(rehearsal->sm->sweep);

    if (status.isolated) {
        rehearsal->results.blind = true;
        if (ib_get(rehearsal->shadow.own_info, PI_STATE) != PORT_DOWN)
            finding_add(&rehearsal->results.hazard[HAZARD_M_KEY],
                        "this port or its switch does not answer, as one with another M_Key would");
        end(rehearsal);
    } else if (rehearsal->stage == STAGE_VERIFIED && !status.busy) {
        ask_managers(rehearsal);
    }
    return due;
}

static usec_t take_turn(struct rehearsal *rehearsal)
{
    if (rehearsal->stage == STAGE_NEW) {
        fabric_policy_seed(rehearsal->fabric, rehearsal->policy);
        lids_import_waiting(rehearsal->fabric);
        sweep_accept(rehearsal->sm->sweep, EVERY_HAZARD);
        sm_lead(rehearsal->sm, true);
        rehearsal->stage = STAGE_SWEEPING;
    }

    usec_t due = rehearsal->stage < STAGE_ASKING_MANAGERS ? step_sweep(rehearsal) : NEVER;
    if (rehearsal->stage == STAGE_ASKING_MANAGERS && !rehearsal->managers_asked) {
        comparison_start(&rehearsal->comparison, rehearsal->sm, rehearsal->results.seen);
        rehearsal->stage = STAGE_ASKING_SA;
    }
    if (rehearsal->stage == STAGE_ASKING_SA &&
        comparison_step(&rehearsal->comparison, rehearsal->sm->now))
        end(rehearsal);
    if (rehearsal->stage == STAGE_OVER)
        return NEVER;

    usec_t requests_due = requests_step(rehearsal->sm->requests, rehearsal->sm->now);
    return MIN(due, requests_due);
}

/* Muted, since what its parts would log does not really happen. */
usec_t rehearsal_step(struct rehearsal *rehearsal, usec_t now)
{
    usec_t due = now;

    rehearsal->sm->now = now;
    log_mute(true);
    shadow_step(&rehearsal->shadow);
    for (struct slice slice = {0}; slice_has_time(&slice);) {
        due = take_turn(rehearsal);
        if (!shadow_step(&rehearsal->shadow))
            break;
        due = now;
    }
    log_mute(false);
    return due;
}

void rehearsal_receive(struct rehearsal *rehearsal, usec_t now, const struct mad_in *mad)
{
    rehearsal->sm->now = now;
    log_mute(true);
    if (rehearsal->stage != STAGE_OVER && mad_ends_request(mad))
        shadow_receive(&rehearsal->shadow, mad);
    log_mute(false);
}

const struct rehearsal_results *rehearsal_results(const struct rehearsal *rehearsal)
{
    return rehearsal->stage == STAGE_OVER ? &rehearsal->results : NULL;
}
