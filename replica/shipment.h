/*
 * Sends records in parts small enough that heartbeats pass between them, and that all of those in
 * flight can be taken in within a turn.
 */
#pragma once

#include "replica/state.h"

void shipment_begin_snapshot(struct shipment *shipment, struct replica *replica);
/* Of the records that merge, and were written after that sequence. */
void shipment_begin_merge(struct shipment *shipment, struct replica *replica, uint64_t after);

/* Returns whether that part was the last. A merge's part ends with the slice, and may be empty. */
bool shipment_send(struct shipment *shipment, struct replica *replica, const struct member *to,
                   uint64_t epoch, uint32_t session);
void shipment_clear(struct shipment *shipment);
