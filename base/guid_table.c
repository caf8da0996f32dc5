/* Open addressing, at most half full, with linear probing. */
#include "base/guid_table.h"

#include "base/compare.h"

#define CAPACITY_MIN 16

static size_t home_of(const struct guid_table *table, uint64_t guid)
{
    return (size_t)random_next(&guid) & (table->capacity - 1);
}

static size_t after(const struct guid_table *table, size_t at)
{
    return (at + 1) & (table->capacity - 1);
}

void *guid_table_find(const struct guid_table *table, uint64_t guid)
{
    if (table->count == 0)
        return NULL;

    size_t at = home_of(table, guid);
    while (table->slots[at].item && table->slots[at].guid != guid)
        at = after(table, at);
    return table->slots[at].item;
}

static void place(struct guid_table *table, struct guid_slot slot)
{
    size_t at = home_of(table, slot.guid);

    while (table->slots[at].item)
        at = after(table, at);
    table->slots[at] = slot;
}

static void enlarge(struct guid_table *table)
{
    struct guid_table old = *table;

    table->capacity = MAX(2 * old.capacity, CAPACITY_MIN);
    table->slots = xcalloc(table->capacity, sizeof(*table->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].item)
            place(table, old.slots[i]);
    free(old.slots);
}

void guid_table_add(struct guid_table *table, uint64_t guid, void *item)
{
    if (2 * ++table->count > table->capacity)
        enlarge(table);
    place(table, (struct guid_slot){guid, item});
}

void guid_table_remove(struct guid_table *table, uint64_t guid, const void *item)
{
    size_t at = home_of(table, guid);

    for (; table->slots[at].item != item; at = after(table, at))
        assert(table->slots[at].item);
    table->slots[at].item = NULL;
    table->count--;

    /* A search would now stop short of those that follow. */
    for (at = after(table, at); table->slots[at].item; at = after(table, at)) {
        struct guid_slot slot = table->slots[at];

        table->slots[at].item = NULL;
        place(table, slot);
    }
}

void **guid_table_sorted(const struct guid_table *table)
{
    struct guid_slot *slots = xcalloc(table->count, sizeof(*slots));
    void **items = xcalloc(table->count, sizeof(*items));
    size_t count = 0;

    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].item)
            slots[count++] = table->slots[i];
    qsort(slots, count, sizeof(*slots), compare_uint64);
    for (size_t i = 0; i < count; i++)
        items[i] = slots[i].item;
    free(slots);
    return items;
}

void guid_table_clear(struct guid_table *table)
{
    free(table->slots);
    *table = (struct guid_table){0};
}

void guid_table_free_all(struct guid_table *table)
{
    for (size_t i = 0; i < table->capacity; i++)
        free(table->slots[i].item);
    guid_table_clear(table);
}
