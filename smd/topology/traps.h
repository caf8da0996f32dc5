/* Represses every trap, and marks what it tells of. However many come, the marks are the same. */
#pragma once

#include "smd/topology/view.h"

/* Returns the device that sent it; NULL if that is none that we know. */
struct device *trap_receive(struct view *view, const struct mad_in *mad);
