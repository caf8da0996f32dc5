/*
 * The replica in the store. One batch is written at a time, and all that is applied meanwhile
 * forms the next, which is what groups commits. A stored value is the sequence that wrote it, in
 * eight big-endian bytes, and then the record's own bytes.
 */
#pragma once

#include "base/base.h"

struct record_change;
struct replica;

/* Before the first step: each record of the store. */
bool replica_load(struct replica *replica, struct bytes key, struct bytes value);
void replica_on_written(struct replica *replica, usec_t now, const char *failure);

bool replica_disk_failed(const struct replica *replica);
void replica_prove_disk(struct replica *replica); /* writes now, even if nothing is due */
bool replica_disk_is_idle(const struct replica *replica, usec_t now);

/* These add to the next batch: a change, or the position alone. */
void disk_note(struct replica *replica, const struct record_change *change);
void disk_touch(struct replica *replica);

bool disk_flush(struct replica *replica, usec_t now); /* returns whether it needs another turn */
void disk_free(struct replica *replica);
