#include "tests/unit/replica/three_replicas.h"

#define KEYS 200

static void change_at_random(struct record_set *set, uint64_t *seed)
{
    uint8_t key = (uint8_t)(random_next(seed) % KEYS);
    uint64_t value = random_next(seed);

    record_set_put(set, (struct bytes){&key, 1},
                   value % 3 ? (struct bytes){(uint8_t *)&value, sizeof(value)} : (struct bytes){0},
                   0);
}

static void a_reader_gives_the_set_as_it_was_however_it_changes(void **state UNUSED)
{
    struct record_set set = {0};

    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        struct record_reader *reader = record_reader_new(&set);
        uint64_t digest = set.digest;
        size_t count = set.count;

        for (; !record_reader_is_done(reader); count--) {
            for (uint64_t i = 0; i < round % 20; i++)
                change_at_random(&set, &seed);

            struct record *record = record_reader_take(reader);
            digest -= record->hash;
            record_release(record);
        }
        change_at_random(&set, &seed);
        assert_true(record_reader_is_done(reader));
        assert_int_equal(count, 0);
        assert_int_equal(digest, 0);
        record_reader_free(reader);
    }
    assert_true(set.count > KEYS / 2);
    record_set_clear(&set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_gives_the_set_as_it_was_however_it_changes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
