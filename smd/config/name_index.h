/* Finds the things that a file names, while it is parsed. */
#pragma once

#include "base/base.h"

#define NOT_NAMED SIZE_MAX

/* Starts as zeros. */
struct name_index {
    void *exact, *folded; /* trees */
};

/* Of the numbers that were added under a name. Each is NOT_NAMED if there is none. */
struct named {
    size_t exact;                       /* the first with this letter case */
    size_t first_similar, last_similar; /* with any */
};

void name_index_add(struct name_index *index, const char *name, size_t number);
struct named name_index_find(const struct name_index *index, const char *name);
void name_index_clear(struct name_index *index);
