/* Ranges that may overlap, each with an owner: an interval tree that is laid out in an array. */
#pragma once

#include "smd/features/qos/rules.h"

/* Starts as zeros. */
struct range_index {
    struct owned_range *ranges;
    size_t count, capacity;
};

void range_index_add(struct range_index *index, struct range range, size_t owner);
void range_index_add_set(struct range_index *index, const struct range_set *set, size_t owner);

/* After the last addition. */
void range_index_settle(struct range_index *index);

/*
 * Sets the bit of each owner whose ranges hold any of the values, which are in ascending order.
 * Returns how many ranges it looked at: none twice, and few but those that it found.
 */
size_t range_index_find(const struct range_index *index, const uint64_t *values, size_t count,
                        uint64_t *owners);

void range_index_free(struct range_index *index);
