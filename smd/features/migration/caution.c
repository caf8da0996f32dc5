/*
 * Whether this node may draw the fabric away from another manager. A cluster that has never led
 * first rehearses the takeover, and goes on only if each hazard is mended or accepted. One whose
 * operator gave the fabric away does not take it back.
 */
#include <stdio.h>

#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/features/lids/lids.h"
#include "smd/manager/internal.h"

/* A hazard may be mended in the fabric, so it looks again; but seldom, to spare that fabric. */
#define REST_MIN (10 * SECOND)
#define REST_PER_WORK 20

static const struct alarm_kind takeover_blocked_alarm = {.name = "takeover-blocked"};

static void stop_rehearsal(struct caution *caution)
{
    rehearsal_free(caution->rehearsal);
    caution->rehearsal = NULL;
}

void caution_forget(struct manager *manager)
{
    struct caution *caution = &manager->caution;

    stop_rehearsal(caution);
    caution->judged = false;
    caution->next_at = LONG_AGO;
}

/* A tenure would start with the LIDs that were imported, and would know the members' ports. */
static void pass_on_knowledge(const struct manager *manager, struct fabric *copy)
{
    struct manager_status status;

    manager_status(manager, manager->now, &status);
    for (size_t i = 0; i < status.node_count; i++)
        if (status.nodes[i].port_guid)
            cluster_set_port(copy, status.nodes[i].name, status.nodes[i].port_guid);

    char *lids = lids_waiting_text(manager->fabric);
    if (lids)
        lids_add_waiting(copy, lids);
    free(lids);
}

static void start_rehearsal(struct manager *manager)
{
    struct caution *caution = &manager->caution;

    caution->started_at = manager->now;
    caution->rehearsal = rehearsal_new(&(struct rehearsal_env){
        .policy = manager->fabric->policy,
        .sender = manager->io.mads,
        .jobs = manager->io.jobs,
        .port = manager->sm->port,
        .number = caution->rehearsals++,
    });
    pass_on_knowledge(manager, rehearsal_fabric(caution->rehearsal));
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
    struct caution *caution = &manager->caution;
    usec_t took = manager->now - caution->started_at;

    if (is_conclusive(results) && (!caution->judged || caution->hazards != results->hazards))
        log_notice("a takeover was rehearsed in %" PRId64 " ms, and has %s", took / MSEC,
                   results->hazards ? "hazards" : "no hazard");
    caution->judged = is_conclusive(results);
    caution->hazards = results->hazards;
    memcpy(caution->found, results->hazard, sizeof(caution->found));
    caution->next_at = manager->now + MAX(REST_MIN, took * REST_PER_WORK);
    stop_rehearsal(caution);
}

static hazard_set blocking_hazards(const struct manager *manager)
{
    return manager->caution.judged ? manager->caution.hazards & ~manager->accepted_hazards : 0;
}

static usec_t rehearse(struct manager *manager)
{
    struct caution *caution = &manager->caution;

    if (caution->judged && !blocking_hazards(manager)) {
        stop_rehearsal(caution);
        return NEVER;
    }
    if (!caution->rehearsal && manager->now < caution->next_at)
        return caution->next_at;
    if (!caution->rehearsal)
        start_rehearsal(manager);

    usec_t due = rehearsal_step(caution->rehearsal, manager->now);
    if (!rehearsal_results(caution->rehearsal))
        return due;
    take_results(manager, rehearsal_results(caution->rehearsal));
    return manager->now;
}

static void review_alarms(struct manager *manager)
{
    struct caution *caution = &manager->caution;
    hazard_set blocking = blocking_hazards(manager);

    for (int hazard = 0; (blocking || caution->alarmed) && hazard < HAZARD_COUNT; hazard++) {
        if (blocking >> hazard & 1)
            alarm_raise(&manager->fabric->alarms, &takeover_blocked_alarm, hazard,
                        "%s (%zu) keeps smd from taking over, until it is mended or in "
                        "accept_hazards: %s",
                        hazard_names[hazard], caution->found[hazard].count,
                        caution->found[hazard].examples[0]);
        else
            alarm_clear(&manager->fabric->alarms, &takeover_blocked_alarm, hazard);
    }
    caution->alarmed = blocking != 0;
}

static const char *objection(const struct manager *manager)
{
    if (fabric_policy_generation(manager->fabric))
        return cluster_handed_to(manager->fabric) ? "an operator gave it the fabric" : NULL;
    if (!manager->caution.judged)
        return "looking for hazards before taking over";
    return blocking_hazards(manager) ? "hazards keep smd from taking over" : NULL;
}

usec_t caution_step(struct manager *manager)
{
    usec_t due = NEVER;

    if (manager->sm && !fabric_policy_generation(manager->fabric) &&
        elect_is_under_foreign(manager->elect))
        due = rehearse(manager);
    else
        caution_forget(manager);
    review_alarms(manager);
    manager->facts.objection = objection(manager);
    return due;
}

void caution_receive(struct manager *manager, const struct mad_in *mad)
{
    if (manager->caution.rehearsal)
        rehearsal_receive(manager->caution.rehearsal, manager->now, mad);
}
