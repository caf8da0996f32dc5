/*
 * Reads what is marked on each queued device. A device that fails is tried again once all else is
 * read, by another route if there is one.
 */
#pragma once

#include "smd/topology/view.h"

/* A full look, for which all are marked and enrolled, reads a device once a probe has led to it. */
void look_begin(struct view *view, bool full);

/*
 * Returns whether all has been read. With a `moving_lid`, the adapter's port that holds that LID
 * and those of other cluster members are left for a later look, since any of them may be dead.
 */
bool look_step(struct view *view, uint16_t moving_lid);

/* After a look: takes what is unreachable out of the view. */
void look_prune(struct view *view);

/* Wants every device on the way to this one. */
void look_at_ancestors(const struct device *device, unsigned of_switches, unsigned of_adapter);
