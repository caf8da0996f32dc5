/*
 * Items in order of key, so that every replica lists them alike. An item starts with its key, which
 * compares as bytes. The list does not own its items.
 */
#pragma once

#include "base/slice.h"

/* Starts as zeros. */
struct sorted {
    void **items;
    size_t count, capacity;
};

/* The index of the first item whose leading `size` bytes are not below `key`. */
size_t sorted_seek(const struct sorted *list, const void *key, size_t size);

/* The first item that starts with `key`, or NULL. */
void *sorted_find(const struct sorted *list, const void *key, size_t size);

/* The first item whose leading `size` bytes are above `key`, or NULL. */
void *sorted_after(const struct sorted *list, const void *key, size_t size);

/* How many items start with `key`. */
size_t sorted_count(const struct sorted *list, const void *key, size_t size);

/* No item may have the same key. */
void sorted_insert(struct sorted *list, void *item, size_t size);

/* Returns the item that had the key, or NULL. */
void *sorted_remove(struct sorted *list, const void *key, size_t size);

/* Frees the list, and each item with free(). */
void sorted_free_all(struct sorted *list);

/* A pass over a list, which may change between its steps. */
struct sorted_pass {
    enum {
        PASS_OVER,
        PASS_NEW,
        PASS_MIDWAY
    } state;
    uint8_t key[48]; /* of the item last given, which stays good if that item goes */
};

/* The next item; or NULL if the pass is over, or the slice. With no slice it never pauses. */
void *sorted_next(const struct sorted *list, size_t key_size, struct sorted_pass *pass,
                  struct slice *slice);
