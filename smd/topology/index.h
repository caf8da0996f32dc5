/*
 * Finds a node or a port by its GUID. It is on the way of every SMP and every path, and a large
 * fabric does not fit the processor's cache, so this is one flat array and not a chained table.
 */
#pragma once

#include "base/base.h"

struct guid_slot {
    uint64_t guid;
    void *item; /* NULL in a free slot */
};

/* Starts as zeros, and ends with a free of `slots`. */
struct guid_index {
    struct guid_slot *slots;
    size_t count, capacity;
};

/* While records arrive, two items may claim one GUID. Then either is found. */
void *guid_index_find(const struct guid_index *index, uint64_t guid);
void guid_index_add(struct guid_index *index, uint64_t guid, void *item);
void guid_index_remove(struct guid_index *index, uint64_t guid, const void *item);
