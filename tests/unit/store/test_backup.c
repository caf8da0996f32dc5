#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/backup.h"
#include "tests/unit/store/scratch_store.h"

static size_t back_up(struct scratch *scratch)
{
    size_t records;

    close_store(scratch);
    assert_true(store_backup(scratch->directory, scratch->newest, scratch->other, &records,
                             &scratch->error));
    assert_true(reopen(scratch));
    return records;
}

static bool restore(struct scratch *scratch, bool replace)
{
    size_t records;

    close_store(scratch);
    bool done = store_restore(scratch->directory, scratch->newest, scratch->other, replace,
                              &records, &scratch->error);
    assert_true(reopen(scratch));
    return done;
}

static void brings_back_what_was_saved(void **state)
{
    struct scratch *scratch = *state;
    struct stat status;

    assert_true(write_records(scratch, 500, 3000, 1));
    assert_int_equal(back_up(scratch), 500);
    assert_int_equal(stat(scratch->other, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);

    assert_true(write_records(scratch, 600, 10, 2));
    assert_false(restore(scratch, false));
    assert_mentions(&scratch->error, "holds records");
    assert_contents(scratch, 600, 2);
    assert_true(restore(scratch, true));
    assert_contents(scratch, 500, 1);

    assert_int_equal(unlink(scratch->file), 0);
    assert_true(restore(scratch, false));
    assert_contents(scratch, 500, 1);
}

static void has_the_same_bytes_on_every_machine(void **state)
{
    static const char expected[] = "smd backup\n"
                                   "\0\0\0\0\0\0\0\1"
                                   "\0\0\0\0\0\0\0\4\0\0\0\0\0\0\0\2\0\0\0\0zz"
                                   "\0\0\0\0\0\0\0\0";
    struct scratch *scratch = *state;
    char bytes[100];

    assert_true(write_records(scratch, 1, 2, 'z'));
    back_up(scratch);

    FILE *file = fopen(scratch->other, "rb");
    assert_int_equal(fread(bytes, 1, sizeof(bytes), file), sizeof(expected) - 1 + sizeof(uint64_t));
    assert_memory_equal(bytes, expected, sizeof(expected) - 1);
    fclose(file);
}

static void a_damaged_backup_changes_nothing(void **state)
{
    struct scratch *scratch = *state;
    size_t records;

    assert_true(write_records(scratch, 2, 5, 1));
    back_up(scratch);
    assert_true(write_records(scratch, 3, 5, 2));
    close_store(scratch);
    for (long offset = size_of(scratch->other) - 1; offset >= 0; offset--) {
        flip_byte(scratch->other, offset, 0x10);
        assert_false(store_restore(scratch->directory, scratch->newest, scratch->other, true,
                                   &records, &scratch->error));
        assert_mentions(&scratch->error, offset < 11   ? "not a backup"
                                         : offset < 19 ? "newer"
                                                       : "damaged");
        flip_byte(scratch->other, offset, 0x10);
    }
    for (long size = size_of(scratch->other) - 1; size >= 0; size--) {
        assert_int_equal(truncate(scratch->other, size), 0);
        assert_false(store_restore(scratch->directory, scratch->newest, scratch->other, true,
                                   &records, &scratch->error));
    }
    assert_true(reopen(scratch));
    assert_contents(scratch, 3, 2);
}

static void write_format(struct scratch *scratch, uint32_t format)
{
    assert_true(store_write(scratch->store, &(struct batch){.format = format}, &scratch->error));
}

static bool opens_for(struct scratch *scratch, uint32_t newest)
{
    scratch->newest = newest;
    return reopen(scratch);
}

static void store_and_backup_have_the_format_last_written(void **state)
{
    struct scratch *scratch = *state;
    size_t records;

    assert_true(opens_for(scratch, 2) && write_records(scratch, 3, 10, 1));
    assert_true(opens_for(scratch, 1) && opens_for(scratch, 2));
    write_format(scratch, 2);
    assert_true(opens_for(scratch, 2)); /* which copies the file */
    assert_true(store_backup(scratch->directory, 2, scratch->other, &records, &scratch->error));
    assert_false(opens_for(scratch, 1));
    assert_mentions(&scratch->error, "it has format 2, from a newer smd");

    assert_true(opens_for(scratch, 2));
    write_format(scratch, 1);
    assert_true(opens_for(scratch, 1));
    close_store(scratch);
    assert_false(
        store_restore(scratch->directory, 1, scratch->other, true, &records, &scratch->error));
    assert_mentions(&scratch->error, "has format 2, from a newer smd");
    assert_true(
        store_restore(scratch->directory, 2, scratch->other, true, &records, &scratch->error));
    assert_false(opens_for(scratch, 1));
    assert_true(opens_for(scratch, 2));
    assert_contents(scratch, 3, 1);
}

static void never_restores_into_a_store_in_use(void **state)
{
    struct scratch *scratch = *state;
    size_t records;

    back_up(scratch);
    assert_false(store_restore(scratch->directory, scratch->newest, scratch->other, true, &records,
                               &scratch->error));
    assert_mentions(&scratch->error, "in use");
}

static void replaces_only_an_earlier_backup(void **state)
{
    struct scratch *scratch = *state;
    size_t records;

    back_up(scratch);
    assert_true(write_records(scratch, 3, 5, 2));
    assert_int_equal(back_up(scratch), 3);
    assert_false(store_backup(scratch->directory, scratch->newest, scratch->file, &records,
                              &scratch->error));
    assert_mentions(&scratch->error, "not an earlier backup");

    long size = size_of(scratch->other);
    assert_false(
        store_backup(scratch->root, scratch->newest, scratch->other, &records, &scratch->error));
    assert_int_equal(size_of(scratch->other), size);
}

static void a_damaged_store_gives_an_error_and_no_backup(void **state)
{
    struct scratch *scratch = *state;
    size_t records;

    assert_true(write_records(scratch, 1000, 100, 1));
    close_store(scratch);
    assert_int_equal(truncate(scratch->file, size_of(scratch->file) / 2), 0);
    assert_false(store_backup(scratch->directory, scratch->newest, scratch->other, &records,
                              &scratch->error));
    assert_mentions(&scratch->error, "is damaged");
    assert_int_equal(size_of(scratch->other), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(brings_back_what_was_saved),
        SCRATCH_TEST(has_the_same_bytes_on_every_machine),
        SCRATCH_TEST(a_damaged_backup_changes_nothing),
        SCRATCH_TEST(store_and_backup_have_the_format_last_written),
        SCRATCH_TEST(never_restores_into_a_store_in_use),
        SCRATCH_TEST(replaces_only_an_earlier_backup),
        SCRATCH_TEST(a_damaged_store_gives_an_error_and_no_backup),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
