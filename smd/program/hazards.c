#include "smd/program/hazards.h"

#include <xxhash.h>

static const struct alarm_kind takeover_hazard_alarm = {.name = "takeover-hazard",
                                                        .of_tenure = true};

bool hazard_holds_back(const struct port *port, enum hazard hazard)
{
    hazard_set held = port->hazards;

    if (port_work(port)->unexamined || held >> HAZARD_UNREAD & 1)
        held |= ~sweep_of(device_of(port))->accepted;
    return held >> hazard & 1;
}

void hazards_set_standing(struct port *port, hazard_set standing)
{
    struct device *device = device_of(port);

    /* Whoever accepts that a port cannot be read has not accepted what it may turn out to hold. */
    standing &= ~sweep_of(device)->accepted | 1U << HAZARD_UNREAD;
    if (standing == port->hazards)
        return;
    port->hazards = standing;
    device->dirty = true;
    device_enrol(device);
}

/* A port is counted once in a tenure, however often it is examined. */
static void count(struct port *port, enum hazard hazard, const char *harm)
{
    if (!(port_work(port)->hazards_counted >> hazard & 1))
        finding_add(&sweep_of(device_of(port))->tenure.hazards.found[hazard], "%s %s",
                    port_name(policy_of(device_of(port)), port).text, harm);
    port_work(port)->hazards_counted |= 1U << hazard;
}

void hazard_judge(struct port *port, enum hazard hazard, const char *harm)
{
    if (harm)
        count(port, hazard, harm);
    hazards_set_standing(port, (port->hazards & ~(1U << hazard)) | (hazard_set)(harm != NULL)
                                                                       << hazard);
}

void hazard_incur(struct port *port, enum hazard hazard, const char *harm)
{
    count(port, hazard, harm);
    sweep_of(device_of(port))->tenure.hazards.incurred |= 1U << hazard;
}

void hazards_forget(struct port *port)
{
    port_work(port)->unexamined = false;
    hazards_set_standing(port, 0);
}

/* Stands for the part of the policy that causes the hazard. P_Keys are each port's own matter. */
static uint64_t cause_of(const struct sweep *sweep, enum hazard hazard)
{
    const struct policy *policy = sweep->fabric->policy;
    uint64_t cause = hazard == HAZARD_LINK_RESET        ? policy->max_op_vls
                     : hazard == HAZARD_M_KEY           ? policy->m_key
                     : hazard == HAZARD_PROTECTION_LOSS ? policy->m_key_protection_level
                                                        : 0;

    FOR_EACH_PROGRAM_HOOK (hooks, sweep, hazard_cause) {
        uint64_t own = hooks->hazard_cause(policy, hazard);

        cause = XXH3_64bits_withSeed(&own, sizeof(own), cause);
    }
    return cause;
}

void hazards_follow_policy(struct sweep *sweep, bool is_first)
{
    struct hazards *hazards = &sweep->tenure.hazards;

    for (int hazard = 0; hazard < HAZARD_COUNT; hazard++) {
        uint64_t cause = cause_of(sweep, hazard);

        if (!is_first && cause != hazards->causes[hazard]) {
            hazards->released |= 1U << hazard;
            hazards->resetting_links |= hazard == HAZARD_LINK_RESET;
        }
        hazards->causes[hazard] = cause;
    }
}

void hazards_review(struct sweep *sweep)
{
    struct hazards *hazards = &sweep->tenure.hazards;
    size_t standing[HAZARD_COUNT] = {0};
    bool any_found = false;

    for (int hazard = 0; hazard < HAZARD_COUNT; hazard++)
        any_found |= hazards->found[hazard].count > 0;
    if (!any_found)
        return;
    FOR_EACH_LISTED (device, &sweep->view->all)
        FOR_EACH_PORT (port, device)
            for (int hazard = 0; port->hazards >> hazard && hazard < HAZARD_COUNT; hazard++)
                standing[hazard] += port->hazards >> hazard & 1;
    for (int hazard = 0; hazard < HAZARD_COUNT; hazard++) {
        const struct finding *finding = &hazards->found[hazard];

        if (finding->count && !(sweep->accepted >> hazard & 1) &&
            (standing[hazard] || hazards->incurred >> hazard & 1))
            alarm_raise(&sweep->fabric->alarms, &takeover_hazard_alarm, hazard,
                        "%s (%zu) %s in accept_hazards: %s", hazard_names[hazard],
                        standing[hazard] ? standing[hazard] : finding->count,
                        standing[hazard] ? "is left as it was found, until it is mended or"
                                         : "could not wait; end this alarm by naming it",
                        finding->examples[0]);
        else
            alarm_clear(&sweep->fabric->alarms, &takeover_hazard_alarm, hazard);
    }
}
