/*
 * Every release must read the stores and backups in tests/stores/, and find in them what their
 * records.txt says. Given a state directory, this program prints such a file instead.
 */
#include <endian.h>
#include <stdio.h>
#include <unistd.h>

#include "smd/io/config_files.h"
#include "smd/manager/manager.h"
#include "store/backup.h"
#include "tests/unit/store/record_text.h"
#include "tests/unit/store/scratch_store.h"

struct reading {
    FILE *out;
    struct manager *manager;
    bool seen[UINT8_MAX + 1]; /* by table */
};

static char *fixture(unsigned format, const char *name)
{
    static char path[4096];

    snprintf(path, sizeof(path), SOURCE_DIR "/tests/stores/%u/%s", format, name);
    return path;
}

/* With a zero after its end. */
static struct bytes read_whole(const char *path)
{
    FILE *in = fopen(path, "rb");

    if (!in)
        fail_msg("%s is missing: see docs/contributors/protocol.md", path);

    size_t size = (size_t)size_of(path);
    uint8_t *data = xcalloc(size + 1, 1);
    assert_int_equal(fread(data, 1, size, in), size);
    fclose(in);
    return (struct bytes){data, size};
}

static bool load_and_describe(void *context, struct bytes key, struct bytes value)
{
    struct reading *reading = context;

    reading->seen[key.data[0]] = true;
    describe_record(reading->out, key, value);
    return manager_load(reading->manager, key, value);
}

/* Nodes compare digests, so every release must compute the same one. */
static void assert_digest_as_stored(const struct manager *manager, const char *text)
{
    struct manager_status status;
    char field[64];

    manager_status(manager, 0, &status);
    snprintf(field, sizeof(field), " digest=0x%016" PRIx64, status.self->digest);
    assert_non_null(strstr(text, field));
}

/* Loads the store as the daemon does. The caller frees the text. */
static char *load(struct store *store, struct reading *reading)
{
    struct error error;
    struct config *config = config_load(&(struct config_request){.path = "/dev/null"}, &error);
    struct manager_settings settings = {.name = "sm1",
                                        .members = &(struct manager_member){.name = "sm1"},
                                        .member_count = 1,
                                        .policy = config->policy};
    char *text;
    size_t size;

    reading->manager = manager_new(&settings, &(struct manager_io){0});
    reading->out = open_memstream(&text, &size);
    if (!store_visit(store, load_and_describe, reading, &error))
        fail_msg("%s", error.text);
    fclose(reading->out);
    assert_digest_as_stored(reading->manager, text);
    manager_free(reading->manager);
    config_free(config);
    return text;
}

static void assert_same_lines(const char *found, const char *expected, const char *path)
{
    for (unsigned line = 1; *found || *expected; line++) {
        int length = (int)strcspn(found, "\n");

        if (strncmp(found, expected, (size_t)length + 1) != 0)
            fail_msg("%s:%u: the store now reads as: %.*s", path, line, length, found);
        found += length + 1;
        expected += length + 1;
    }
}

static struct reading assert_holds_records_of(struct scratch *scratch, unsigned format)
{
    struct bytes expected = read_whole(fixture(format, "records.txt"));
    struct reading reading = {0};

    scratch->newest = records_newest_format();
    assert_true(reopen(scratch));
    assert_string_equal(scratch->lost.text, "");

    char *found = load(scratch->store, &reading);
    assert_same_lines(found, (const char *)expected.data, fixture(format, "records.txt"));
    free(found);
    bytes_free(expected);
    return reading;
}

static void restore(struct scratch *scratch, unsigned format)
{
    size_t records;

    close_store(scratch);
    assert_true(store_restore(scratch->directory, records_newest_format(),
                              fixture(format, "backup.smd"), true, &records, &scratch->error));
}

static void every_released_store_opens_whole(void **state)
{
    struct scratch *scratch = *state;

    if (sizeof(size_t) != sizeof(uint64_t) || BYTE_ORDER != LITTLE_ENDIAN)
        skip(); /* LMDB's file is in the machine's own words */
    for (unsigned format = 1; format <= records_newest_format(); format++) {
        struct bytes file = read_whole(fixture(format, "store.mdb"));

        close_store(scratch);

        FILE *out = fopen(scratch->file, "wb");
        assert_int_equal(fwrite(file.data, 1, file.size, out), file.size);
        fclose(out);
        bytes_free(file);
        assert_holds_records_of(scratch, format);
    }
}

static void every_released_backup_restores_whole(void **state)
{
    for (unsigned format = 1; format <= records_newest_format(); format++) {
        restore(*state, format);
        assert_holds_records_of(*state, format);
    }
}

/* So a new table that does not declare a new format fails here. */
static void each_fixture_has_the_tables_of_its_format(void **state)
{
    for (unsigned format = 1; format <= records_newest_format(); format++) {
        restore(*state, format);

        struct reading reading = assert_holds_records_of(*state, format);
        for (unsigned id = 0; id < TABLE_NUMBERS; id++) {
            const struct table *table = table_numbered(id);

            if (table && reading.seen[id] != (table->format <= format))
                fail_msg("the table \"%s\" and tests/stores/%u disagree: see "
                         "docs/contributors/protocol.md",
                         table->name, format);
        }
    }
}

static void a_backup_is_written_as_the_latest_fixture_was(void **state)
{
    struct scratch *scratch = *state;
    size_t records;

    restore(scratch, records_newest_format());
    assert_true(store_backup(scratch->directory, records_newest_format(), scratch->other, &records,
                             &scratch->error));

    struct bytes written = read_whole(scratch->other);
    struct bytes released = read_whole(fixture(records_newest_format(), "backup.smd"));
    assert_true(bytes_equal(written, released));
    bytes_free(written);
    bytes_free(released);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_released_store_opens_whole),
        SCRATCH_TEST(every_released_backup_restores_whole),
        SCRATCH_TEST(each_fixture_has_the_tables_of_its_format),
        SCRATCH_TEST(a_backup_is_written_as_the_latest_fixture_was),
    };
    struct error error;

    if (argc == 1)
        return cmocka_run_group_tests(tests, NULL, NULL);

    struct batch *batch = store_peek(argv[1], records_newest_format(), &error);
    if (!batch) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < batch->count; i++)
        describe_record(stdout, batch->changes[i].key, batch->changes[i].value);
    batch_free(batch);
    return EXIT_SUCCESS;
}
