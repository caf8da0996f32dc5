#include <setjmp.h>
#include <stdarg.h>

#include "replica/history.h"

#include <cmocka.h>

#define MEMBER 7

static void advance(struct history *history, uint64_t epoch, const struct member_formats *formats)
{
    Wire__Position position = WIRE__POSITION__INIT;
    Wire__Delta delta = WIRE__DELTA__INIT;

    position.epoch = epoch;
    position.sequence = history->last.sequence + 1;
    delta.position = &position;
    delta.formats = formats ? member_formats_message(formats) : NULL;
    history_advance(history, &delta);
    wire__member_formats__free_unpacked(delta.formats, NULL);
}

/* The first release logs no formats, and as master may itself be the one that was rolled back. */
static void formats_last_until_a_tenure_that_logs_none(void **state UNUSED)
{
    struct history history = {0};

    advance(&history, 1, &(struct member_formats){{{MEMBER, 2}}, 1});
    advance(&history, 1, NULL);
    assert_int_equal(member_formats_find(&history.formats, MEMBER), 2);
    advance(&history, 2, NULL);
    assert_int_equal(member_formats_find(&history.formats, MEMBER), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_last_until_a_tenure_that_logs_none),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
