/*
 * Finds an item by a GUID, or by any other 64-bit number. This is on the way of every SMP and every
 * path, and a large fabric does not fit the processor's cache, so the table is one flat array.
 */
#pragma once

#include "base/base.h"

struct guid_slot {
    uint64_t guid;
    void *item; /* NULL in a free slot */
};

/* Starts as zeros. An item is never NULL. */
struct guid_table {
    struct guid_slot *slots;
    size_t count, capacity;
};

/* While records arrive, two items may claim one GUID. Then either is found. */
void *guid_table_find(const struct guid_table *table, uint64_t guid);
void guid_table_add(struct guid_table *table, uint64_t guid, void *item);
void guid_table_remove(struct guid_table *table, uint64_t guid, const void *item);

/* The `count` items in order of GUID. The caller frees the array. */
void **guid_table_sorted(const struct guid_table *table);

/* Both leave the table empty and usable. The second also frees each item, with free(). */
void guid_table_clear(struct guid_table *table);
void guid_table_free_all(struct guid_table *table);
