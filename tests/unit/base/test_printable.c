#include "base/log.h"
#include "tests/support/expect.h"

static void only_printable_ascii_passes(void **state UNUSED)
{
    for (unsigned byte = 1; byte <= UINT8_MAX; byte++) {
        char text[] = {'a', (char)byte, 'z', 0};

        assert_ptr_equal(make_printable(text), text);
        assert_int_equal(text[1], byte >= 0x20 && byte < 0x7f ? byte : '?');
        assert_true(text[0] == 'a' && text[2] == 'z');
    }
}

static void keep_line(void *context, enum log_level level UNUSED, const char *line)
{
    *(char **)context = xstrdup(line);
}

/* A terminal takes 0x9b, bare or in UTF-8, as it takes an escape and a bracket. */
static void no_terminal_control_reaches_the_log(void **state UNUSED)
{
    char *line = NULL;

    log_set_sink(keep_line, &line);
    log_error("host \"%s\"", "a\033[2J\n\233H\302\233H");
    log_set_sink(NULL, NULL);
    assert_string_equal(line, "host \"a?[2J?"
                              "?H?"
                              "?H\"");
    free(line);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_printable_ascii_passes),
        cmocka_unit_test(no_terminal_control_reaches_the_log),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
