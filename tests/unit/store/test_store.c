#include <errno.h>
#include <lmdb.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/store/scratch_store.h"

#define TEXT(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

static bool syncs_fail;
static unsigned syncs;

/* LMDB calls this in place of the C library's. */
int fdatasync(int fd) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    syncs++;
    errno = EIO;
    return syncs_fail ? -1 : (int)syscall(SYS_fdatasync, fd);
}

static void write_batch(struct scratch *scratch, struct batch *batch)
{
    assert_true(store_write(scratch->store, batch, &scratch->error));
    batch_free(batch);
    assert_true(reopen(scratch));
    assert_string_equal(scratch->lost.text, "");
}

static void keeps_writes_erasures_and_empty_values(void **state)
{
    struct scratch *scratch = *state;
    struct batch *batch = batch_new();

    batch_add(batch, TEXT("a"), TEXT("first"), TEXT(""));
    batch_add(batch, TEXT("a"), TEXT("x"), TEXT("xx"));
    batch_add(batch, TEXT("b"), TEXT("gone"), TEXT(""));
    batch_add(batch, TEXT("b"), (struct bytes){0}, (struct bytes){0});
    batch_add(batch, TEXT("c"), TEXT(""), TEXT(""));
    batch_add(batch, TEXT("never there"), (struct bytes){0}, (struct bytes){0});
    write_batch(scratch, batch);
    assert_contents(scratch, 2, 'x');
    assert_int_equal(contents_of(scratch).bytes, 3);

    batch = batch_new();
    batch->replace = true;
    batch_add(batch, TEXT("d"), TEXT("y"), TEXT(""));
    write_batch(scratch, batch);
    assert_contents(scratch, 1, 'y');
}

static void grows_as_needed_and_no_further(void **state)
{
    struct scratch *scratch = *state;

    for (uint8_t round = 0; round < 10; round++)
        assert_true(write_records(scratch, 100, 100, round));

    long settled = size_of(scratch->file);
    for (uint8_t round = 0; round < 200; round++)
        assert_true(write_records(scratch, 100, 100, round));
    assert_int_equal(size_of(scratch->file), settled);

    assert_true(write_records(scratch, 40, 1 << 20, 7));
    assert_true(write_records(scratch, 1, 1, 7));
    assert_true(reopen(scratch));
    assert_int_equal(contents_of(scratch).bytes, (39 << 20) + 60 * 100 + 1);
}

static void is_private_to_its_owner(void **state)
{
    struct scratch *scratch = *state;
    struct stat status;

    assert_int_equal(stat(scratch->directory, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_int_equal(chmod(scratch->file, 0644), 0);
    assert_true(reopen(scratch));
    assert_int_equal(stat(scratch->file, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void refuses_a_second_user(void **state)
{
    struct scratch *scratch = *state;

    assert_null(store_open(scratch->directory, scratch->newest, &scratch->lost, &scratch->error));
    assert_mentions(&scratch->error, "in use by another smd");
    assert_true(write_records(scratch, 1, 1, 1));
}

static void refuses_a_newer_format_and_leaves_it_alone(void **state)
{
    struct scratch *scratch = *state;
    MDB_val key = {6, "format"}, value = {8, "\xff\xff\xff\xfd\0\0\0\2"};
    MDB_env *env;
    MDB_txn *txn;
    MDB_dbi meta;

    close_store(scratch);
    assert_int_equal(mdb_env_create(&env), 0);
    assert_int_equal(mdb_env_set_maxdbs(env, 2), 0);
    assert_int_equal(mdb_env_open(env, scratch->file, MDB_NOSUBDIR, 0600), 0);
    assert_int_equal(mdb_txn_begin(env, NULL, 0, &txn), 0);
    assert_int_equal(mdb_dbi_open(txn, "meta", 0, &meta), 0);
    assert_int_equal(mdb_put(txn, meta, &key, &value, 0), 0);
    assert_int_equal(mdb_txn_commit(txn), 0);
    mdb_env_close(env);

    for (int attempt = 0; attempt < 2; attempt++) {
        assert_false(reopen(scratch));
        assert_mentions(&scratch->error, "format 2, from a newer smd");
    }
}

static void a_failed_sync_is_reported_and_loses_nothing(void **state)
{
    struct scratch *scratch = *state;
    unsigned before = syncs;

    assert_true(write_records(scratch, 50, 100, 1));
    assert_true(syncs > before);
    syncs_fail = true;
    bool written = write_records(scratch, 60, 100, 2);
    syncs_fail = false;
    assert_false(written);
    assert_mentions(&scratch->error, strerror(EIO));
    assert_contents(scratch, 50, 1);
    assert_true(write_records(scratch, 60, 100, 3));
    assert_true(reopen(scratch));
    assert_contents(scratch, 60, 3);
}

static void a_full_disk_is_reported_and_loses_nothing(void **state)
{
    struct scratch *scratch = *state;
    struct rlimit usual;

    assert_true(write_records(scratch, 50, 100, 1));
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size_of(scratch->file) + 20000, usual.rlim_max});
    bool written = write_records(scratch, 5000, 100, 2);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_false(written);
    assert_mentions(&scratch->error, strerror(EFBIG));
    assert_true(reopen(scratch));
    assert_contents(scratch, 50, 1);
    assert_true(write_records(scratch, 5000, 100, 3));
}

/* Writes generation after generation, and sends the number of each once it is on disk. */
static void write_until_killed(struct scratch *scratch, int acknowledgements)
{
    if (reopen(scratch))
        for (uint8_t generation = 1; generation && write_records(scratch, 300, 200, generation);
             generation++)
            if (write(acknowledgements, &generation, 1) != 1)
                break;
    pause();
}

static void holds_all_that_was_acknowledged_after_a_kill(void **state)
{
    struct scratch *scratch = *state;
    uint64_t random = 1;

    for (int round = 0; round < 60; round++) {
        uint8_t acknowledged = 0;
        int ends[2];

        assert_true(write_records(scratch, 300, 200, 0));
        close_store(scratch);
        if (round % 2) /* so that some kills hit its creation, and others its renewal */
            assert_int_equal(unlink(scratch->file), 0);
        assert_int_equal(pipe(ends), 0);

        pid_t child = fork();
        if (child == 0)
            write_until_killed(scratch, ends[1]);
        close(ends[1]);
        if (round % 3)
            assert_int_equal(read(ends[0], &acknowledged, 1), 1);
        usleep(random_next(&random) % 1000);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        while (read(ends[0], &acknowledged, 1) == 1)
            continue;
        close(ends[0]);

        assert_true(reopen(scratch));
        assert_string_equal(scratch->lost.text, "");

        struct contents contents = contents_of(scratch);
        if (acknowledged || contents.records || round % 2 == 0) {
            assert_int_equal(contents.records, 300);
            assert_in_range(contents.fill, acknowledged, acknowledged + 1);
        }
    }
}

static void assert_set_aside(struct scratch *scratch, unsigned number)
{
    char *aside = xasprintf("%s.damaged-%u", scratch->file, number);

    assert_mentions(&scratch->lost, aside);
    assert_true(size_of(aside) >= 0);
    assert_int_equal(contents_of(scratch).records, 0);
    free(aside);
}

static void a_file_cut_short_is_set_aside(void **state)
{
    const long sizes[] = {0, 100, 4096, 8192, 20000, 60000};
    struct scratch *scratch = *state;

    for (unsigned i = 0; i < COUNT_OF(sizes); i++) {
        assert_true(write_records(scratch, 1000, 100, 1));
        close_store(scratch);
        assert_int_equal(truncate(scratch->file, sizes[i]), 0);
        assert_true(reopen(scratch));
        assert_set_aside(scratch, i + 1);
    }
}

/* The version follows LMDB's magic number, in the first page. */
static void a_store_of_another_lmdb_is_left_alone(void **state)
{
    struct scratch *scratch = *state;
    const long version = sizeof(size_t) + 12;

    assert_true(write_records(scratch, 10, 10, 1));
    close_store(scratch);
    flip_byte(scratch->file, version, 2);
    assert_false(reopen(scratch));
    assert_mentions(&scratch->error, "MDB_VERSION_MISMATCH");
    flip_byte(scratch->file, version, 2);
    assert_true(reopen(scratch));
    assert_contents(scratch, 10, 1);
}

static void a_root_that_claims_more_than_all_memory_is_damage(void **state)
{
    struct scratch *scratch = *state;
    const long last_page = 136;

    if (sizeof(size_t) != 8)
        skip();
    assert_true(write_records(scratch, 10, 10, 1));
    close_store(scratch);
    for (long root = 0; root < 2; root++)
        flip_byte(scratch->file, root * sysconf(_SC_PAGESIZE) + last_page + 5, 0x40);
    assert_true(reopen(scratch));
    assert_set_aside(scratch, 1);
}

static void a_loss_is_reported_at_every_start_until_the_store_is_refilled(void **state)
{
    struct scratch *scratch = *state;

    close_store(scratch);
    assert_int_equal(truncate(scratch->file, 100), 0);
    for (int start = 0; start < 3; start++) {
        assert_true(reopen(scratch));
        assert_mentions(&scratch->lost, "set aside");
    }
    assert_true(write_records(scratch, 1, 1, 1));
    assert_true(reopen(scratch));
    assert_string_equal(scratch->lost.text, "");
}

/* One write of one page's worth leaves no stale copy of a value for the damage to fall on. */
static void a_changed_value_is_always_noticed(void **state)
{
    static uint8_t file[1 << 18];
    struct scratch *scratch = *state;
    uint8_t value[40];

    memset(value, 'v', sizeof(value));
    for (unsigned victim = 0; victim < 20; victim++) {
        assert_true(write_records(scratch, 20, sizeof(value), 'v'));
        close_store(scratch);

        FILE *in = fopen(scratch->file, "rb");
        const uint8_t *at = file, *end = file + fread(file, 1, sizeof(file), in);
        fclose(in);
        for (unsigned passed = 0; passed <= victim; passed++) {
            at = memmem(at, (size_t)(end - at), value, sizeof(value));
            assert_non_null(at);
            at += sizeof(value);
        }
        flip_byte(scratch->file, at - file - 1 - victim, 1 << victim % 8);
        assert_true(reopen(scratch));
        assert_mentions(&scratch->lost, "checksum");
        assert_set_aside(scratch, victim + 1);
    }
}

/*
 * Every page in turn, in its header and its index. Most are not in use, and then the store must be
 * as good as new. Only the first two, LMDB's roots, can bring back the commit before the last.
 */
static void damage_to_a_page_is_noticed_or_harmless(void **state)
{
    const long offsets[] = {0, 10, 12, 16, 144}, page_size = sysconf(_SC_PAGESIZE);
    struct scratch *scratch = *state;
    unsigned noticed = 0;

    for (long round = 0;; round++) {
        long page = round / (long)COUNT_OF(offsets);

        close_store(scratch);
        assert_int_equal(unlink(scratch->file), 0);
        assert_true(reopen(scratch));
        assert_true(write_records(scratch, 400, 20, 1));
        assert_true(write_records(scratch, 400, 20, 2));
        close_store(scratch);
        if (page * page_size >= size_of(scratch->file))
            break;
        flip_byte(scratch->file, page * page_size + offsets[round % COUNT_OF(offsets)], 2);
        assert_true(reopen(scratch));
        if (scratch->lost.text[0]) {
            assert_set_aside(scratch, ++noticed);
            continue;
        }
        assert_int_equal(contents_of(scratch).records, 400);
        assert_in_range(contents_of(scratch).fill, page < 2 ? 1 : 2, 2);
        assert_true(write_records(scratch, 400, 20, 3));
        assert_contents(scratch, 400, 3);
    }
    assert_true(noticed >= 2); /* offset 16 of each root is LMDB's magic number */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(keeps_writes_erasures_and_empty_values),
        SCRATCH_TEST(grows_as_needed_and_no_further),
        SCRATCH_TEST(is_private_to_its_owner),
        SCRATCH_TEST(refuses_a_second_user),
        SCRATCH_TEST(refuses_a_newer_format_and_leaves_it_alone),
        SCRATCH_TEST(a_failed_sync_is_reported_and_loses_nothing),
        SCRATCH_TEST(a_full_disk_is_reported_and_loses_nothing),
        SCRATCH_TEST(holds_all_that_was_acknowledged_after_a_kill),
        SCRATCH_TEST(a_file_cut_short_is_set_aside),
        SCRATCH_TEST(a_store_of_another_lmdb_is_left_alone),
        SCRATCH_TEST(a_root_that_claims_more_than_all_memory_is_damage),
        SCRATCH_TEST(a_loss_is_reported_at_every_start_until_the_store_is_refilled),
        SCRATCH_TEST(a_changed_value_is_always_noticed),
        SCRATCH_TEST(damage_to_a_page_is_noticed_or_harmless),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
