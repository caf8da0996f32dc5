#include "smd/features/qos/ranges.h"

#include "base/bits.h"
#include "base/compare.h"

void range_set_add(struct range_set *set, uint64_t first, uint64_t last, size_t owner)
{
    set->ranges = grow(set->ranges, &set->capacity, set->count + 1, sizeof(*set->ranges));
    set->ranges[set->count++] = (struct owned_range){first, last, .owner = (unsigned)owner};
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the count */
static uint64_t note_reach(struct owned_range *part, size_t count)
{
    if (count == 0)
        return 0;

    struct owned_range *root = &part[count / 2];
    uint64_t left = note_reach(part, count / 2), right = note_reach(root + 1, (count - 1) / 2);
    root->reach = MAX(root->last, MAX(left, right));
    return root->reach;
}

void range_set_settle(struct range_set *set)
{
    if (set->count)
        qsort(set->ranges, set->count, sizeof(*set->ranges), compare_uint64);
    note_reach(set->ranges, set->count);
}

static size_t count_below(const uint64_t *values, size_t count, uint64_t bound)
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (values[middle] < bound)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the size */
static size_t search(const struct owned_range *part, size_t size, const uint64_t *values,
                     size_t count, uint64_t *owners)
{
    const struct owned_range *root = size ? &part[size / 2] : NULL;

    if (!root || count == 0 || values[0] > root->reach)
        return 0;

    size_t below = count_below(values, count, root->first);
    if (below < count && values[below] <= root->last)
        bit_set(owners, root->owner);
    return 1 + search(part, size / 2, values, count, owners) +
           search(root + 1, (size - 1) / 2, values + below, count - below, owners);
}

size_t range_set_find(const struct range_set *set, const uint64_t *values, size_t count,
                      uint64_t *owners)
{
    return search(set->ranges, set->count, values, count, owners);
}

bool range_set_has(const struct range_set *set, uint64_t value)
{
    uint64_t owners = 0;

    range_set_find(set, &value, 1, &owners);
    return owners != 0;
}
