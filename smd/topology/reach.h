/* Directed routes from the local port: a tree over the switches, in which each knows its uplink. */
#pragma once

#include "smd/topology/view.h"

bool is_reachable(struct device *device);
/* Both return false if there is no route. */
bool reach_path(struct device *device, struct dr_path *path);
bool reach_beyond(const struct port *exit, struct dr_path *path);
/* The device next to it on the way to us, or NULL. */
struct device *reach_parent(const struct device *device);

void reach_forget(struct view *view);
void reach_recompute(struct view *view);

/* Whether nothing answers beyond our own port. */
bool reach_is_isolated(const struct view *view);
