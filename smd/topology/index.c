/* Open addressing, at most half full, with linear probing. */
#include "smd/topology/index.h"

#define CAPACITY_MIN 16

static size_t home_of(const struct guid_index *index, uint64_t guid)
{
    return (size_t)random_next(&guid) & (index->capacity - 1);
}

static size_t after(const struct guid_index *index, size_t at)
{
    return (at + 1) & (index->capacity - 1);
}

void *guid_index_find(const struct guid_index *index, uint64_t guid)
{
    if (index->count == 0)
        return NULL;

    size_t at = home_of(index, guid);
    while (index->slots[at].item && index->slots[at].guid != guid)
        at = after(index, at);
    return index->slots[at].item;
}

static void place(struct guid_index *index, struct guid_slot slot)
{
    size_t at = home_of(index, slot.guid);

    while (index->slots[at].item)
        at = after(index, at);
    index->slots[at] = slot;
}

static void enlarge(struct guid_index *index)
{
    struct guid_index old = *index;

    index->capacity = MAX(2 * old.capacity, CAPACITY_MIN);
    index->slots = xcalloc(index->capacity, sizeof(*index->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].item)
            place(index, old.slots[i]);
    free(old.slots);
}

void guid_index_add(struct guid_index *index, uint64_t guid, void *item)
{
    if (2 * ++index->count > index->capacity)
        enlarge(index);
    place(index, (struct guid_slot){guid, item});
}

void guid_index_remove(struct guid_index *index, uint64_t guid, const void *item)
{
    size_t at = home_of(index, guid);

    for (; index->slots[at].item != item; at = after(index, at))
        assert(index->slots[at].item);
    index->slots[at].item = NULL;
    index->count--;

    /* A search would now stop short of those that follow. */
    for (at = after(index, at); index->slots[at].item; at = after(index, at)) {
        struct guid_slot slot = index->slots[at];

        index->slots[at].item = NULL;
        place(index, slot);
    }
}
