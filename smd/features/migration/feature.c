/*
 * Migration: taking a running fabric over from another manager. A cluster that has never led first
 * rehearses the takeover, and goes on only if each hazard is mended or accepted. One whose operator
 * gave the fabric away does not take it back.
 */
#include "smd/features/feature.h"
#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/features/lids/lids.h"
#include "smd/features/migration/inheritance.h"
#include "smd/features/migration/rehearsal.h"
#include "smd/manager/state.h"

/* A hazard may be mended in the fabric, so it looks again; but seldom, to spare that fabric. */
#define REST_MIN (10 * SECOND)
#define REST_PER_WORK 20

static const struct alarm_kind takeover_blocked_alarm = {.name = "takeover-blocked"};

struct takeover_check {
    struct rehearsal *rehearsal; /* while one runs */
    unsigned rehearsals;
    usec_t started_at, next_at;
    bool judged; /* and then: */
    hazard_set hazards;
    struct finding found[HAZARD_COUNT];
    bool alarmed;
};

static struct takeover_check *check_of(const struct manager *manager)
{
    return manager->state[FEATURE_MIGRATION];
}

static void stop_rehearsal(struct takeover_check *check)
{
    rehearsal_free(check->rehearsal);
    check->rehearsal = NULL;
}

static void forget(struct manager *manager)
{
    struct takeover_check *check = check_of(manager);

    stop_rehearsal(check);
    check->judged = false;
    check->next_at = LONG_AGO;
}

static void start_rehearsal(struct manager *manager)
{
    struct takeover_check *check = check_of(manager);

    check->started_at = manager->now;
    check->rehearsal = rehearsal_new(&(struct rehearsal_env){
        .policy = manager->fabric->policy,
        .sender = manager->io.mads,
        .jobs = manager->io.jobs,
        .port = manager->sm->port,
        .number = check->rehearsals++,
    });

    /* A tenure would start with the LIDs that were imported, and would know the members' ports. */
    struct fabric *copy = rehearsal_fabric(check->rehearsal);
    struct manager_status status;
    copy->replica = manager->fabric->replica; /* which says what records the members can hold */
    manager_status(manager, manager->now, &status);
    for (size_t i = 0; i < status.node_count; i++)
        if (status.nodes[i].port_guid)
            cluster_set_ports(copy, status.nodes[i].name, status.nodes[i].port_guid,
                              status.nodes[i].spare.guid);

    char *lids = lids_waiting_text(manager->fabric);
    if (lids)
        lids_add_waiting(copy, lids);
    free(lids);
}

/* A master that was too busy to answer may be rewriting all that was read. */
static bool is_conclusive(const struct rehearsal_results *results)
{
    for (size_t i = 0; i < results->manager_count; i++)
        if (results->managers[i].state == SM_MASTER)
            return true;
    return false;
}

static void take_results(struct manager *manager, const struct rehearsal_results *results)
{
    struct takeover_check *check = check_of(manager);
    usec_t took = manager->now - check->started_at;

    if (is_conclusive(results) && (!check->judged || check->hazards != results->hazards))
        log_notice("a takeover was rehearsed in %" PRId64 " ms, and has %s", took / MSEC,
                   results->hazards ? "hazards" : "no hazard");
    check->judged = is_conclusive(results);
    check->hazards = results->hazards;
    memcpy(check->found, results->hazard, sizeof(check->found));
    check->next_at = manager->now + MAX(REST_MIN, took * REST_PER_WORK);
    stop_rehearsal(check);
}

static hazard_set blocking_hazards(const struct manager *manager)
{
    return check_of(manager)->judged ? check_of(manager)->hazards & ~manager->accepted_hazards : 0;
}

static usec_t rehearse(struct manager *manager)
{
    struct takeover_check *check = check_of(manager);

    if (check->judged && !blocking_hazards(manager)) {
        stop_rehearsal(check);
        return NEVER;
    }
    if (!check->rehearsal && manager->now < check->next_at)
        return check->next_at;
    if (!check->rehearsal)
        start_rehearsal(manager);

    usec_t due = rehearsal_step(check->rehearsal, manager->now);
    if (!rehearsal_results(check->rehearsal))
        return due;
    take_results(manager, rehearsal_results(check->rehearsal));
    return manager->now;
}

static void review_alarms(struct manager *manager)
{
    struct takeover_check *check = check_of(manager);
    hazard_set blocking = blocking_hazards(manager);

    for (int hazard = 0; (blocking || check->alarmed) && hazard < HAZARD_COUNT; hazard++) {
        if (blocking >> hazard & 1)
            alarm_raise(&manager->fabric->alarms, &takeover_blocked_alarm, hazard,
                        "%s (%zu) keeps smd from taking over, until it is mended or in "
                        "accept_hazards: %s",
                        hazard_names[hazard], check->found[hazard].count,
                        check->found[hazard].examples[0]);
        else
            alarm_clear(&manager->fabric->alarms, &takeover_blocked_alarm, hazard);
    }
    check->alarmed = blocking != 0;
}

static void add_facts(const struct manager *manager, struct elect_facts *facts)
{
    if (fabric_policy_generation(manager->fabric))
        facts->objection =
            cluster_handed_to(manager->fabric) ? "an operator gave it the fabric" : NULL;
    else if (!check_of(manager)->judged)
        facts->objection = "looking for hazards before taking over";
    else
        facts->objection = blocking_hazards(manager) ? "hazards keep smd from taking over" : NULL;
}

static usec_t step(struct manager *manager)
{
    usec_t due = NEVER;

    if (manager->sm && !fabric_policy_generation(manager->fabric) &&
        elect_is_under_foreign(manager->elect))
        due = rehearse(manager);
    else
        forget(manager);
    review_alarms(manager);
    return due;
}

static void answer(struct manager *manager, const struct mad_in *mad)
{
    if (check_of(manager)->rehearsal)
        rehearsal_receive(check_of(manager)->rehearsal, manager->now, mad);
}

static const struct manager_feature migration_manager = {
    .state_size = sizeof(struct takeover_check),
    .reset = forget,
    .add_facts = add_facts,
    .step = step,
    .answer = answer,
};

const struct feature migration_feature = {
    .manager = &migration_manager,
    .discovery = &migration_discovery,
    .program = &migration_program,
};
