#include <setjmp.h>
#include <stdarg.h>
#include <time.h>

#include "smd/io/turn_meter.h"

#include <cmocka.h>

static void keep_line(void *context, enum log_level level UNUSED, const char *line)
{
    fail_with(context, "%s", line);
}

static void work_for(usec_t length)
{
    for (clock_t end = clock() + length * CLOCKS_PER_SEC / SECOND; clock() < end;)
        continue;
}

static void a_long_turn_is_counted_and_its_cause_is_named(void **state UNUSED)
{
    struct turn_meter meter = {0};
    struct error line = {""};

    log_set_sink(keep_line, &line);
    turn_meter_start(&meter);
    ACTIVITY("waiting, which costs no processor time");
    nanosleep(&(struct timespec){.tv_nsec = 2 * TURN_MAX * 1000}, NULL);
    turn_meter_end_turn(&meter);
    assert_int_equal(meter.long_turns, 0);

    ACTIVITY("the command", .command = "ports");
    work_for(TURN_MAX + MSEC);
    turn_meter_end_turn(&meter);
    assert_int_equal(meter.long_turns, 1);
    assert_true(meter.longest > TURN_MAX);
    assert_non_null(strstr(line.text, "the command \"ports\""));
    activity_observe(NULL, NULL);
    log_set_sink(NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_turn_is_counted_and_its_cause_is_named)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
