/*
 * The hazards of a first tenure. A running port keeps what the policy would harm, until the
 * operator accepts that hazard or changes what the policy asks of it, or the port goes down. Such a
 * hazard *stands*, and is published with the port. What cannot wait is done, and reported.
 */
#include "smd/features/forwarding/lfts.h"
#include "smd/features/lids/settings.h"
#include "smd/features/partitions/settings.h"
#include "smd/program/internal.h"

static const struct alarm_kind takeover_hazard_alarm = {.name = "takeover-hazard",
                                                        .of_tenure = true};

bool hazard_holds_back(const struct port *port, enum hazard hazard)
{
    hazard_set held = port->hazards;

    if (notes_of(port)->unexamined || held >> HAZARD_UNREAD & 1)
        held |= ~device_of(port)->sweep->hazards.accepted;
    return held >> hazard & 1;
}

static void set_standing(struct port *port, hazard_set standing)
{
    struct device *device = device_of(port);

    /* Whoever accepts that a port cannot be read has not accepted what it may turn out to hold. */
    standing &= ~device->sweep->hazards.accepted | 1U << HAZARD_UNREAD;
    if (standing == port->hazards)
        return;
    port->hazards = standing;
    device->dirty = device->sweep->round.eventful = true;
    device_enrol(device);
}

/* A port is counted once in a tenure, however often it is examined. */
static void count(struct port *port, enum hazard hazard, const char *harm)
{
    struct notes *notes = notes_of(port);

    if (!(notes->hazards_counted >> hazard & 1))
        finding_add(&notes->device->sweep->hazards.found[hazard], "%s %s",
                    port_name(policy_of(notes->device), port).text, harm);
    notes->hazards_counted |= 1U << hazard;
}

void hazard_judge(struct port *port, enum hazard hazard, const char *harm)
{
    if (harm)
        count(port, hazard, harm);
    set_standing(port, (port->hazards & ~(1U << hazard)) | (hazard_set)(harm != NULL) << hazard);
}

void hazard_mark(struct port *port, enum hazard hazard)
{
    set_standing(port, port->hazards | 1U << hazard);
}

void hazard_incur(struct port *port, enum hazard hazard, const char *harm)
{
    count(port, hazard, harm);
    device_of(port)->sweep->hazards.incurred |= 1U << hazard;
}

void hazards_forget(struct port *port)
{
    notes_of(port)->unexamined = false;
    set_standing(port, 0);
}

void hazards_note_routes(struct sweep *sweep, const struct route_adoption *adoption)
{
    struct finding *finding = &sweep->hazards.found[HAZARD_ROUTE_CHANGE];

    sweep->hazards.adoption = *adoption;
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
    sweep->hazards.incurred |= (hazard_set)(finding->count > 0) << HAZARD_ROUTE_CHANGE;
}

/* Stands for the part of the policy that causes the hazard. P_Keys are each port's own matter. */
static uint64_t cause_of(const struct policy *policy, enum hazard hazard)
{
    switch (hazard) {
    case HAZARD_LID_CHANGE:
        return lids_settings(policy)->lmc << 1 | lids_settings(policy)->lmc_esp0;
    case HAZARD_LINK_RESET:
        return policy->max_op_vls;
    case HAZARD_M_KEY:
        return policy->m_key;
    case HAZARD_PROTECTION_LOSS:
        return policy->m_key_protection_level << 2 | partitions_settings(policy)->part_enforce;
    default:
        return 0;
    }
}

static hazard_set note_causes(struct sweep *sweep)
{
    hazard_set changed = 0;

    for (int hazard = 0; hazard < HAZARD_COUNT; hazard++) {
        uint64_t cause = cause_of(sweep->fabric->policy, hazard);

        changed |= (hazard_set)(cause != sweep->hazards.causes[hazard]) << hazard;
        sweep->hazards.causes[hazard] = cause;
    }
    return changed;
}

void hazards_begin_tenure(struct sweep *sweep, bool in_doubt)
{
    /* Routes are published after all ports, so without them no tenure has got so far. */
    sweep->hazards = (struct hazards){.accepted = sweep->hazards.accepted,
                                      .inheriting = in_doubt && !forwarding_routing(sweep->fabric)};
    note_causes(sweep);
}

void hazards_follow_policy(struct sweep *sweep)
{
    hazard_set changed = note_causes(sweep);

    sweep->hazards.released |= changed;
    sweep->hazards.resetting_links |= changed >> HAZARD_LINK_RESET & 1;
}

static bool any_is_unread(struct sweep *sweep)
{
    struct hazards *hazards = &sweep->hazards;

    if (hazards->unread_round == sweep->round.number)
        return hazards->any_unread;
    hazards->unread_round = sweep->round.number;
    hazards->any_unread = false;
    for (size_t i = 0; i < sweep->all.count; i++)
        FOR_EACH_PORT (port, sweep->all.items[i])
            hazards->any_unread |= port->hazards >> HAZARD_UNREAD & 1;
    return hazards->any_unread;
}

/* A device that runs with no LID of ours was out of sight when the fabric was taken over. */
static bool is_inherited(const struct device *device)
{
    struct sweep *sweep = device->sweep;

    return sweep->hazards.inheriting ||
           (!lids_of(sweep->fabric, device->end->guid).lid && any_is_unread(sweep));
}

void hazards_prepare(struct device *device)
{
    struct hazards *hazards = &device->sweep->hazards;
    bool running = device_carries_traffic(device), inherited = running && is_inherited(device);

    FOR_EACH_PORT (port, device) {
        if (!running || (!port_is_end(port) && port_state(port) != PORT_ACTIVE))
            hazards_forget(port);
        else if (inherited || port->hazards >> HAZARD_UNREAD & 1)
            notes_of(port)->unexamined = true;
        set_standing(port, port->hazards & ~hazards->released);
    }
}

static void raise_alarm(struct sweep *sweep, enum hazard hazard, size_t standing)
{
    const struct finding *finding = &sweep->hazards.found[hazard];

    alarm_raise(&sweep->fabric->alarms, &takeover_hazard_alarm, hazard,
                "%s (%zu) %s in accept_hazards: %s", hazard_names[hazard],
                standing ? standing : finding->count,
                standing ? "is left as it was found, until it is mended or"
                         : "could not wait; end this alarm by naming it",
                finding->examples[0]);
}

void hazards_review(struct sweep *sweep)
{
    struct hazards *hazards = &sweep->hazards;
    size_t standing[HAZARD_COUNT] = {0};
    bool any_found = false;

    for (int hazard = 0; hazard < HAZARD_COUNT; hazard++)
        any_found |= hazards->found[hazard].count > 0;
    if (!any_found)
        return;
    for (size_t i = 0; i < sweep->all.count; i++)
        FOR_EACH_PORT (port, sweep->all.items[i])
            for (int hazard = 0; port->hazards >> hazard && hazard < HAZARD_COUNT; hazard++)
                standing[hazard] += port->hazards >> hazard & 1;
    for (int hazard = 0; hazard < HAZARD_COUNT; hazard++) {
        if (hazards->found[hazard].count && !(hazards->accepted >> hazard & 1) &&
            (standing[hazard] || hazards->incurred >> hazard & 1))
            raise_alarm(sweep, hazard, standing[hazard]);
        else
            alarm_clear(&sweep->fabric->alarms, &takeover_hazard_alarm, hazard);
    }
}
