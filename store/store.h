/* A node's records on disk: keys and values in LMDB, under one checksum. One thread at a time. */
#pragma once

#include "store/batch.h"

#define STORE_FORMAT 1

/* Sees each record, in order of key. The bytes may have any alignment. False stops the visit. */
typedef bool store_visitor(void *context, struct bytes key, struct bytes value);

/*
 * Locks the directory, creating it if need be, and checks every record. A damaged store is set
 * aside for an empty one, and `lost` says so until that has records; otherwise the text is empty.
 * It forks, so call it before starting threads. Returns NULL, with an error, if the directory
 * cannot be used.
 */
struct store *store_open(const char *directory, struct error *lost, struct error *error);
void store_close(struct store *store);

/* Whether the directory holds a store, sound or not. */
bool store_exists(const char *directory);

/* False, with an error, if reading failed or the visitor stopped it. */
bool store_visit(struct store *store, store_visitor *visit, void *context, struct error *error);

/* Returns once the batch is on disk. After a failure all of it is there, or none. */
bool store_write(struct store *store, const struct batch *batch, struct error *error);

/* Like store_visit, for one moment of a store that another process may be writing. */
bool store_peek(const char *directory, store_visitor *visit, void *context, struct error *error);
