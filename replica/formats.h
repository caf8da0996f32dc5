/*
 * Record formats. Each table has the format that introduced it, and a node can apply all up to its
 * newest. Deltas, snapshots and the store are marked with the lowest format that covers what they
 * hold, and a later one comes into use only when every member can apply it.
 */
#pragma once

#include "replica/history.h"

struct replica;

/* The lowest format that covers all the records. */
uint32_t replica_held_format(const struct replica *replica);

/*
 * Whether records of that format may be written: every member can apply it, or it is in use
 * already, so that to stop would help nobody. The answer changes only between steps.
 */
bool replica_allows_format(const struct replica *replica, uint32_t format, struct error *why);

/* Lists the keys of up to `max` of a table's records. Each is valid until its record changes. */
size_t replica_keys_of_table(const struct replica *replica, uint8_t table, const uint8_t **keys,
                             size_t max);

/* Whether some member holds records that this node cannot apply, so that it must not lead. */
bool replica_is_outdated(const struct replica *replica);

uint32_t format_of_key(const struct replica *replica, struct bytes key);
/* The lowest format that covers the records written after that sequence. */
uint32_t format_written_after(const struct replica *replica, uint64_t sequence);

/* Judges what each member can apply, and what may be written. */
void formats_update(struct replica *replica);
struct member_formats formats_of_members(struct replica *replica);
/* Whether a successor would judge some member otherwise by the log. */
bool formats_are_unlogged(struct replica *replica);
