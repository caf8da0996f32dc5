#include "base/sorted.h"

/* The first item that compares to the key at `least` or above. */
static size_t bound(const struct sorted *list, const void *key, size_t size, int least)
{
    size_t low = 0, high = list->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (memcmp(list->items[middle], key, size) < least)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t sorted_seek(const struct sorted *list, const void *key, size_t size)
{
    return bound(list, key, size, 0);
}

static bool is_at(const struct sorted *list, size_t index, const void *key, size_t size)
{
    return index < list->count && memcmp(list->items[index], key, size) == 0;
}

void *sorted_find(const struct sorted *list, const void *key, size_t size)
{
    size_t index = sorted_seek(list, key, size);

    return is_at(list, index, key, size) ? list->items[index] : NULL;
}

void *sorted_after(const struct sorted *list, const void *key, size_t size)
{
    size_t index = bound(list, key, size, 1);

    return index < list->count ? list->items[index] : NULL;
}

size_t sorted_count(const struct sorted *list, const void *key, size_t size)
{
    return bound(list, key, size, 1) - bound(list, key, size, 0);
}

void sorted_insert(struct sorted *list, void *item, size_t size)
{
    size_t index = sorted_seek(list, item, size);

    assert(!is_at(list, index, item, size));
    list->items = grow(list->items, &list->capacity, list->count + 1, sizeof(*list->items));
    memmove(list->items + index + 1, list->items + index,
            (list->count++ - index) * sizeof(*list->items));
    list->items[index] = item;
}

void *sorted_remove(struct sorted *list, const void *key, size_t size)
{
    size_t index = sorted_seek(list, key, size);
    if (!is_at(list, index, key, size))
        return NULL;

    void *item = list->items[index];
    memmove(list->items + index, list->items + index + 1,
            (--list->count - index) * sizeof(*list->items));
    return item;
}

void sorted_free_all(struct sorted *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct sorted){0};
}

void *sorted_next(const struct sorted *list, size_t key_size, struct sorted_pass *pass,
                  struct slice *slice)
{
    if (pass->state == PASS_OVER)
        return NULL;

    size_t index = pass->state == PASS_NEW ? 0 : bound(list, pass->key, key_size, 1);
    if (index == list->count)
        pass->state = PASS_OVER;
    if (index == list->count || (slice && !slice_has_time(slice)))
        return NULL;
    assert(key_size <= sizeof(pass->key));
    memcpy(pass->key, list->items[index], key_size);
    pass->state = PASS_MIDWAY;
    return list->items[index];
}
