#include "smd/features/qos/range_index.h"

#include "base/bits.h"
#include "base/compare.h"

/* The ranges are in order of their starts. The middle one of any part is the root of that part. */
struct owned_range {
    struct range range;
    uint64_t reach; /* the last value of any range in its part */
    unsigned owner;
};

void range_index_add(struct range_index *index, struct range range, size_t owner)
{
    index->ranges = grow(index->ranges, &index->capacity, index->count + 1, sizeof(*index->ranges));
    index->ranges[index->count++] = (struct owned_range){.range = range, .owner = (unsigned)owner};
}

void range_index_add_set(struct range_index *index, const struct range_set *set, size_t owner)
{
    for (size_t i = 0; i < set->count; i++)
        range_index_add(index, set->ranges[i], owner);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the logarithm of the count */
static uint64_t note_reach(struct owned_range *part, size_t count)
{
    if (count == 0)
        return 0;

    struct owned_range *root = &part[count / 2];
    uint64_t left = note_reach(part, count / 2), right = note_reach(root + 1, (count - 1) / 2);
    root->reach = MAX(root->range.last, MAX(left, right));
    return root->reach;
}

void range_index_settle(struct range_index *index)
{
    if (index->count)
        qsort(index->ranges, index->count, sizeof(*index->ranges), compare_uint64);
    note_reach(index->ranges, index->count);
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

    size_t below = count_below(values, count, root->range.first);
    if (below < count && values[below] <= root->range.last)
        bit_set(owners, root->owner);
    return 1 + search(part, size / 2, values, count, owners) +
           search(root + 1, (size - 1) / 2, values + below, count - below, owners);
}

size_t range_index_find(const struct range_index *index, const uint64_t *values, size_t count,
                        uint64_t *owners)
{
    return search(index->ranges, index->count, values, count, owners);
}

void range_index_free(struct range_index *index)
{
    free(index->ranges);
}
