#include "smd/topology/trouble.h"

/* Passes in a row that may fail before a device is left to the retry timer. */
#define FAILURES_MAX 3

static const struct alarm_kind port_silent_alarm = {
    .name = "port-silent", .of_tenure = true, .of_port = true};
static const struct alarm_kind port_failing_alarm = {
    .name = "port-failing", .of_tenure = true, .of_port = true, .shortfall = true};

bool device_is_troubled(const struct device *device)
{
    return device_is_silent(device) || device->failures > FAILURES_MAX;
}

void device_fail(struct device *device, const char *what)
{
    device->due = true;
    device->failure = what;
    device_enrol(device);
}

struct place place_of(const struct port *port)
{
    const struct device *device = device_of(port);
    const struct port *exit = device->uplink;

    return link_name(policy_of(device), exit && exit->peer ? exit->peer : port);
}

static void report(struct device *device)
{
    struct fabric *fabric = device->view->fabric;
    struct place place = place_of(device->end);

    if (device_is_silent(device))
        alarm_raise(&fabric->alarms, &port_silent_alarm, port_subject(device->end),
                    "%s does not answer; %s", place.text,
                    device_is_known(device) ? "it keeps its LID and routes"
                                            : "it has no routes until it does");
    else
        alarm_raise(&fabric->alarms, &port_failing_alarm, port_subject(device->end),
                    "%s keeps losing or refusing its %s", place.text, device->failure);
}

bool device_judge(struct device *device)
{
    struct view *view = device->view;

    if (device->failure)
        device->failures = MIN(device->failures + 1, FAILURES_MAX + 1);
    else if (!device->due)
        device->failures = 0;

    bool troubled = device_is_troubled(device), changed = troubled != device->reported;
    if (troubled && !device->reported) {
        report(device);
        view_retry_soon(view);
    } else if (!troubled && device->reported) {
        alarm_clear(&view->fabric->alarms, &port_silent_alarm, port_subject(device->end));
        alarm_clear(&view->fabric->alarms, &port_failing_alarm, port_subject(device->end));
    }
    device->reported = troubled;
    if (device->due && !troubled && device->end->guid)
        device_want(device, 0);
    device->enrolment = NOT_ENROLLED;
    device->failure = NULL;
    device->looks = device->misses = 0;
    return changed;
}
