/* Between the view and the replica. What returns bool works in slices until it is done. */
#pragma once

#include "smd/program/state.h"

/* A published node has changed. */
void copy_note_change(struct sweep *sweep, uint64_t guid);
/* Makes the view a copy of the published topology. */
bool copy_step(struct sweep *sweep);
/* If a load is owed: finishes the copy, and marks what the last master left unfinished. */
bool copy_load(struct sweep *sweep);

/* Of the nodes that have left the view. */
void withdraw_begin(struct sweep *sweep);
bool withdraw_step(struct sweep *sweep);
/* Publishes what differs, and says which ports came and left. */
void publish_device(struct device *device);
