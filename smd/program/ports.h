/*
 * Writes PortInfo. A Set writes every field, so each is built on an answer of this same round,
 * or in a takeover on a record that the port's switch has vouched for.
 * Parameters come first, then Armed, then Active, then the SM's LID for hosts that were running.
 */
#pragma once

#include "smd/program/state.h"

/* The port's state and its peer's are known well enough for it to be written to. */
bool port_is_ready(const struct port *port);
/* The port gets nothing more in this round, and is reread. `what` is as for device_fail. */
void port_fail(struct port *port, const char *what);

bool port_differs(const struct port *port);
bool device_needs_pointing(const struct device *device);

/* In the order of a round. */
void ports_configure_end(struct device *device);
void ports_configure_links(struct device *device);
void ports_judge(struct device *device);
void ports_arm(struct device *device);
void ports_activate_near(struct device *device);
void ports_activate_host(struct device *device);
void ports_point(struct device *device);

/* For the hook `send_signal`. A host that may not have heard is told to reregister. */
void ports_signal_ended(struct device *device, bool heard);

/*
 * A port's debt of a reregistration is published with it, so a successor tells the ports that this
 * master did not, or did not see finish. The second function gives what is published.
 */
void reregistration_plan(struct device *device);
bool reregistration_is_unfinished(const struct device *device);
/* The port has renewed or lost all that it held, so a successor need not tell it again. */
void reregistration_is_done(struct sweep *sweep, uint64_t port_guid);
