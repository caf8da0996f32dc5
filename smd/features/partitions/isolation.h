/*
 * A cluster with no partitions file finds that another manager has isolated ports: the P_Key tables
 * are written down as partitions, so that they stay, and the SA and returning hosts follow them.
 */
#pragma once

#include "smd/program/state.h"

/* The parts of one phase. They keep a pointer as the feature's part of a tenure. */
bool isolation_may_be_inherited(const struct sweep *sweep);
void isolation_forget(struct sweep *sweep);
void isolation_note(struct device *device);
bool isolation_inherit(struct sweep *sweep);
