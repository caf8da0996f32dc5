/*
 * Long work on the owner's thread is done a slice at a time, and a slice ends by the clock:
 *
 *     struct slice slice = {0};
 *     while (work_is_left() && slice_has_time(&slice))
 *         do_one_piece();
 *
 * This clock decides only where work pauses. Deadlines go by the time that the logic is told.
 */
#pragma once

#include "base/base.h"

/* A turn of the owner holds a dozen slices at most, and must stay under 50 ms. */
#define SLICE_LENGTH (2 * MSEC)

struct slice {
    usec_t length; /* 0: SLICE_LENGTH */
    int64_t ends_ns;
    bool begun, over;
};

/* The first call begins the slice and returns true, so every slice gets something done. */
bool slice_has_time(struct slice *slice);

/*
 * Call once, at the start. By default glibc sets small freed blocks aside, and a later call joins
 * them all, however many slices it took to free them.
 */
void slice_tune_heap(void);

/* Nanoseconds. Alone in its file, so that tests, whose runs must repeat, can link their own. */
int64_t slice_clock(void);
