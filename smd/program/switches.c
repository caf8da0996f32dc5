#include "smd/program/switches.h"

#include "smd/program/refusals.h"
#include "smd/program/wanted.h"
#include "smd/topology/observe.h"

static const struct alarm_kind switch_capacity_alarm = {
    .name = "switch-capacity", .of_tenure = true, .of_port = true};

static void wanted_switch_info(const struct device *device, uint8_t *wanted)
{
    const struct sweep *sweep = sweep_of(device);
    const struct policy *policy = policy_of(device);
    const uint8_t *info = device->end->node->switch_info;

    memcpy(wanted, info, SWITCH_INFO_SIZE);
    ib_set(wanted, SI_LIFETIME, policy->packet_life_time);
    ib_set(wanted, SI_LINEAR_TOP, MIN(highest_lid(sweep), ib_get(info, SI_LINEAR_CAP) - 1));
    FOR_EACH_PROGRAM_HOOK (hooks, sweep, want_switch_info)
        hooks->want_switch_info(device, wanted);
}

static uint32_t shortfall(const struct device *device)
{
    uint8_t wanted[SWITCH_INFO_SIZE];

    wanted_switch_info(device, wanted);
    return difference(wanted, device->end->node->switch_info, SWITCH_INFO_SIZE);
}

/* A switch drops what lies above its tops. A MulticastFDBTop of 0 is none. */
static bool lacks_tops(const struct device *device)
{
    const uint8_t *held = device->end->node->switch_info;
    uint8_t wanted[SWITCH_INFO_SIZE];

    wanted_switch_info(device, wanted);
    return ib_get(held, SI_LINEAR_TOP) < ib_get(wanted, SI_LINEAR_TOP) ||
           (ib_get(held, SI_MULTICAST_TOP) &&
            ib_get(held, SI_MULTICAST_TOP) < ib_get(wanted, SI_MULTICAST_TOP));
}

bool switch_differs(const struct device *device)
{
    if (!is_switch(device->end) || !device_is_known(device) || device->marks & MARK_SWITCH_INFO ||
        device_is_silent(device))
        return false;

    uint32_t missing = shortfall(device);
    return device->has_change || (missing != 0 && missing != device->end->node->conceded);
}

/*
 * Some firmware advertises MulticastFDBTop, yet refuses a Set that uses it. Without the
 * LinearFDBTop of that same Set, the switch would forward nothing.
 */
static bool retry_without_multicast_top(struct device *device, const struct mad_result *result)
{
    bool retries = !(device->end->refused & REFUSED_MULTICAST_TOP) &&
                   ib_get(result->request->data, SI_MULTICAST_TOP);

    /* A second refusal shows that this was not the reason. */
    refusal_note(device->end, REFUSED_MULTICAST_TOP, retries);
    if (retries) {
        log_limited(&device->view->trouble_log, result->now, LEVEL_WARNING,
                    "\"%s\" refuses SwitchInfo with a MulticastFDBTop; trying without",
                    node_name(policy_of(device), device->end->node).text);
        switch_configure(device);
    }
    return retries;
}

static void on_configured(struct port *port, const struct mad_result *result)
{
    struct device *device = device_of(port);

    if (result->outcome == MAD_REFUSED && retry_without_multicast_top(device, result))
        return;
    if (result->outcome != MAD_ANSWERED) {
        /* One loss proves nothing. */
        if (result->outcome == MAD_REFUSED || (device->failures > 0 && !result->abandoned))
            refusal_note(device->end, REFUSED_SWITCH_INFO, lacks_tops(device));
        device_mark(device, LOOK_PORTS);
        device_fail(device, "SwitchInfo");
        return;
    }
    if (ib_get(result->data, SI_PORT_STATE_CHANGE) && !device->has_change)
        device_want(device, LOOK_PORTS);
    /* A link may have changed between the reading of its port and the clearing of the bit. */
    FOR_EACH_PORT (each, device)
        if (device->has_change && each != port)
            seen(each)->marks |= MARK_CONFIRM;
    device->has_change = false;
    observe_switch(device, result);
    if (sweep_of(device)->round.outdated)
        return;
    refusal_note(device->end, REFUSED_SWITCH_INFO, lacks_tops(device));
    port->node->conceded = lacks_tops(device) ? 0 : shortfall(device);
}

static void check_capacity(const struct device *device)
{
    struct sweep *sweep = sweep_of(device);
    const struct node *node = device->end->node;
    unsigned capacity = (unsigned)ib_get(node->switch_info, SI_LINEAR_CAP);

    if (highest_lid(sweep) >= capacity)
        alarm_raise(&sweep->fabric->alarms, &switch_capacity_alarm, port_subject(device->end),
                    "\"%s\" forwards LIDs up to %u only, but they reach %u",
                    node_label(policy_of(device), node).text, capacity - 1, highest_lid(sweep));
    else
        alarm_clear(&sweep->fabric->alarms, &switch_capacity_alarm, port_subject(device->end));
}

void switch_configure(struct device *device)
{
    uint8_t data[SMP_DATA_SIZE] = {0};

    if (is_switch(device->end) && device_is_known(device))
        check_capacity(device);
    if (device->end->refused & REFUSED_SWITCH_INFO)
        refusal_note(device->end, REFUSED_SWITCH_INFO, lacks_tops(device));
    if (!switch_differs(device))
        return;
    wanted_switch_info(device, data);
    ib_set(data, SI_PORT_STATE_CHANGE, device->has_change);
    round_set(device->end, ATTR_SWITCH_INFO, 0, data, on_configured);
}
