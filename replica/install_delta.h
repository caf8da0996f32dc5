/* Applies a delta: all of it, or none. */
#pragma once

#include "replica/state.h"

bool change_is_prepared(struct replica *replica, const struct record_change *change);

/* Takes and returns the number of the delta's changes that are prepared. */
size_t install_prepare(struct replica *replica, const Wire__Delta *delta, size_t prepared);

/* Applies everything and takes the packed bytes, or changes nothing and returns false. */
bool install_delta(struct replica *replica, const Wire__Delta *delta, struct bytes *packed);
