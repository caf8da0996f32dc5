/*
 * What the policy asks of a port. This starts from PortInfo as it was read and
 * changes only the fields that are ours, so reserved and read-only bits never count as different.
 */
#pragma once

#include "smd/program/state.h"

void granted_port_info(const struct port *port, uint8_t *wanted);
/* The same, without what is held back as a hazard. */
void wanted_port_info(const struct port *port, uint8_t *wanted);
/* Turns a PortInfo into a Set that changes only what differs from the port's own. */
void wanted_to_wire(const struct port *port, uint8_t *data);
/* The device's MasterSMLID: this master's LID, unless a feature chooses another. */
uint16_t wanted_sm_lid(const struct device *device);
uint8_t wanted_vls(const struct port *port);

/* Whether a Set of PortInfo asks for other speeds or widths. */
bool changes_modes(const uint8_t *data);
/* Ports that refused the policy's speeds and widths are asked again once those change. */
void wanted_follow_modes(struct sweep *sweep);

/* 0 if they are equal, else a hash of the bits that differ. */
uint32_t difference(const uint8_t *wanted, const uint8_t *actual, size_t size);
