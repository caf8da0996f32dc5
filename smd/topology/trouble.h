/* Devices that fail or fall silent: their count of failures, and their alarms. */
#pragma once

#include "smd/topology/view.h"

/* `what` follows "its" in a message. The device is looked at again. */
void device_fail(struct device *device, const char *what);
/* Whether it is silent, or has failed too often to be tried again at once. */
bool device_is_troubled(const struct device *device);

/*
 * Ends the device's enrolment; the caller takes it off the list. Reports trouble or its end, and
 * arranges another try. Returns whether trouble began or ended.
 */
bool device_judge(struct device *device);

/* For messages: the link by which its switch is reached, or else the port's own. */
struct place place_of(const struct port *port);
