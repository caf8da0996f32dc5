#include "smd/topology/index.h"
#include "tests/support/sweep_rig.h"

#define ITEMS 600

/* Items 2N and 2N+1 share a GUID. */
static void finds_exactly_what_it_holds(void **state UNUSED)
{
    struct guid_index index = {0};
    bool held[ITEMS] = {0};
    uint64_t random = 1;

    for (unsigned step = 0; step < 5000; step++) {
        size_t item = random_next(&random) % ITEMS;

        if (held[item])
            guid_index_remove(&index, item / 2, &held[item]);
        else
            guid_index_add(&index, item / 2, &held[item]);
        held[item] = !held[item];
        for (size_t i = 0; i < ITEMS; i += 2) {
            const bool *found = guid_index_find(&index, i / 2);

            assert_true(held[i] || held[i + 1]
                            ? (found == &held[i] || found == &held[i + 1]) && *found
                            : !found);
        }
    }
    free(index.slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(finds_exactly_what_it_holds)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
