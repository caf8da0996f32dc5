#include <time.h>

#include "base/slice.h"

/* The thread's own processor clock would cost a system call, which is more than most pieces do. */
int64_t slice_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND * 1000 + now.tv_nsec;
}
