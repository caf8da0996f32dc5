/* From the view to the replica: publishes what differs, and says which ports came and left. */
#pragma once

#include "smd/program/state.h"

/* Of the nodes that have left the view. The second works in slices until it returns true. */
void withdraw_begin(struct sweep *sweep);
bool withdraw_step(struct sweep *sweep);

void publish_device(struct device *device);
