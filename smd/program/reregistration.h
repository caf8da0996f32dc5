/*
 * Which ports are told to reregister. The debt is published with the port, so a successor tells the
 * ports that this master did not, or did not see finish.
 */
#pragma once

#include "smd/program/state.h"

void reregistration_plan(struct device *device);
bool gets_new_prefix(const struct port *end);

/* What is published as `owes_reregistration`. */
bool reregistration_is_unfinished(const struct device *device);
/* The port has renewed or lost all that it held, so a successor need not tell it again. */
void reregistration_is_done(struct sweep *sweep, uint64_t port_guid);
