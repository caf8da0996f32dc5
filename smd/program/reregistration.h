/*
 * Which ports are told to reregister. The debt is published with the port, so a successor tells the
 * ports that this master did not, or did not see finish.
 */
#pragma once

#include "smd/program/state.h"

void reregistration_plan(struct device *device);
/* Drops a debt that the port cannot be asked to pay. */
void reregistration_waive(struct device *device);

/* Each completes a Set of PortInfo: that of the port's parameters, or that of the SM's LID. */
void reregistration_add_to_parameters(struct port *port, uint8_t *data);
void reregistration_add_to_sm_lid(struct device *device, uint8_t *data);
/* The latter was answered. */
void reregistration_confirm(struct device *device, const uint8_t *data);

/* What is published as `owes_reregistration`. */
bool reregistration_is_unfinished(const struct device *device);
/* The port has renewed or lost all that it held, so a successor need not tell it again. */
void reregistration_is_done(struct sweep *sweep, uint64_t port_guid);
