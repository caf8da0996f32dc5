/* A set of GUIDs, from a key or a file. */
#pragma once

#include "base/base.h"

/* Sorted, with no repeats. */
struct guid_list {
    uint64_t *guids;
    size_t count;
};

bool guid_list_has(const struct guid_list *list, uint64_t guid);

/* Sorts the list, and drops repeats. */
void guid_list_settle(struct guid_list *list);
