#include "smd/features/quarantine/flaps.h"

#include "smd/features/quarantine/quarantines.h"
#include "smd/topology/links.h"

/*
 * Only links between switches count. A host has no other way in, and one boot takes its link down
 * several times.
 */
#define FALLS_MAX 4
#define FALLS_PERIOD (60 * SECOND)
#define CALM_PERIOD (120 * SECOND)

static const struct alarm_kind quarantine_alarm = {.name = "quarantine", .of_tenure = true};

struct falls {
    uint8_t count; /* since `first_at` */
    uint8_t peer_number;
    uint64_t peer_guid; /* to name it while the link is down */
    usec_t first_at, last_at;
};

/* The feature's part of a tenure. */
struct confinement {
    enum {
        QUARANTINES_INHERITED,
        QUARANTINES_CHANGED,
        QUARANTINES_APPLIED, /* to the view */
    } state;
    usec_t calm_at; /* none is over before */
};

static struct falls *falls_of(const struct port *port)
{
    return port_part(port, FEATURE_QUARANTINE);
}

static struct confinement *confinement_of(const struct sweep *sweep)
{
    return sweep_part(sweep, FEATURE_QUARANTINE);
}

static void count_fall(struct port *port)
{
    if (!is_switch(port) || !is_switch(port->peer))
        return;

    /* A link's falls are kept at one of its ends. */
    struct port *end = port->node->guid < port->peer->node->guid ||
                               (port->node == port->peer->node && port < port->peer)
                           ? port
                           : port->peer;
    struct falls *falls = falls_of(end);
    usec_t now = view_of(port)->now;
    if (falls->count == 0 || now - falls->first_at > FALLS_PERIOD) {
        falls->count = 0;
        falls->first_at = now;
    }
    falls->count = MIN(falls->count + 1, FALLS_MAX);
    falls->last_at = now;
    falls->peer_guid = end->peer->node->guid;
    falls->peer_number = end->peer->number;
    device_enrol(device_of(end));
}

static void confine(struct port *port)
{
    struct sweep *sweep = sweep_of(device_of(port));
    const struct policy *policy = sweep->fabric->policy;
    const struct node *peer = topology_node(sweep->view->topology, falls_of(port)->peer_guid);
    struct error reason, error;

    fail_with(&reason, "its link to %s went down %d times in %d s",
              peer && falls_of(port)->peer_number <= peer->port_count
                  ? port_name(policy, &peer->ports[falls_of(port)->peer_number]).text
                  : "a switch that has left",
              FALLS_MAX, (int)(FALLS_PERIOD / SECOND));
    if (!quarantine_set(sweep->fabric, port, false, reason.text, &error))
        log_limited(&sweep->view->trouble_log, sweep->view->now, LEVEL_WARNING, "%s", error.text);
}

static void judge(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        if (falls_of(port)->count < FALLS_MAX)
            continue;
        falls_of(port)->count = 0;
        if (!quarantine_of(device->view->fabric, port))
            confine(port);
    }
}

static struct port *port_under(const struct sweep *sweep, const struct quarantine *quarantine)
{
    struct node *node = topology_node(sweep->view->topology, quarantine->node_guid);

    if (!node || node->type != NODE_SWITCH || quarantine->port > node->port_count)
        return NULL;
    return &node->ports[quarantine->port];
}

/* No time is replicated: a successor starts the wait anew. */
static usec_t lift_calm(struct sweep *sweep)
{
    const struct quarantine *quarantine;
    usec_t *next = &confinement_of(sweep)->calm_at;

    if (sweep->round.phase)
        return NEVER;
    if (sweep->view->now < *next)
        return *next;
    *next = NEVER;
    for (size_t i = 0; (quarantine = quarantine_at(sweep->fabric, i)); i++) {
        const struct port *port = port_under(sweep, quarantine);
        usec_t calm_at =
            MAX(port ? falls_of(port)->last_at : 0, sweep->tenure.began_at) + CALM_PERIOD;

        if (quarantine->by_operator)
            continue;
        if (calm_at <= sweep->view->now) {
            quarantine_lift(sweep->fabric, quarantine);
            return *next = sweep->view->now;
        }
        *next = MIN(*next, calm_at);
    }
    return *next;
}

static bool are_unapplied(const struct sweep *sweep)
{
    return sweep_is_leading(sweep) && confinement_of(sweep)->state != QUARANTINES_APPLIED;
}

static void apply(struct sweep *sweep)
{
    const struct quarantine *quarantine;

    for (size_t i = 0; (quarantine = quarantine_at(sweep->fabric, i)); i++) {
        struct port *port = port_under(sweep, quarantine);

        if (!port && quarantine->by_operator)
            alarm_raise(&sweep->fabric->alarms, &quarantine_alarm,
                        subject_of(quarantine->node_guid, quarantine->port),
                        "port %u of the absent switch " GUID_FORMAT " is in quarantine: %s",
                        quarantine->port, quarantine->node_guid, quarantine->reason);
        if (!port)
            continue;
        alarm_raise(&sweep->fabric->alarms, &quarantine_alarm, port_subject(port),
                    "%s is in quarantine: %s", port_name(sweep->fabric->policy, port).text,
                    quarantine->reason);
        device_enrol(device_of(port));
        view_age_uplinks(sweep->view);
        if (quarantine->by_operator)
            link_drop(port);
    }
    if (confinement_of(sweep)->state == QUARANTINES_CHANGED)
        sweep_owe(sweep, OWED_ROUTES);
    confinement_of(sweep)->state = QUARANTINES_APPLIED;
}

/* A survey does not know what an operator has cut off since. */
static void discard_survey(struct sweep *sweep)
{
    if (quarantine_at(sweep->fabric, 0))
        sweep->surveyed_at = NEVER;
}

void flaps_note_quarantine(struct sweep *sweep, const uint8_t *key, bool lifted)
{
    struct node *node = topology_node(sweep_view(sweep), ib_get(key, KEY_GUID));
    uint8_t number = key[KEY_GUID_SIZE];

    if (!sweep_is_leading(sweep))
        return;
    *confinement_of(sweep) = (struct confinement){.state = QUARANTINES_CHANGED};
    sweep_owe(sweep, OWED_ROUND);
    view_age_uplinks(sweep->view);
    discard_survey(sweep);
    if (!lifted)
        return;
    alarm_clear(&sweep->fabric->alarms, &quarantine_alarm,
                subject_of(ib_get(key, KEY_GUID), number));
    if (!node || node->type != NODE_SWITCH) {
        /* A quarantine on a switch that is cut off is at the far end of one of these. */
        FOR_EACH_LISTED (device, &sweep->view->all)
            FOR_EACH_PORT (port, device)
                if (!port_is_end(port) && !port->peer && port_state(port) > PORT_DOWN)
                    port_want(port, MARK_PORT_INFO | MARK_PEER);
    } else if (number > 0 && number <= node->port_count) {
        port_want(&node->ports[number], MARK_PORT_INFO | MARK_PEER);
    }
}

static enum link_use use_of(const struct port *port)
{
    const struct quarantine *quarantine = quarantine_of(view_of(port)->fabric, port);

    if (!quarantine)
        return LINK_USE_FREELY;
    return quarantine->by_operator ? LINK_USE_NEVER : LINK_USE_IF_ONLY_WAY;
}

const struct discovery_hooks quarantine_discovery = {
    .port_size = sizeof(struct falls),
    .link_fell = count_fall,
    .link_use = use_of,
};

static const struct phase phases[] = {
    {STAGE_MARK, "discovering", are_unapplied, apply, .reads_only = true},
    {STAGE_EXAMINE, "planning", .visit = judge},
    {0},
};

const struct program_hooks quarantine_program = {
    .phases = phases,
    .tenure_size = sizeof(struct confinement),
    .begin = discard_survey,
    .step = lift_calm,
};
