#include "smd/control/metrics.h"
#include "tests/support/expect.h"

static void no_name_from_the_fabric_breaks_out_of_a_label(void **state UNUSED)
{
    char *text;
    size_t size;
    struct metrics page = {.out = open_memstream(&text, &size)};

    metric_sample(&page, "x", LABELS("name", "a\"} 1\n\\\xff", "port", "7"), 2.5);
    fclose(page.out);
    assert_string_equal(text, "smd_x{name=\"a\\\"} 1?\\\\?\",port=\"7\"} 2.5\n");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_name_from_the_fabric_breaks_out_of_a_label),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
