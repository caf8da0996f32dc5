/*
 * Cuts records into parts small enough that heartbeats pass between them, and that all of those in
 * flight can be taken in within a turn.
 */
#pragma once

#include "replica/state.h"

void shipment_gather(struct shipment *shipment, struct replica *replica, bool for_merge,
                     uint64_t after);
/* The caller frees the part's changes. With a slice, a part may end early, and even be empty. */
void shipment_fill(struct shipment *shipment, Wire__Part *part, struct slice *slice);
void shipment_clear(struct shipment *shipment);
