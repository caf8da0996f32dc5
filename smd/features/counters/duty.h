/* Which member reads the counters, and when. */
#pragma once

#include "smd/control/state.h"
#include "smd/features/counters/state.h"

/*
 * The ready standby that is least likely to lead next, or else the master; but not one that has
 * failed to read. Each member works that out from its own status and the latest report. NULL unless
 * this node is in touch with a master, or if no candidate's release has counters. `sm` may be NULL.
 */
const struct node_status *duty_reader(const struct sm *sm, const struct manager_status *status);

usec_t duty_step(struct control *control, usec_t now);

/* A member has sent a report. */
void duty_hear(struct manager *manager, usec_t now, const char *from, struct bytes message);

/* Whether several passes have gone by without a report. */
bool duty_is_overdue(const struct sm *sm, usec_t now);
