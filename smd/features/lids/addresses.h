/* Gives each end port its LIDs: those it is using, else those it had, else the lowest free ones. */
#pragma once

#include "smd/program/state.h"

uint8_t addresses_policy_lmc(const struct device *device);

/* Whether the range is valid, leaves master_sm_lid out, and so may be any port's. */
bool lids_may_be_given(const struct policy *policy, struct lid_range range);

/*
 * For a further GUID of the device that needs a LID of its own. The first, before STAGE_ASSIGN,
 * lets one that is running keep its LID. The second, after it, returns its LID, or 0 if none is
 * left.
 */
void addresses_adopt_further(struct device *device, uint64_t guid, uint16_t lid);
uint16_t addresses_assign_further(struct device *device, uint64_t guid);

/* A record of the LIDs has changed. */
void addresses_note_change(struct sweep *sweep);

extern const struct discovery_hooks lids_discovery;
extern const struct program_hooks lids_program;
