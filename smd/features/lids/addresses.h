/* Gives each end port its LIDs: those it is using, else those it had, else the lowest free ones. */
#pragma once

#include "smd/program/state.h"

uint8_t addresses_policy_lmc(const struct device *device);

/* A record of the LIDs has changed. */
void addresses_note_change(struct sweep *sweep);

extern const struct discovery_hooks lids_discovery;
extern const struct program_hooks lids_program;
