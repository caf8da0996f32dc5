#include "smd/control/render.h"
#include "smd/features/history/moment.h"
#include "tests/support/expect.h"

#include <time.h>

#define NOW 1774785600 /* 2026-03-29 12:00 UTC */
#define SUMMER_BEGINS (NOW - 11 * 3600)
#define HOURS(count) ((count)*INT64_C(3600))

static struct phrase berlin(int64_t ms)
{
    time_t seconds = (time_t)(ms / 1000 + HOURS(ms / 1000 < SUMMER_BEGINS ? 1 : 2));
    struct phrase phrase;
    struct tm parts;

    strftime(phrase.text, sizeof(phrase.text), "%F %T", gmtime_r(&seconds, &parts));
    return phrase;
}

static int64_t age_of(const char *text, local_clock *local)
{
    struct error error;
    int64_t time_ms;

    return moment_parse(text, NOW * INT64_C(1000), local, &time_ms, &error) ? NOW - time_ms / 1000
                                                                            : -1;
}

static void times_are_read_as_operators_type_them(void **state UNUSED)
{
    static const struct {
        const char *text;
        int64_t age;
    } cases[] = {
        {"1d", HOURS(24)},
        {"2H", HOURS(2)},
        {"30m", 1800},
        {"90s", 90},
        {"1h30m", 5400},
        {" 2 weeks ago\r", HOURS(14 * 24)},
        {"9999w", NOW},
        {"now", 0},
        {"-36h", HOURS(36)},
        {"today", HOURS(13)},
        {"Yesterday", HOURS(37)},
        {"yesterday 18:00", HOURS(19)},
        {"13:00", HOURS(1)},
        {"2026-03-29", HOURS(13)},
        {"2026/3/28 13:00", HOURS(24)},
        {"2026-03-29 13:59:30.250", 30},
        {"2026-03-29T11:00Z", HOURS(1)},
        {"2026-03-29T06:30:00-05:30", 0},
        {"2024-02-29 13:00", HOURS(759 * 24)},
        {"@1774785590", 10},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (age_of(cases[i].text, berlin) != cases[i].age)
            fail_msg("%s: %" PRId64, cases[i].text, age_of(cases[i].text, berlin));
    assert_int_equal(age_of("2026-03-29", NULL), HOURS(12));
    assert_int_equal(age_of("13:00", NULL), HOURS(23));
}

static void what_is_no_time_or_ambiguous_is_refused(void **state UNUSED)
{
    static const char *const cases[] = {"",           "1",          "d",        "1M",
                                        "1.5h",       "1 month",    "1d later", "2026-02-29",
                                        "2026-13-01", "03/04/2026", "24:00",    "2026-03-29T",
                                        "2026-03-30", "@",          "@1x",      "99999999999d"};

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (age_of(cases[i], berlin) != -1)
            fail_msg("\"%s\" was accepted", cases[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_operators_type_them),
        cmocka_unit_test(what_is_no_time_or_ambiguous_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
