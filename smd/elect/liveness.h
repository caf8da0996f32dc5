/* Which managers are there, by the polls over the fabric and the heartbeats together. */
#pragma once

#include "smd/elect/state.h"

bool sm_is_heard(struct elect *elect, const struct watched_sm *sm);
bool sm_is_master(struct elect *elect, const struct watched_sm *sm);

/* Whether each watched port has answered since it was last doubted, or has had its time to. */
bool sms_are_settled(struct elect *elect);

/* When a member's connection ends, the fabric is asked at once whether its process did. */
void hurry_polls(struct elect *elect);
