/* The master's writes, gathered into deltas. */
#pragma once

#include "base/alarm.h"
#include "base/journal.h"

/* A delta ends at the first mark past the smaller size, and anywhere past the larger. */
#define DELTA_SIZE_WANTED ((size_t)128 << 10)
#define DELTA_SIZE_MAX RECORD_VALUE_LARGE

struct replica;

/* For a write that no correct program makes. Its subject is the table. */
extern const struct alarm_kind record_refused_alarm;

struct journal replica_journal(struct replica *replica);

/* On the master: whether the record exists, and is committed as it is now. */
bool replica_has_committed(const struct replica *replica, struct bytes key);

/* Makes sure that a delta is being gathered, if only an empty one. */
void delta_open(struct replica *replica);
/* Logs that delta, if there is one, and gives it to the disk. */
void delta_seal(struct replica *replica);
