#include "base/guid_table.h"
#include "tests/support/expect.h"

#define ITEMS 600

/* Items 2N and 2N+1 share a GUID. */
static void finds_exactly_what_it_holds(void **state UNUSED)
{
    struct guid_table table = {0};
    bool held[ITEMS] = {0};
    uint64_t random = 1;

    for (unsigned step = 0; step < 5000; step++) {
        size_t item = random_next(&random) % ITEMS;

        if (held[item])
            guid_table_remove(&table, item / 2, &held[item]);
        else
            guid_table_add(&table, item / 2, &held[item]);
        held[item] = !held[item];
        for (size_t i = 0; i < ITEMS; i += 2) {
            const bool *found = guid_table_find(&table, i / 2);

            assert_true(held[i] || held[i + 1]
                            ? (found == &held[i] || found == &held[i + 1]) && *found
                            : !found);
        }
    }
    guid_table_clear(&table);
}

static void lists_in_order_of_guid(void **state UNUSED)
{
    struct guid_table table = {0};
    uint64_t guids[ITEMS], random = 1;

    for (size_t i = 0; i < ITEMS; i++) {
        guids[i] = random_next(&random);
        guid_table_add(&table, guids[i], &guids[i]);
    }

    void **sorted = guid_table_sorted(&table);
    for (size_t i = 1; i < ITEMS; i++)
        assert_true(*(uint64_t *)sorted[i - 1] < *(uint64_t *)sorted[i]);
    free(sorted);
    guid_table_clear(&table);
    assert_null(guid_table_find(&table, guids[0]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_exactly_what_it_holds),
                                       cmocka_unit_test(lists_in_order_of_guid)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
