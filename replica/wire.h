/*
 * The replica's records as protobuf messages. Many of them go as a shipment, in parts small enough
 * that heartbeats pass between them, and that all of those in flight can be taken in within a turn.
 */
#pragma once

#include "replica/state.h"

#define PROTOCOL_VERSION 1

struct record_change change_from_wire(Wire__Change *change, uint64_t sequence);
bool key_is_valid(struct bytes key);
bool change_is_valid(const struct record_change *change);
Wire__Change **changes_new(size_t count); /* one allocation */
void change_fill(Wire__Change *change, struct bytes key, struct bytes value);

/* The caller sets only the body. */
void send_envelope(struct replica *replica, struct member *to, Wire__Envelope *envelope);

void shipment_begin_snapshot(struct shipment *shipment, struct replica *replica);
/* Of the records that merge, and were written after that sequence. */
void shipment_begin_merge(struct shipment *shipment, struct replica *replica, uint64_t after);

/* Returns whether that part was the last. A merge's part ends with the slice, and may be empty. */
bool shipment_send(struct shipment *shipment, struct replica *replica, struct member *to,
                   uint64_t epoch, uint32_t session);
void shipment_clear(struct shipment *shipment);
