#include "tests/support/pace.h"

static int64_t now, pace;

static int64_t read_clock(void)
{
    return now += pace;
}

void pace_set(int64_t nanoseconds)
{
    pace = nanoseconds;
    slice_set_clock(read_clock);
}

__attribute__((constructor)) static void start_at_usual_pace(void)
{
    pace_set(PACE_USUAL);
}
