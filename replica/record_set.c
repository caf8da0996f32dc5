#include "replica/record_set.h"

#include <utlist.h>
#include <xxhash.h>

struct record_reader {
    struct record_set *set;
    struct record *place; /* in the list */
    uint64_t last_serial;
    struct record **saved; /* which left the set before it came to them */
    size_t saved_count, saved_capacity;
    struct record_reader *next;
};

struct record *record_hold(struct record *record)
{
    if (record)
        record->references++;
    return record;
}

void record_release(struct record *record)
{
    if (!record || --record->references > 0)
        return;
    if (record->value.size > RECORD_VALUE_LARGE)
        bytes_free(record->value);
    free(record);
}

static size_t shard_of(struct bytes key)
{
    return XXH3_64bits(key.data, key.size) % RECORD_SHARDS;
}

struct record *record_set_find(const struct record_set *set, struct bytes key)
{
    struct record *shard = set->shards[shard_of(key)], *record;

    HASH_FIND(in_shard, shard, key.data, key.size, record);
    return record;
}

static struct record *record_new(struct bytes key, struct bytes value, uint64_t sequence,
                                 uint8_t **owner)
{
    bool is_large = value.size > RECORD_VALUE_LARGE;
    struct record *record = xcalloc(1, sizeof(*record) + key.size + (is_large ? 0 : value.size));

    record->key = (struct bytes){memcpy(record->storage, key.data, key.size), key.size};
    record->value = value;
    if (!is_large)
        record->value.data = memcpy(record->storage + key.size, value.data, value.size);
    else if (owner)
        *owner = NULL;
    else
        record->value.data = xmemdup(value.data, value.size);
    record->sequence = sequence;
    record->hash = XXH3_64bits_withSeed(value.data, value.size, XXH3_64bits(key.data, key.size));
    record->references = 1;
    return record;
}

static void step_past(struct record_reader *reader, const struct record *record)
{
    reader->place =
        record->next && record->next->serial <= reader->last_serial ? record->next : NULL;
}

static void save_for(struct record_reader *reader, struct record *leaving)
{
    if (!reader->place || leaving->serial < reader->place->serial ||
        leaving->serial > reader->last_serial)
        return;
    reader->saved =
        grow(reader->saved, &reader->saved_capacity, reader->saved_count + 1, sizeof(leaving));
    reader->saved[reader->saved_count++] = record_hold(leaving);
    if (reader->place == leaving)
        step_past(reader, leaving);
}

void record_set_put(struct record_set *set, struct bytes key, struct bytes value, uint64_t sequence)
{
    record_set_move(set, key, value, sequence, NULL);
}

void record_set_move(struct record_set *set, struct bytes key, struct bytes value,
                     uint64_t sequence, uint8_t **owner)
{
    struct record *old = record_set_find(set, key), **shard = &set->shards[shard_of(key)];
    uint8_t table = key.size ? key.data[0] : 0;

    if (old) {
        for (struct record_reader *reader = set->readers; reader; reader = reader->next)
            save_for(reader, old);
        HASH_DELETE(in_shard, *shard, old);
        DL_DELETE(set->first, old);
        set->digest -= old->hash;
        set->count--;
        set->in_table[table]--;
    }
    if (value.data) {
        struct record *record = record_new(key, value, sequence, owner);

        record->serial = ++set->serial;
        HASH_ADD_KEYPTR(in_shard, *shard, record->key.data, record->key.size, record);
        DL_APPEND(set->first, record);
        set->digest += record->hash;
        set->count++;
        set->in_table[table]++;
    }
    record_release(old); /* last, because `key` may point into it */
}

void record_set_clear(struct record_set *set)
{
    assert(!set->readers);
    for (size_t i = 0; i < RECORD_SHARDS; i++)
        HASH_CLEAR(in_shard, set->shards[i]);
    for (struct record *record = set->first, *next; record; record = next) {
        next = record->next;
        record_release(record);
    }
    *set = (struct record_set){0};
}

bool record_set_has(const struct record_set *set, struct bytes key, struct bytes value)
{
    const struct record *record = record_set_find(set, key);

    return record && value.data ? bytes_equal(record->value, value) : !record && !value.data;
}

struct record_reader *record_reader_new(struct record_set *set)
{
    struct record_reader *reader = xcalloc(1, sizeof(*reader));

    *reader = (struct record_reader){.set = set, .place = set->first, .last_serial = set->serial};
    LL_PREPEND(set->readers, reader);
    return reader;
}

void record_reader_free(struct record_reader *reader)
{
    if (!reader)
        return;
    LL_DELETE(reader->set->readers, reader);
    while (reader->saved_count > 0)
        record_release(reader->saved[--reader->saved_count]);
    free(reader->saved);
    free(reader);
}

bool record_reader_is_done(const struct record_reader *reader)
{
    return reader->saved_count == 0 && !reader->place;
}

struct record *record_reader_take(struct record_reader *reader)
{
    if (reader->saved_count > 0)
        return reader->saved[--reader->saved_count];

    struct record *record = reader->place;
    step_past(reader, record);
    return record_hold(record);
}
