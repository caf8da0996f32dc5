/* A node's records on disk: keys and values in LMDB, under one checksum. One thread at a time. */
#pragma once

#include "base/batch.h"

/* Sees each record, in order of key. The bytes may have any alignment. False stops the visit. */
typedef bool store_visitor(void *context, struct bytes key, struct bytes value);

/*
 * Locks the directory, creating it if need be, and checks every record. It syncs nothing, and it
 * forks, so call it before starting threads. `lost` says why the store is empty if it was damaged,
 * until it has records again, or if it is out of reach; otherwise the text is empty. Returns NULL,
 * with an error, if another smd has the directory, or this process cannot use a file that may be
 * sound, such as one whose format is later than `newest`.
 */
struct store *store_attach(const char *directory, uint32_t newest, struct error *lost,
                           struct error *error);

/* Likewise, but it also fails unless the store can be written now. */
struct store *store_open(const char *directory, uint32_t newest, struct error *lost,
                         struct error *error);
void store_close(struct store *store);

/* Whether the directory holds a store, sound or not. */
bool store_exists(const char *directory);

/* False, with an error, if reading failed or the visitor stopped it. */
bool store_visit(struct store *store, store_visitor *visit, void *context, struct error *error);
bool store_is_empty(struct store *store);

/* What is wrong with the directory's file system, to follow "is on"; or NULL. */
const char *store_unsafe_medium(const struct store *store);

/* Whether a file that was found in the store's place still lies beside it. */
bool store_has_replaced(const struct store *store);

/*
 * Returns once the batch is on disk. After a failure all of it is there, or none. If the file was
 * deleted, replaced or out of reach, every batch fails until one with `replace` makes a new file.
 */
bool store_write(struct store *store, const struct batch *batch, struct error *error);

/* The records and their format, at one moment of a store that may be in use; or NULL. */
struct batch *store_peek(const char *directory, uint32_t newest, struct error *error);
