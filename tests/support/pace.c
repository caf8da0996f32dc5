#include "tests/support/pace.h"

static int64_t now, pace = PACE_USUAL;

/* In place of the product's. */
int64_t slice_clock(void)
{
    return pace == PACE_REAL ? clock_now() * 1000 : (now += pace);
}

void pace_set(int64_t nanoseconds)
{
    pace = nanoseconds;
}
