#include "base/slice.h"

#include <malloc.h>
#include <time.h>

/* The thread's own processor clock would cost a system call, which is more than most pieces do. */
static int64_t real_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND * 1000 + now.tv_nsec;
}

static int64_t (*read_clock)(void) = real_clock;

void slice_tune_heap(void)
{
#ifdef M_MXFAST
    mallopt(M_MXFAST, 0);
#endif
}

void slice_set_clock(int64_t (*nanoseconds)(void))
{
    read_clock = nanoseconds ? nanoseconds : real_clock;
}

bool slice_has_time(struct slice *slice)
{
    if (!slice->begun)
        slice->ends_ns = read_clock() + (slice->length ? slice->length : SLICE_LENGTH) * 1000;
    else if (!slice->over)
        slice->over = read_clock() >= slice->ends_ns;
    slice->begun = true;
    return !slice->over;
}
