/* The phases of a takeover, which point the fabric at this master before anything is committed. */
#pragma once

#include "smd/program/state.h"

/* Whether the round is a takeover's, and trusts the replica. */
bool takeover_inherits(const struct sweep *sweep);
void takeover_prepare(struct sweep *sweep);
void takeover_check_switch(struct device *device);
/* What look_step is to be told. */
uint16_t takeover_moving_lid(const struct sweep *sweep);

bool takeover_may_point_early(const struct sweep *sweep);
void takeover_point_host(struct device *device);
bool takeover_may_claim_switches(const struct sweep *sweep);
void takeover_claim_switch(struct device *device);
bool takeover_has_moved_lid(const struct sweep *sweep);

/* Once in a tenure. The first does it only if every port that answers points here. */
void takeover_announce_if_pointed(struct sweep *sweep);
void takeover_announce(struct sweep *sweep);
