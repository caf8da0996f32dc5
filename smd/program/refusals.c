/* Tables that a port would not take: the alarm, the retries, and the way round such a switch. */
#include <stdio.h>

#include "smd/program/internal.h"
#include "smd/topology/hosts.h"

#define RETRY_FIRST SECOND
#define RETRY_LAST (30 * SECOND)

/* The forwarder asks after these two. The rest are the sweep's to try again. */
#define FORWARDERS (REFUSED_LFT | REFUSED_MFT)
#define REFUSED_ROUTES (FORWARDERS | REFUSED_SWITCH_INFO)

static const struct alarm_kind sets_refused_alarm = {
    .name = "sets-refused", .of_tenure = true, .of_port = true, .shortfall = true};

void refusal_note(struct port *port, uint8_t tables, uint8_t refused)
{
    struct device *device = device_of(port);
    uint8_t changed = (port->refused ^ refused) & tables;

    port->refused ^= changed;
    device->dirty |= changed != 0;
    device->refusals_changed |= changed != 0;
    device->sweep->reroute |= (changed & REFUSED_ROUTES) != 0;
}

void refusals_from_forwarder(struct device *device, uint8_t refused)
{
    struct sweep *sweep = device->sweep;
    uint8_t before = device->end->refused & FORWARDERS;

    if (refused == before)
        return;
    refusal_note(device->end, FORWARDERS, refused);
    device_want(device, 0);
    /* Hosts are not to be activated on routes that the switch lacks. */
    sweep->round.outdated |= refused & ~before && round_is_past_looking(sweep);
}

static struct name table_names(uint8_t refused)
{
    static const char *const names[] = {"SL-to-VL table", "VL arbitration table", "alias GUIDs",
                                        "unicast table",  "multicast table",      "SwitchInfo",
                                        "PortInfo"};
    struct name list = {""};

    for (size_t i = 0, used = 0; i < COUNT_OF(names); i++)
        if (refused >> i & 1)
            used += (size_t)snprintf(list.text + used, sizeof(list.text) - used, "%s%s",
                                     used ? ", " : "", names[i]);
    return list;
}

/* One alarm for the device, since a switch that refuses a table does so at every port. */
void refusals_judge(struct device *device)
{
    struct sweep *sweep = device->sweep;
    const struct port *first = NULL;
    uint8_t refused = 0;

    if (!device->refusals_changed)
        return;
    device->refusals_changed = false;
    FOR_EACH_PORT (port, device) {
        first = first || !port->refused ? first : port;
        refused |= port->refused;
    }
    if (!first) {
        alarm_clear(&sweep->fabric->alarms, &sets_refused_alarm, port_subject(device->end));
        return;
    }
    alarm_raise(&sweep->fabric->alarms, &sets_refused_alarm, port_subject(device->end),
                "%s does not take its %s%s", link_name(policy_of(device), first).text,
                table_names(refused).text,
                refused & (REFUSED_LFT | REFUSED_SWITCH_INFO)
                    ? "; routes go round it where another way exists"
                    : "");
    if (refused & ~FORWARDERS) {
        sweep->patrol.refusals_interval = RETRY_FIRST;
        sweep->patrol.refusals_at = MIN(sweep->patrol.refusals_at, sweep->now + RETRY_FIRST);
    }
}

void refusals_retry(struct sweep *sweep)
{
    struct patrol *patrol = &sweep->patrol;

    patrol->refusals_interval = MIN(2 * patrol->refusals_interval, RETRY_LAST);
    patrol->refusals_at = NEVER;
    for (size_t i = 0; i < sweep->all.count; i++) {
        struct device *device = sweep->all.items[i];
        uint8_t refused = 0;

        FOR_EACH_PORT (port, device) {
            refused |= port->refused & ~FORWARDERS;
            if (port->refused & REFUSED_PORT_INFO)
                port->conceded = 0;
        }
        if (!refused)
            continue;
        patrol->refusals_at = sweep->now + patrol->refusals_interval;
        if (!device_is_troubled(device))
            device_want(device, 0);
    }
}

/* Going round. */

static bool has_hosts(const struct device *device)
{
    FOR_EACH_PORT (port, device)
        if (port->peer && node_is_host(port->peer->node))
            return true;
    return false;
}

/* NULL unless the port has a working link to a switch. */
static struct device *neighbour(const struct port *port)
{
    return port->peer && is_switch(port->peer) && link_is_sound(port) ? device_of(port->peer)
                                                                      : NULL;
}

/*
 * Nothing crosses the leaf of a tree, and it needs all its uplinks. A switch with hosts that cannot
 * change its multicast table stays too: the trees that it holds are the only ones that reach them.
 */
static bool is_to_be_bypassed(const struct device *device)
{
    if (!(device->end->refused & REFUSED_ROUTES))
        return false;
    if (!has_hosts(device))
        return true;
    if (device->end->refused & REFUSED_MFT)
        return false;
    FOR_EACH_PORT (port, device)
        if (neighbour(port) && has_hosts(neighbour(port)))
            return true;
    return false;
}

static struct device *part_of(struct device *device)
{
    while (device->part != device)
        device = device->part = device->part->part;
    return device;
}

static void join_neighbours(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        struct device *other = neighbour(port);

        if (other && !other->bypassed)
            part_of(other)->part = part_of(device);
    }
}

/* It keeps one neighbour in each part, so that only what has no other way crosses it. */
static void shun_links(struct device *device)
{
    FOR_EACH_PORT (port, device) {
        struct device *other = neighbour(port), *kept = NULL;

        for (struct port *each = device->end; other && !kept && each <= port; each++) {
            struct device *earlier = neighbour(each);

            if (earlier && !earlier->bypassed && part_of(earlier) == part_of(other))
                kept = earlier;
        }
        notes_of(port)->shunned = kept != other;
    }
}

void refusals_plan_detours(struct sweep *sweep)
{
    struct device **all = sweep->all.items;
    bool any = false;

    for (size_t i = 0; i < sweep->all.count; i++) {
        all[i]->part = all[i];
        all[i]->bypassed = is_to_be_bypassed(all[i]);
        any |= all[i]->bypassed;
    }
    for (size_t i = 0; any && i < sweep->all.count; i++)
        if (is_switch(all[i]->end) && !all[i]->bypassed)
            join_neighbours(all[i]);
    for (size_t i = 0; any && i < sweep->all.count; i++)
        if (all[i]->bypassed)
            shun_links(all[i]);
}

static bool end_is_shunned(const struct port *port)
{
    return device_of(port)->bypassed && notes_of(port)->shunned;
}

bool link_is_usable(const struct port *port)
{
    return link_is_sound(port) && !end_is_shunned(port) && !end_is_shunned(port->peer);
}
