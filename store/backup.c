#include "store/backup.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/journal.h"
#include "base/log.h"
#include "store/draft.h"
#include "store/store.h"

static const char magic[] = "smd backup\n";
#define MAGIC_SIZE (sizeof(magic) - 1)
#define NUMBER_SIZE sizeof(uint64_t)

static uint8_t *put_number(uint8_t *at, uint64_t number)
{
    return mempcpy(at, &(uint64_t){htobe64(number)}, NUMBER_SIZE);
}

/* The whole file, for bytes_free. Its last number is the checksum. */
static struct bytes encode(const struct batch *batch)
{
    size_t size = MAGIC_SIZE + 3 * NUMBER_SIZE;

    for (size_t i = 0; i < batch->count; i++)
        size += 2 * NUMBER_SIZE + batch->changes[i].key.size + batch->changes[i].value.size;

    uint8_t *data = xcalloc(size, 1);
    uint8_t *at = put_number(mempcpy(data, magic, MAGIC_SIZE), batch->format);
    for (size_t i = 0; i < batch->count; i++) {
        const struct batch_change *each = &batch->changes[i];

        at = put_number(at, each->key.size);
        at = put_number(at, each->value.size);
        at = mempcpy(at, each->key.data, each->key.size);
        at = mempcpy(at, each->value.data, each->value.size);
    }
    at = put_number(at, 0);
    put_number(at, XXH64(data, size - NUMBER_SIZE, 0));
    return (struct bytes){data, size};
}

/* So that a slip of the hand cannot replace the store itself, or a device. */
static bool may_replace(const char *path)
{
    char start[MAGIC_SIZE];
    struct stat status;

    if (lstat(path, &status) < 0)
        return true;

    FILE *file = S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    bool spare = file && memcmp(start, magic, fread(start, 1, MAGIC_SIZE, file)) == 0;
    if (file)
        fclose(file);
    return spare;
}

bool store_backup(const char *directory, uint32_t newest, const char *path, size_t *records,
                  struct error *error)
{
    if (!may_replace(path))
        return fail_with(error, "%s exists, and is not an earlier backup", path);

    struct batch *batch = store_peek(directory, newest, error);
    if (!batch)
        return false;

    struct draft draft = {0};
    struct bytes content = encode(batch);
    bool done = draft_write(&draft, path, content, NULL, error) && draft_install(&draft, error);

    *records = batch->count;
    draft_close(&draft);
    bytes_free(content);
    batch_free(batch);
    return done;
}

static bool get_number(FILE *file, uint64_t *number)
{
    if (fread(number, NUMBER_SIZE, 1, file) != 1)
        return false;
    *number = be64toh(*number);
    return true;
}

static bool get_record(FILE *file, uint64_t key_size, struct batch *batch)
{
    uint64_t value_size;

    /* The replica stores a little of its own beside each value. */
    if (key_size > RECORD_KEY_MAX || !get_number(file, &value_size) ||
        value_size > 2 * RECORD_VALUE_MAX)
        return false;

    uint8_t *data = xreallocarray(NULL, key_size + value_size, 1);
    bool whole = fread(data, key_size + value_size, 1, file) == 1;
    if (whole)
        batch_add(batch, (struct bytes){data, key_size},
                  (struct bytes){data + key_size, value_size}, (struct bytes){0});
    free(data);
    return whole;
}

/* Records have only one encoding, so to encode them again gives the checksum to expect. */
static bool get_records(FILE *file, struct batch *batch)
{
    uint8_t checksum[NUMBER_SIZE];
    uint64_t key_size;

    do {
        if (!get_number(file, &key_size))
            return false;
    } while (key_size && get_record(file, key_size, batch));
    if (key_size || fread(checksum, NUMBER_SIZE, 1, file) != 1 || getc(file) != EOF)
        return false;

    struct bytes again = encode(batch);
    bool sound = memcmp(checksum, again.data + again.size - NUMBER_SIZE, NUMBER_SIZE) == 0;
    bytes_free(again);
    return sound;
}

static bool read_backup(FILE *file, const char *path, uint32_t newest, struct batch *batch,
                        struct error *error)
{
    char start[MAGIC_SIZE];
    uint64_t format;

    if (!file)
        return fail_with(error, "cannot read %s: %s", path, strerror(errno));
    if (fread(start, MAGIC_SIZE, 1, file) != 1 || memcmp(start, magic, MAGIC_SIZE) != 0 ||
        !get_number(file, &format))
        return fail_with(error, "%s is not a backup from smctl", path);
    if (format > newest)
        return fail_with(error,
                         "%s has format %" PRIu64 ", from a newer smd; this release reads up to %u",
                         path, format, newest);
    batch->format = (uint32_t)format;
    return get_records(file, batch) || fail_with(error, "%s is damaged or cut short", path);
}

bool store_restore(const char *directory, uint32_t newest, const char *path, bool replace,
                   size_t *records, struct error *error)
{
    struct batch *batch = batch_new();
    struct store *store = NULL;
    struct error lost;
    FILE *file = fopen(path, "rbe");

    batch->replace = true;
    bool done =
        read_backup(file, path, newest, batch, error) &&
        (store = store_open(directory, newest, &lost, error)) &&
        (replace || store_is_empty(store) ||
         fail_with(error, "the store in %s holds records; --force replaces them", directory)) &&
        store_write(store, batch, error);
    if (store && lost.text[0])
        log_warning("%s", lost.text);
    if (file)
        fclose(file);
    *records = batch->count;
    store_close(store);
    batch_free(batch);
    return done;
}
