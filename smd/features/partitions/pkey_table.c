/* Queue pairs refer to P_Keys by index, so a table changes as little as it can. */
#include "smd/features/partitions/pkey_table.h"
#include "base/bits.h"

#define PKEY_VALUES 0x10000
/* No P_Key has a base of 0. While a table is laid, this marks an entry that was just vacated. */
#define VACATED PKEY_FULL

struct layout {
    uint16_t *table;
    size_t capacity;
    size_t next_free, next_vacated; /* no such entry comes before these */
    uint64_t unplaced[PKEY_VALUES / 64];
};

static bool take_unplaced(struct layout *layout, uint16_t pkey)
{
    bool was = bit_test(layout->unplaced, pkey);

    bit_clear(layout->unplaced, pkey);
    return was;
}

static size_t find(const struct layout *layout, uint16_t value, size_t index)
{
    while (index < layout->capacity && layout->table[index] != value)
        index++;
    return index;
}

/* An entry stays if it is wanted, or else if its partition is with the other membership. */
static void keep_entries(struct layout *layout)
{
    bool *kept = xcalloc(layout->capacity, sizeof(*kept));

    for (size_t i = 0; i < layout->capacity; i++)
        kept[i] = take_unplaced(layout, layout->table[i]);
    for (size_t i = 0; i < layout->capacity; i++) {
        uint16_t other = layout->table[i] ^ PKEY_FULL;

        if ((other & PKEY_BASE) == 0)
            layout->table[i] = 0;
        else if (!kept[i])
            layout->table[i] = take_unplaced(layout, other) ? other : VACATED;
    }
    free(kept);
}

static void put_first(struct layout *layout, uint16_t pkey)
{
    size_t index = find(layout, pkey, 0);

    if (index == 0)
        return;
    if (index < layout->capacity)
        layout->table[index] = VACATED;
    bit_set(layout->unplaced, layout->table[0]);
    take_unplaced(layout, pkey);
    layout->table[0] = pkey;
}

/* A vacated index comes last: its queue pairs would find themselves in another partition. */
static bool place(struct layout *layout, uint16_t pkey)
{
    size_t index = layout->next_free = find(layout, 0, layout->next_free);

    if (index == layout->capacity)
        index = layout->next_vacated = find(layout, VACATED, layout->next_vacated);
    if (index == layout->capacity)
        return false;
    layout->table[index] = pkey;
    return true;
}

size_t pkey_table_lay(uint16_t *table, size_t capacity, const struct pkey_set *set)
{
    struct layout layout = {.table = table, .capacity = capacity};
    uint16_t default_pkey = set->pkeys[0];

    if (capacity == 0)
        return set->count;
    for (size_t i = 0; i < set->count; i++)
        bit_set(layout.unplaced, set->pkeys[i]);
    keep_entries(&layout);

    /* IPoIB's parent interface uses index 0, so only `indx0` puts another partition there. */
    if (set->index0)
        put_first(&layout, set->index0);
    else if ((table[0] & PKEY_BASE) != (default_pkey & PKEY_BASE))
        put_first(&layout, default_pkey);

    /* Without the default partition a port cannot reach the SA. */
    if (take_unplaced(&layout, default_pkey) && !place(&layout, default_pkey))
        table[capacity - 1] = default_pkey;
    for (size_t i = 1; i < set->count; i++)
        if (take_unplaced(&layout, set->pkeys[i]) && !place(&layout, set->pkeys[i]))
            break;

    for (size_t i = 0; i < capacity; i++)
        if (table[i] == VACATED)
            table[i] = 0;
    return set->count > capacity ? set->count - capacity : 0;
}
