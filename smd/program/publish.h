/* From the view to the replica. What returns bool works in slices until it is done. */
#pragma once

#include "smd/program/state.h"

/* Of the nodes that have left the view. */
void withdraw_begin(struct sweep *sweep);
bool withdraw_step(struct sweep *sweep);
/* Publishes what differs, and says which ports came and left. */
void publish_device(struct device *device);
