/*
 * The order in which new ports get their LIDs: leaf by leaf, as seen from the top of the tree. It
 * is the same whichever node is master, and routing counts hosts that way too. A leaf's LIDs then
 * share blocks of the forwarding tables, so that a failure rewrites few.
 */
#pragma once

#include "smd/program/state.h"

/* Sorts the enrolled devices, if several need a LID. */
void lids_order_devices(struct sweep *sweep);

extern const struct discovery_hooks lids_discovery;
