/* In tests, slices go by a clock that moves only when it is read, once for each piece of work. */
#pragma once

#include "base/slice.h"

/* What a piece is taken to cost, in nanoseconds, unless a test says otherwise. */
#define PACE_USUAL 250
#define PACE_REAL (-1) /* for benchmarks: what it does cost */

void pace_set(int64_t nanoseconds);
