/* The records as canonical bytes, and their digest. */
#pragma once

#include <uthash.h>

#include "base/journal.h"

/* Immutable and counted, so that a snapshot can hold it while the set moves on. */
struct record {
    struct bytes key;
    struct bytes value;
    uint64_t sequence; /* of the delta that wrote it */
    uint64_t hash;
    unsigned references;
    uint64_t serial; /* rises along the list */
    struct record *prev, *next;
    UT_hash_handle in_shard;
    uint8_t storage[]; /* the key, and the value unless it is large */
};

/* A hash table moves all its entries when it grows, which for a large one takes too long. */
#define RECORD_SHARDS 64

/* Starts as zeros. Walk it with `record->next`. */
struct record_set {
    struct record *first; /* the oldest */
    struct record *shards[RECORD_SHARDS];
    size_t count;
    uint32_t in_table[UINT8_MAX + 1]; /* how many keys start with each byte */
    uint64_t serial;
    struct record_reader *readers;
    uint64_t digest; /* a sum, so that it does not depend on order */
};

struct record *record_hold(struct record *record);
void record_release(struct record *record);

struct record *record_set_find(const struct record_set *set, struct bytes key);

/* Copies the record in. A value without data erases it. */
void record_set_put(struct record_set *set, struct bytes key, struct bytes value,
                    uint64_t sequence);
/*
 * The same, for a value that was allocated by itself at `*owner`, if that is not NULL. A large one
 * is moved instead of copied, and `*owner` becomes NULL.
 */
void record_set_move(struct record_set *set, struct bytes key, struct bytes value,
                     uint64_t sequence, uint8_t **owner);
void record_set_clear(struct record_set *set);

/* Whether the set already is as record_set_put would leave it, the sequence aside. */
bool record_set_has(const struct record_set *set, struct bytes key, struct bytes value);

/*
 * Gives the records that the set holds now, one by one, however it changes meanwhile. The set must
 * neither move nor be cleared until its readers are freed.
 */
struct record_reader *record_reader_new(struct record_set *set);
void record_reader_free(struct record_reader *reader);
bool record_reader_is_done(const struct record_reader *reader);
/* Unless it is done. The caller releases the record. */
struct record *record_reader_take(struct record_reader *reader);
