#include "smd/program/refusals.h"

#include <stdio.h>

#include "smd/program/attributes.h"

#define RETRY_FIRST SECOND
#define RETRY_LAST (30 * SECOND)
#define RETRIED (REFUSALS_STORED & ~REFUSED_FORWARDING)

static const struct alarm_kind sets_refused_alarm = {
    .name = "sets-refused", .of_tenure = true, .of_port = true, .shortfall = true};

void refusal_note(struct port *port, uint32_t refusals, bool refused)
{
    struct device *device = device_of(port);
    uint32_t changed = (refused ? ~port->refused : port->refused) & refusals;

    port->refused ^= changed;
    if (changed & REFUSALS_STORED)
        device->dirty = device_work(device)->refusals_changed = true;
    if (changed & REFUSED_ROUTES)
        sweep_of(device)->tenure.owed |= OWED_ROUTES;
}

static const char *name_of(const struct sweep *sweep, uint32_t refusal)
{
    for (const struct attribute *const *each = sweep->attributes; *each; each++)
        if ((*each)->refusal == refusal)
            return (*each)->name;
    return refusal == REFUSED_LFT           ? "unicast table"
           : refusal == REFUSED_MFT         ? "multicast table"
           : refusal == REFUSED_SWITCH_INFO ? "SwitchInfo"
           : refusal == REFUSED_PORT_INFO   ? "PortInfo"
                                            : "attribute of a later release";
}

static struct name names_of(const struct sweep *sweep, uint32_t refused)
{
    struct name list = {""};

    for (uint32_t refusal = 1; refusal <= refused; refusal <<= 1) {
        size_t used = strlen(list.text);

        if (refused & refusal)
            snprintf(list.text + used, sizeof(list.text) - used, "%s%s", used ? ", " : "",
                     name_of(sweep, refusal));
    }
    return list;
}

/* One alarm for the device, since a switch that refuses a table does so at every port. */
void refusals_judge(struct device *device)
{
    struct sweep *sweep = sweep_of(device);
    const struct port *first = NULL;
    uint32_t refused = 0;

    if (!device_work(device)->refusals_changed)
        return;
    device_work(device)->refusals_changed = false;
    FOR_EACH_PORT (port, device) {
        refused |= port->refused & REFUSALS_STORED;
        if (refused && !first)
            first = port;
    }
    if (!first) {
        alarm_clear(&sweep->fabric->alarms, &sets_refused_alarm, port_subject(device->end));
        return;
    }
    alarm_raise(&sweep->fabric->alarms, &sets_refused_alarm, port_subject(device->end),
                "%s does not take its %s%s", link_name(policy_of(device), first).text,
                names_of(sweep, refused).text,
                refused & (REFUSED_LFT | REFUSED_SWITCH_INFO)
                    ? "; routes go round it where another way exists"
                    : "");
    if (refused & RETRIED)
        backoff_restart(&sweep->tenure.timers.refusals, sweep->view->now, RETRY_FIRST);
}

usec_t refusals_retry(struct sweep *sweep)
{
    struct backoff *backoff = &sweep->tenure.timers.refusals;
    bool any = false;

    if (sweep->view->now < backoff->at)
        return backoff->at;
    FOR_EACH_LISTED (device, &sweep->view->all) {
        uint32_t refused = 0;

        FOR_EACH_PORT (port, device) {
            refused |= port->refused & RETRIED;
            if (port->refused & REFUSED_PORT_INFO)
                port->conceded = 0;
        }
        any |= refused != 0;
        if (refused && !device_is_troubled(device))
            device_want(device, 0);
    }
    backoff->at = NEVER;
    if (any)
        backoff_plan(backoff, sweep->view->now, RETRY_FIRST, RETRY_LAST);
    return backoff->at;
}
