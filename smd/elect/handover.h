/* Giving up the role on purpose: drain the commits, step down for good, then name the successor. */
#pragma once

#include "base/base.h"

struct elect;

/* As manager_hand_over and manager_hand_out. */
const char *elect_hand_over(struct elect *elect, const char *node, bool dry_run,
                            struct error *error);
bool elect_hand_out(struct elect *elect, uint64_t port_guid, bool dry_run, struct error *error);

/* On a master: starts a handover if one is called for, and carries it on. */
void handover_step(struct elect *elect);

/* After yielding to another master: repeats the Handover until that one answers. */
void handover_repeat_smp(struct elect *elect);
