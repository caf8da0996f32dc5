/* Puts links that flap in quarantine, lets them out again, and says which links may be used. */
#include "smd/features/quarantine/quarantines.h"
#include "smd/program/internal.h"

/*
 * Only links between switches count. A host has no other way in, and one boot takes its link down
 * several times.
 */
#define FALLS_MAX 4
#define FALLS_PERIOD (60 * SECOND)
#define CALM_PERIOD (120 * SECOND)

static const struct alarm_kind quarantine_alarm = {.name = "quarantine", .of_tenure = true};

/* A link's falls are kept at one of its ends. */
static struct port *counting_end(struct port *port)
{
    const struct node *node = port->node, *other = port->peer->node;

    return node->guid < other->guid || (node == other && port < port->peer) ? port : port->peer;
}

void flaps_count_fall(struct port *port)
{
    if (!is_switch(port) || !is_switch(port->peer))
        return;

    struct notes *notes = notes_of(counting_end(port));
    usec_t now = notes->device->sweep->now;
    if (notes->falls == 0 || now - notes->first_fall > FALLS_PERIOD) {
        notes->falls = 0;
        notes->first_fall = now;
    }
    notes->falls = MIN(notes->falls + 1, FALLS_MAX);
    notes->last_fall = now;
    if (notes->falls == FALLS_MAX) {
        notes->flapping_peer = counting_end(port)->peer->node->guid;
        notes->flapping_port = counting_end(port)->peer->number;
    }
    device_enrol(notes->device);
}

static void confine(struct notes *notes)
{
    struct sweep *sweep = notes->device->sweep;
    const struct policy *policy = sweep->fabric->policy;
    const struct node *peer = topology_node(sweep->view, notes->flapping_peer);
    struct error reason, error;

    fail_with(&reason, "its link to %s went down %d times in %d s",
              peer && notes->flapping_port <= peer->port_count
                  ? port_name(policy, &peer->ports[notes->flapping_port]).text
                  : "a switch that has left",
              FALLS_MAX, (int)(FALLS_PERIOD / SECOND));
    if (!quarantine_set(sweep->fabric, notes->port, false, reason.text, &error))
        log_limited(&sweep->trouble_log, sweep->now, LEVEL_WARNING, "%s", error.text);
}

void flaps_judge(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        struct notes *notes = notes_of(port);

        if (notes->falls < FALLS_MAX)
            continue;
        notes->falls = 0;
        if (!quarantine_of(device->sweep->fabric, port))
            confine(notes);
    }
}

static struct port *port_under(const struct sweep *sweep, const struct quarantine *quarantine)
{
    struct node *node = topology_node(sweep->view, quarantine->node_guid);

    if (!node || node->type != NODE_SWITCH || quarantine->port > node->port_count)
        return NULL;
    return &node->ports[quarantine->port];
}

/* No time is replicated: a successor starts the wait anew. */
usec_t flaps_lift_calm(struct sweep *sweep)
{
    const struct quarantine *quarantine;
    usec_t next = NEVER;

    for (size_t i = 0; (quarantine = quarantine_at(sweep->fabric, i)); i++) {
        const struct port *port = port_under(sweep, quarantine);
        usec_t calm_at = MAX(port ? notes_of(port)->last_fall : 0, sweep->led_at) + CALM_PERIOD;

        if (quarantine->by_operator)
            continue;
        if (calm_at <= sweep->now) {
            quarantine_lift(sweep->fabric, quarantine);
            return sweep->now;
        }
        next = MIN(next, calm_at);
    }
    return next;
}

void flaps_apply_quarantines(struct sweep *sweep)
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
        if (quarantine->by_operator)
            link_drop(port);
    }
    sweep->reroute = true;
}

bool link_is_cut_off(const struct port *port)
{
    const struct sweep *sweep = device_of(port)->sweep;
    const struct quarantine *quarantine = quarantine_of(sweep->fabric, port);

    return quarantine && quarantine->by_operator;
}

bool link_is_held(const struct port *port)
{
    if (!quarantine_of(device_of(port)->sweep->fabric, port))
        return false;
    if (!port->peer || link_is_cut_off(port))
        return true;
    return is_switch(port) && is_switch(port->peer) && device_of(port)->uplink != port->peer &&
           device_of(port->peer)->uplink != port;
}

/* Routes are laid before links are Active, so it counts on those that can be expected to be. */
bool link_is_sound(const struct port *port)
{
    const struct port *peer = port->peer;

    if (!peer || link_is_held(port))
        return false;
    if (!is_switch(port) || !is_switch(peer) ||
        (port_state(port) == PORT_ACTIVE && port_state(peer) == PORT_ACTIVE))
        return true;
    return !device_is_troubled(device_of(port)) && !device_is_troubled(device_of(peer));
}
