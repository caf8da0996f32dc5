/* Writes SwitchInfo, and clears PortStateChange. */
#pragma once

#include "smd/program/state.h"

bool switch_differs(const struct device *device);
void switch_configure(struct device *device);
