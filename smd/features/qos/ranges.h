/* Ranges that may overlap, each with an owner: an interval tree that is laid out in an array. */
#pragma once

#include "base/base.h"

/* The ranges are in order of their starts. The middle one of any part is the root of that part. */
struct owned_range {
    uint64_t first, last;
    uint64_t reach; /* the last value of any range in its part */
    unsigned owner;
};

/* Starts as zeros. Its holder frees `ranges`. */
struct range_set {
    struct owned_range *ranges;
    size_t count, capacity;
};

/* The range includes both ends. */
void range_set_add(struct range_set *set, uint64_t first, uint64_t last, size_t owner);

/* After the last addition. */
void range_set_settle(struct range_set *set);

/*
 * Sets the bit of each owner whose ranges hold any of the values, which are in ascending order.
 * Returns how many ranges it looked at: none twice, and few but those that it found.
 */
size_t range_set_find(const struct range_set *set, const uint64_t *values, size_t count,
                      uint64_t *owners);

/* For a set whose only owner is 0. */
bool range_set_has(const struct range_set *set, uint64_t value);
