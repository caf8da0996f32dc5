#include "store/backup.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/journal.h"
#include "base/log.h"
#include "store/store.h"

static const char magic[] = "smd backup\n";
#define MAGIC_SIZE (sizeof(magic) - 1)

/* A file, and the hash of all that has passed. */
struct stream {
    FILE *file;
    XXH64_state_t *hash;
};

static struct stream stream_over(FILE *file)
{
    struct stream stream = {file, XXH64_createState()};

    XXH64_reset(stream.hash, 0);
    return stream;
}

static bool stream_close(struct stream *stream)
{
    XXH64_freeState(stream->hash);
    return fclose(stream->file) == 0;
}

static void put(struct stream *out, const void *data, size_t size)
{
    XXH64_update(out->hash, data, size);
    fwrite(data, 1, size, out->file);
}

static void put_number(struct stream *out, uint64_t number)
{
    put(out, &(uint64_t){htobe64(number)}, sizeof(number));
}

static bool write_backup(FILE *file, const struct batch *batch)
{
    struct stream out = stream_over(file);

    put(&out, magic, MAGIC_SIZE);
    put_number(&out, batch->format);
    for (size_t i = 0; i < batch->count; i++) {
        const struct batch_change *each = &batch->changes[i];

        put_number(&out, each->key.size);
        put_number(&out, each->value.size);
        put(&out, each->key.data, each->key.size);
        put(&out, each->value.data, each->value.size);
    }
    put_number(&out, 0);
    put_number(&out, XXH64_digest(out.hash));

    bool written = fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0;
    return stream_close(&out) && written;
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

    char *draft = xasprintf("%s.XXXXXX", path);
    int fd = mkstemp(draft);
    FILE *file = fd >= 0 ? fdopen(fd, "wb") : NULL;
    bool done = (file && write_backup(file, batch) && rename(draft, path) == 0) ||
                fail_with(error, "cannot write %s: %s", path, strerror(errno));

    if (!done && fd >= 0)
        unlink(draft);
    *records = batch->count;
    batch_free(batch);
    free(draft);
    return done;
}

static bool get(struct stream *in, void *data, size_t size)
{
    if (fread(data, 1, size, in->file) != size)
        return false;
    XXH64_update(in->hash, data, size);
    return true;
}

static bool get_number(struct stream *in, uint64_t *number)
{
    if (!get(in, number, sizeof(*number)))
        return false;
    *number = be64toh(*number);
    return true;
}

static bool get_record(struct stream *in, uint64_t key_size, struct batch *batch)
{
    uint64_t value_size;

    /* The replica stores a little of its own beside each value. */
    if (key_size > RECORD_KEY_MAX || !get_number(in, &value_size) ||
        value_size > 2 * RECORD_VALUE_MAX)
        return false;

    uint8_t *data = xreallocarray(NULL, key_size + value_size, 1);
    bool whole = get(in, data, key_size + value_size);
    if (whole)
        batch_add(batch, (struct bytes){data, key_size},
                  (struct bytes){data + key_size, value_size}, (struct bytes){0});
    free(data);
    return whole;
}

static bool get_records(struct stream *in, struct batch *batch)
{
    uint64_t key_size, checksum;

    do {
        if (!get_number(in, &key_size))
            return false;
    } while (key_size && get_record(in, key_size, batch));

    uint64_t expected = XXH64_digest(in->hash);
    return !key_size && get_number(in, &checksum) && checksum == expected && getc(in->file) == EOF;
}

static bool read_backup(const char *path, uint32_t newest, struct batch *batch, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    char start[MAGIC_SIZE];
    uint64_t format = 0;
    bool good = false;

    if (!file)
        return fail_with(error, "cannot read %s: %s", path, strerror(errno));

    struct stream in = stream_over(file);
    if (!get(&in, start, MAGIC_SIZE) || memcmp(start, magic, MAGIC_SIZE) != 0 ||
        !get_number(&in, &format))
        fail_with(error, "%s is not a backup from smctl", path);
    else if (format > newest)
        fail_with(error, "%s has format %" PRIu64 ", from a newer smd; this release reads up to %u",
                  path, format, newest);
    else if (!get_records(&in, batch))
        fail_with(error, "%s is damaged or cut short", path);
    else
        good = true;
    batch->format = (uint32_t)format;
    stream_close(&in);
    return good;
}

static bool refuse_any(void *context, struct bytes key UNUSED, struct bytes value UNUSED)
{
    *(bool *)context = true;
    return false;
}

static bool install(struct store *store, const char *directory, const struct batch *batch,
                    bool replace, struct error *error)
{
    bool occupied = false;

    if (replace || store_visit(store, refuse_any, &occupied, error))
        return store_write(store, batch, error);
    return occupied &&
           fail_with(error, "the store in %s holds records; --force replaces them", directory);
}

bool store_restore(const char *directory, uint32_t newest, const char *path, bool replace,
                   size_t *records, struct error *error)
{
    struct batch *batch = batch_new();
    struct store *store = NULL;
    struct error lost;

    batch->replace = true;
    bool done = read_backup(path, newest, batch, error) &&
                (store = store_open(directory, newest, &lost, error)) &&
                install(store, directory, batch, replace, error);
    if (store && lost.text[0])
        log_warning("%s", lost.text);
    *records = batch->count;
    store_close(store);
    batch_free(batch);
    return done;
}
