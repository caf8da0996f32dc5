#include "smd/features/history/moment.h"

#include <ctype.h>

#define MINUTE ((int64_t)60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* Times here are seconds since 1970. These move `*at` on, but only if they match. */

static bool take(const char **at, const char *word)
{
    bool matches = strncasecmp(*at, word, strlen(word)) == 0;

    *at += matches ? strlen(word) : 0;
    return matches;
}

static void skip_blanks(const char **at)
{
    *at += strspn(*at, " \t\r\n");
}

static bool take_number(const char **at, int digits_max, int64_t max, int64_t *number)
{
    int digits = 0;

    for (*number = 0; digits < digits_max && isdigit((unsigned char)(*at)[digits]); digits++)
        *number = *number * 10 + (*at)[digits] - '0';
    if (!digits || *number > max)
        return false;
    *at += digits;
    return true;
}

static int64_t take_unit(const char **at)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"seconds", 1},  {"secs", 1},   {"minutes", MINUTE}, {"mins", MINUTE},
                 {"hours", HOUR}, {"hrs", HOUR}, {"days", DAY},       {"weeks", 7 * DAY}};
    size_t length = 0;

    while (isalpha((unsigned char)(*at)[length]))
        length++;
    if (length == 1 && **at == 'M') /* which journalctl takes for months */
        return 0;
    for (size_t i = 0; length && i < COUNT_OF(units); i++)
        if (strncasecmp(units[i].name, *at, length) == 0) {
            *at += length;
            return units[i].seconds;
        }
    return 0;
}

static bool read_span(const char *at, int64_t *span)
{
    int64_t count, unit;

    *span = 0;
    if (strcasecmp(at, "now") == 0)
        return true;
    for (take(&at, "-"); *span < 36500 * DAY && take_number(&at, 7, INT64_MAX, &count);) {
        skip_blanks(&at);
        if (!(unit = take_unit(&at)))
            return false;
        *span += count * unit;
        skip_blanks(&at);
        if (take(&at, "ago") || !*at) {
            skip_blanks(&at);
            return !*at;
        }
    }
    return false;
}

/* In years that start in March, so that a leap day comes last. */
static int64_t days_before(int64_t year, int64_t month)
{
    year -= month < 3;
    return 365 * year + year / 4 - year / 100 + year / 400 + (153 * ((month + 9) % 12) + 2) / 5 -
           719468;
}

static bool take_date(const char **from, int64_t *time)
{
    const char *at = *from;
    int64_t year, month, day;

    if (!take_number(&at, 4, 9999, &year) || year < 1970 || !(take(&at, "-") || take(&at, "/")) ||
        !take_number(&at, 2, 12, &month) || !month || !(take(&at, "-") || take(&at, "/")) ||
        !take_number(&at, 2,
                     days_before(year + month / 12, month % 12 + 1) - days_before(year, month),
                     &day) ||
        !day)
        return false;
    *time = (days_before(year, month) + day - 1) * DAY;
    *from = at;
    return true;
}

/* Any fraction of a second is passed over, so that an event's own time can be pasted. */
static bool take_time(const char **from, int64_t *time)
{
    const char *at = *from;
    int64_t hour, minute, second = 0, fraction;

    if (!take_number(&at, 2, 23, &hour) || !take(&at, ":") || !take_number(&at, 2, 59, &minute) ||
        (take(&at, ":") && !take_number(&at, 2, 60, &second)) ||
        (take(&at, ".") && !take_number(&at, 9, INT64_MAX, &fraction)))
        return false;
    *time += hour * HOUR + minute * MINUTE + second;
    *from = at;
    return true;
}

static bool take_zone(const char **from, int64_t *offset)
{
    const char *at = *from;
    int64_t sign = *at == '-' ? -1 : 1, hours, minutes = 0;

    *offset = 0;
    if (take(from, "Z") || take(from, "UTC"))
        return true;
    if (!(take(&at, "+") || take(&at, "-")) || !take_number(&at, 2, 14, &hours) ||
        ((take(&at, ":") || isdigit((unsigned char)*at)) && !take_number(&at, 2, 59, &minutes)))
        return false;
    *offset = sign * (hours * HOUR + minutes * MINUTE);
    *from = at;
    return true;
}

/* How far the local clock is ahead of UTC at that time. */
static int64_t offset_at(local_clock *local, int64_t time)
{
    struct phrase text = local ? local(time * 1000) : (struct phrase){""};
    const char *at = text.text;
    int64_t shown;

    return take_date(&at, &shown) && take(&at, " ") && take_time(&at, &shown) ? shown - time : 0;
}

static bool read_date(const char *at, int64_t now, local_clock *local, int64_t *time)
{
    int64_t today = (now + offset_at(local, now)) / DAY * DAY, offset;
    bool yesterday = take(&at, "yesterday");

    *time = today - yesterday * DAY;

    bool has_day = yesterday || take(&at, "today") || take_date(&at, time);
    if (has_day && take(&at, "T") && !isdigit((unsigned char)*at))
        return false;
    skip_blanks(&at);
    if (!take_time(&at, time) && !has_day)
        return false;
    skip_blanks(&at);
    /* The offset is that of the time itself, which may lie across a change of summer time. */
    if (!take_zone(&at, &offset))
        offset = offset_at(local, *time - offset_at(local, *time));
    *time -= offset;
    /* A time of day that has not come yet is yesterday's. */
    *time -= !has_day && *time > now ? DAY : 0;
    skip_blanks(&at);
    return !*at;
}

bool moment_parse(const char *text, int64_t now_ms, local_clock *local, int64_t *time_ms,
                  struct error *error)
{
    const char *at = text + strspn(text, " \t"), *digits = at + (*at == '@');
    int64_t time;

    if (read_span(at, &time))
        time = now_ms / 1000 - time;
    else if (*at == '@' ? !take_number(&digits, 12, INT64_MAX, &time) || *digits
                        : !read_date(at, now_ms / 1000, local, &time))
        return fail_with(error,
                         "\"%.64s\" is not a time: give one such as 30m, 2h, 1d, yesterday, "
                         "2026-01-31 or \"2026-01-31 14:00\"",
                         text);
    *time_ms = MAX(time, 0) * 1000;
    return *time_ms <= now_ms || fail_with(error, "\"%.64s\" is in the future", text);
}
