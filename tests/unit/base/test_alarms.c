#include <setjmp.h>
#include <stdarg.h>

#include "base/alarm.h"
#include "base/log.h"

#include <cmocka.h>

#define MANY 50000

static const struct alarm_kind flood_alarm = {.name = "flood"};
static const struct alarm_kind rare_alarm = {.name = "rare"};

static void count_line(void *context, enum log_level level UNUSED, const char *line UNUSED)
{
    ++*(size_t *)context;
}

static void no_alarm_is_lost_among_many(void **state UNUSED)
{
    struct alarms alarms = {0};
    size_t lines = 0;
    uint64_t expected = 1;

    log_set_sink(count_line, &lines);
    for (uint64_t subject = 0; subject < MANY; subject++) {
        alarm_raise(&alarms, &flood_alarm, subject, "first");
        alarm_raise(&alarms, &flood_alarm, subject, "%" PRIu64, subject);
    }
    alarm_raise(&alarms, &rare_alarm, 0, "rare");
    assert_int_equal(alarms.count, MANY + 1);
    assert_int_equal(lines, MANY + 1);

    for (uint64_t subject = 0; subject < MANY; subject += 2)
        alarm_clear(&alarms, &flood_alarm, subject);
    for (const struct alarm *alarm = alarm_first(&alarms, "flood"); alarm;
         alarm = alarm_next(&alarms, alarm), expected += 2)
        assert_int_equal(strtoull(alarm->text, NULL, 10), expected);
    assert_int_equal(expected, MANY + 1);

    lines = 0;
    alarm_clear_kind(&alarms, &flood_alarm);
    assert_in_range(lines, 1, 100);
    assert_false(alarm_is_raised(&alarms, "flood"));
    assert_int_equal(alarms.count, 1);
    assert_string_equal(alarm_first(&alarms, "rare")->text, "rare");
    alarms_free(&alarms);
    log_set_sink(NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_alarm_is_lost_among_many)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
