/*
 * Keeps routes off a switch that does not take its tables, or whose transit a feature bars, where
 * another way exists.
 */
#pragma once

#include "smd/topology/view.h"

/* Before routing. */
void detours_plan(struct view *view);
/* Routes may use a link if this holds for both its ends. */
bool end_is_usable(const struct port *port);
/* Whether routes must pass the switch by, although its links are usable. */
bool serves_only_its_own(const struct device *device);

extern const struct discovery_hooks forwarding_discovery;
