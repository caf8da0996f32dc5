#include "tests/unit/store/scratch_store.h"

#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/folder.h"

int scratch_set_up(void **state)
{
    struct scratch *scratch = *state = xcalloc(1, sizeof(*scratch));

    scratch->newest = 1;
    /* In memory, where a sync is quick. */
    snprintf(scratch->root, sizeof(scratch->root), "/dev/shm/smd-test-XXXXXX");
    assert_non_null(mkdtemp(scratch->root));
    snprintf(scratch->directory, sizeof(scratch->directory), "%s/state", scratch->root);
    snprintf(scratch->file, sizeof(scratch->file), "%s/store.mdb", scratch->directory);
    snprintf(scratch->other, sizeof(scratch->other), "%s/other", scratch->root);
    assert_true(reopen(scratch));
    return 0;
}

int scratch_tear_down(void **state)
{
    struct scratch *scratch = *state;

    close_store(scratch);
    int outcome = remove_folder(scratch->root);
    free(scratch);
    return outcome;
}

void close_store(struct scratch *scratch)
{
    store_close(scratch->store);
    scratch->store = NULL;
}

bool reopen(struct scratch *scratch)
{
    close_store(scratch);
    scratch->store =
        store_open(scratch->directory, scratch->newest, &scratch->lost, &scratch->error);
    return scratch->store != NULL;
}

bool write_records(struct scratch *scratch, uint32_t count, size_t size, uint8_t fill)
{
    uint8_t *value = memset(xcalloc(size, 1), fill, size);
    struct batch *batch = batch_new();

    for (uint32_t i = 0; i < count; i++) {
        uint32_t key = htobe32(i);

        batch_add(batch, (struct bytes){(uint8_t *)&key, sizeof(key)}, (struct bytes){value, size},
                  (struct bytes){0});
    }
    bool written = store_write(scratch->store, batch, &scratch->error);
    batch_free(batch);
    free(value);
    return written;
}

static bool tally(void *context, struct bytes key UNUSED, struct bytes value)
{
    struct contents *contents = context;

    if (value.size && !contents->bytes)
        contents->fill = value.data[0];
    if (value.size && (value.data[0] != contents->fill ||
                       memcmp(value.data, value.data + 1, value.size - 1) != 0))
        contents->fill = -1;
    contents->records++;
    contents->bytes += value.size;
    return true;
}

struct contents contents_of(struct scratch *scratch)
{
    struct contents contents = {.fill = -1};

    assert_true(store_visit(scratch->store, tally, &contents, &scratch->error));
    return contents;
}

void assert_contents(struct scratch *scratch, size_t records, int fill)
{
    struct contents contents = contents_of(scratch);

    assert_int_equal(contents.records, records);
    assert_int_equal(contents.fill, fill);
}

void assert_mentions(const struct error *error, const char *text)
{
    if (!strstr(error->text, text))
        fail_msg("\"%s\" lacks \"%s\"", error->text, text);
}

void flip_byte(const char *path, long offset, uint8_t bits)
{
    int fd = open(path, O_RDWR);
    uint8_t byte = 0;

    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= bits;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}

long size_of(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? (long)status.st_size : -1;
}
