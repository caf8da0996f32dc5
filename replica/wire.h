/* Between the replica's own types and protobuf messages. */
#pragma once

#include "replica/state.h"

#define PROTOCOL_VERSION 1

struct record_change change_from_wire(Wire__Change *change, uint64_t sequence);
bool key_is_valid(struct bytes key);
bool change_is_valid(const struct record_change *change);
Wire__Change **changes_new(size_t count); /* one allocation */
void change_fill(Wire__Change *change, struct bytes key, struct bytes value);

/* The caller sets only the body. */
void send_envelope(struct replica *replica, const struct member *to, Wire__Envelope *envelope);
