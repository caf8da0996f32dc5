#include "base/slice.h"

#include <malloc.h>

void slice_tune_heap(void)
{
#ifdef M_MXFAST
    mallopt(M_MXFAST, 0);
#endif
}

bool slice_has_time(struct slice *slice)
{
    if (!slice->begun)
        slice->ends_ns = slice_clock() + (slice->length ? slice->length : SLICE_LENGTH) * 1000;
    else if (!slice->over)
        slice->over = slice_clock() >= slice->ends_ns;
    slice->begun = true;
    return !slice->over;
}
