/*
 * Applies a delta or a snapshot, whole or not at all. A snapshot is installed a slice at a time.
 * Until the last moment the replica's own records and history are the old ones: they are what
 * heartbeats describe, and what a record that is not understood brings back.
 */
#pragma once

#include "replica/state.h"

/* Takes and returns the number of the delta's changes that are prepared. */
size_t install_prepare(struct replica *replica, const Wire__Delta *delta, size_t prepared);

/* Applies everything and takes the packed bytes, or changes nothing and returns false. */
bool install_delta(struct replica *replica, const Wire__Delta *delta, struct bytes *packed);

enum installation_state {
    INSTALLATION_RUNS,
    INSTALLATION_WHOLE,
    INSTALLATION_UNDONE,
};

/* Takes the records. NULL if they are not those that the last part describes. */
struct installation *installation_new(const struct replica *replica, struct record_set *records,
                                      const Wire__Part *last);
void installation_free(struct installation *installation);

/* Without a slice, the installation runs to its end. */
enum installation_state installation_advance(struct replica *replica,
                                             struct installation *installation,
                                             struct slice *slice);

/* Whether the store's next batch holds part of a snapshot, and so must not be written yet. */
bool installation_holds_disk(const struct installation *installation);
