#include "smd/control/filter.h"

#include <ctype.h>
#include <errno.h>

#include "smd/config/reader.h"

#define FILTER_SIZE 1024

bool parse_number(const char *text, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno;
}

static bool starts_with(const char *name, const char *wanted, char separator)
{
    size_t length = strlen(wanted);

    return strncasecmp(name, wanted, length) == 0 && (!name[length] || name[length] == separator);
}

bool is_named(const char *name, const char *wanted)
{
    const char *semicolon = strchr(name, ';');

    return starts_with(name, wanted, ' ') || starts_with(name, wanted, '.') ||
           (semicolon && starts_with(semicolon + 1, wanted, ':'));
}

static bool is_number(const json_t *value, const char *wanted)
{
    char *end;

    return json_is_number(value) && strtod(wanted, &end) == json_number_value(value) &&
           end != wanted && !*end;
}

static bool contains(const json_t *value, const char *wanted)
{
    const char *text = json_string_value(value);

    return text ? strcasestr(text, wanted) != NULL : is_number(value, wanted);
}

/* The stock tools write "4xEDR" for "4x EDR". */
static bool equals_run_together(const char *text, const char *wanted)
{
    size_t length = strcspn(text, " ");

    return text[length] && strncasecmp(text, wanted, length) == 0 &&
           strcasecmp(text + length + 1, wanted + length) == 0;
}

/* A value may be typed as the table shows it, or as JSON does, and a GUID without its zeros. */
static bool equals(const char *key, const json_t *value, const char *wanted)
{
    const char *text = json_string_value(value);
    uint64_t held, number, ignored = strcmp(key, "pkey") == 0 ? PKEY_FULL : 0;

    if (text && strncmp(text, "0x", 2) == 0 && parse_number(text, &held))
        return parse_number(wanted, &number) && (number | ignored) == (held | ignored);
    if (text)
        return is_named(text, wanted) || equals_run_together(text, wanted);
    if (json_is_true(value))
        return strcasecmp(wanted, "true") == 0 || strcasecmp(wanted, "yes") == 0;
    if (json_is_false(value))
        return strcasecmp(wanted, "false") == 0 || strcasecmp(wanted, "no") == 0;
    if (json_is_null(value))
        return strcasecmp(wanted, "null") == 0 || strcmp(wanted, "-") == 0;
    return is_number(value, wanted);
}

static void refuse_field(struct call *call, json_t *row, const char *field)
{
    char known[256] = "";

    for (void *each = json_object_iter(row); each; each = json_object_iter_next(row, each))
        snprintf(known + strlen(known), sizeof(known) - strlen(known), "%s%s", known[0] ? ", " : "",
                 json_object_iter_key(each));
    call_fail(call, "there is no field \"%.64s\"; the fields are %s", field, known);
}

static bool field_matches(struct call *call, json_t *row, char *term, char *sign)
{
    bool negated = sign > term && sign[-1] == '!';
    const char *key;
    json_t *value;

    sign[-(int)negated] = '\0';
    term = text_trim(term);
    json_object_foreach (row, key, value)
        if (strcasecmp(key, term) == 0)
            return equals(key, value, text_trim(sign + 1)) != negated;
    refuse_field(call, row, term);
    return false;
}

static bool term_matches(struct call *call, json_t *row, char *term)
{
    char *sign = strchr(term, '=');
    const char *key;
    json_t *value;

    if (sign)
        return field_matches(call, row, term, sign);
    json_object_foreach (row, key, value)
        if (contains(value, term))
            return true;
    return false;
}

bool filter_add(struct call *call, json_t *rows, json_t *row)
{
    const char *filter = call_text(call, "filter");
    char terms[FILTER_SIZE], *rest;
    bool keep = snprintf(terms, sizeof(terms), "%s", filter ? filter : "") < FILTER_SIZE;

    if (!keep)
        call_fail(call, "the filter is over %d characters", FILTER_SIZE - 1);
    /* Every term is tried, so that a mistyped field is refused whatever the others match. */
    for (char *term = strtok_r(terms, ",", &rest); term; term = strtok_r(NULL, ",", &rest))
        keep &= term_matches(call, row, term + strspn(term, " "));
    if (keep)
        json_array_append(rows, row);
    json_decref(row);
    return keep;
}
