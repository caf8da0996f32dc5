#include "smd/config/reader.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>

#include "smd/ib/rate.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf" /* anywhere, once files have been joined */
#define NO_BREAK_SPACE "\xc2\xa0"      /* comes with text that is copied from a web page */
#define WORD_MAX 64

#define RATE_CODES 64

void warnings_free(struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        free(warnings->lines[i]);
    free(warnings->lines);
    *warnings = (struct warnings){0};
}

/* Returns whether there were any. */
static bool replace_with_spaces(char *text, const char *unseen)
{
    text = strstr(text, unseen);
    if (!text)
        return false;

    size_t length = strlen(unseen);
    char *out = text;

    while (*text) {
        bool found = strncmp(text, unseen, length) == 0;

        *out++ = (char)(found ? ' ' : *text);
        text += found ? length : 1;
    }
    *out = '\0';
    return true;
}

void reader_start(struct reader *reader, const struct origin *origin, const char *text)
{
    *reader = (struct reader){.origin = *origin, .copy = xstrdup(text)};
    reader->next = reader->copy;
    if (origin->stored)
        reader->canonical = xstrdup(text);
}

char *reader_finish(struct reader *reader)
{
    free(reader->copy);
    if (!reader->failed)
        return reader->canonical ? reader->canonical : xstrdup("");
    free(reader->canonical);
    return NULL;
}

bool reader_close(struct reader *reader)
{
    free(reader_finish(reader));
    return !reader->failed;
}

static void cut_comment(char *line)
{
    for (char *at = strpbrk(line, "#\""); at; at = strpbrk(at + 1, "#\"")) {
        if (*at == '#') {
            *at = '\0';
            return;
        }
        char *closing = strchr(at + 1, '"');
        if (closing)
            at = closing;
    }
}

static char *cut_line(struct reader *reader)
{
    const struct line_habits *habits = reader->habits;
    char *line = reader->next, *end = line + strcspn(line, "\r\n");
    bool crlf = end[0] == '\r' && end[1] == '\n', bare_cr = end[0] == '\r' && !crlf && end[1];

    reader->next = end + (end[0] != '\0') + crlf;
    reader->line++;
    *end = '\0';
    if (!reader->keep_comments)
        cut_comment(line);

    size_t length = strlen(line);
    bool has_comment = line + length != end;
    bool has_unseen = replace_with_spaces(line, BYTE_ORDER_MARK);
    has_unseen |= replace_with_spaces(line, NO_BREAK_SPACE);
    line = text_trim(line);
    if (!habits)
        return line;
    if (has_unseen && (*line || !habits->spares_blank_lines))
        reader_warn_once(reader,
                         "smd passes over a byte-order mark or no-break space, but OpenSM %s",
                         habits->failure);
    if (crlf && !has_comment && !habits->takes_crlf)
        reader_warn_once(reader, "smd takes Windows line ends, but OpenSM %s", habits->failure);
    if (bare_cr)
        reader_warn_once(reader, "smd ends a line at a carriage return, but OpenSM does not");
    if (habits->length_max && length > habits->length_max)
        reader_warn_once(reader, "smd reads the whole line, but OpenSM cuts it after %zu bytes",
                         habits->length_max);
    return line;
}

static bool has_control_character(const char *line)
{
    for (; *line; line++)
        if (iscntrl((unsigned char)*line) && *line != '\t')
            return true;
    return false;
}

char *reader_line(struct reader *reader)
{
    while (!reader->failed && *reader->next) {
        char *line = cut_line(reader);

        if (has_control_character(line))
            reader_fail(reader, "the line holds a control character");
        else if (*line)
            return line;
    }
    return NULL;
}

static void locate(const struct reader *reader, struct error *out, const char *text)
{
    if (reader->line)
        fail_with(out, "%s:%u: %s", reader->origin.name, reader->line, text);
    else
        fail_with(out, "%s: %s", reader->origin.name, text);
}

void warnings_add(struct warnings *warnings, const char *line)
{
    if (!warnings || warnings->count == WARNINGS_MAX)
        return;
    warnings->lines = xreallocarray(warnings->lines, warnings->count + 1, sizeof(char *));
    warnings->count++;
    warnings->lines[warnings->count - 1] =
        xstrdup(warnings->count < WARNINGS_MAX ? line : "further warnings are left out");
}

bool reader_fail(struct reader *reader, const char *format, ...)
{
    struct error why;
    va_list arguments;

    if (reader->failed)
        return false;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof(why.text), format, arguments);
    va_end(arguments);
    if (reader->lenient) {
        reader_warn(reader, "%s; the line is left out", why.text);
    } else {
        reader->failed = true;
        locate(reader, reader->origin.error, why.text);
    }
    return false;
}

void reader_warn(struct reader *reader, const char *format, ...)
{
    struct error why, line;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why.text, sizeof(why.text), format, arguments);
    va_end(arguments);
    locate(reader, &line, why.text);
    warnings_add(reader->origin.warnings, line.text);
}

/* A failed copy leaves such a file, and it would change what is in force without a word. */
void reader_warn_of_empty(struct reader *reader, const char *lack)
{
    reader->line = 0;
    reader_warn(reader, "the file is empty: it has %s", lack);
}

void reader_warn_once(struct reader *reader, const char *format, ...)
{
    const struct warnings *warnings = reader->origin.warnings;
    const char *name = reader->origin.name;
    struct error why;
    va_list arguments;

    if (!warnings || warnings->count == WARNINGS_MAX)
        return;
    va_start(arguments, format);
    vsnprintf(why.text, sizeof(why.text), format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < warnings->count; i++)
        if (strncmp(warnings->lines[i], name, strlen(name)) == 0 &&
            strstr(warnings->lines[i], why.text))
            return;
    reader_warn(reader, "%s", why.text);
}

void spelling_check_word(struct reader *reader, const char *word, const char *proper,
                         const char *otherwise)
{
    if (strncmp(word, proper, strlen(word)) != 0)
        reader_warn_once(reader, "smd reads '%.64s' as '%s', but OpenSM %s", word, proper,
                         otherwise);
}

void reader_emit(struct reader *reader, const char *format, ...)
{
    va_list arguments;

    if (reader->origin.stored)
        return;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    reader->canonical = grow(reader->canonical, &reader->canonical_capacity,
                             reader->canonical_size + length + 1, 1);
    va_start(arguments, format);
    vsnprintf(reader->canonical + reader->canonical_size, length + 1, format, arguments);
    va_end(arguments);
    reader->canonical_size += length;
}

bool text_to_number(const char *text, uint64_t *value)
{
    char *end;

    if (!isdigit((unsigned char)*text))
        return false;
    errno = 0;
    *value = strtoull(text, &end, 0);
    return errno == 0 && *end == '\0';
}

bool text_has_capital(const char *text)
{
    while (*text && !isupper((unsigned char)*text))
        text++;
    return *text != '\0';
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

char *text_unquote(char *text, char quote)
{
    size_t length = strlen(text);

    if (length < 2 || text[0] != quote || text[length - 1] != quote)
        return text;
    text[length - 1] = '\0';
    return text_trim(text + 1);
}

char *text_cut(char **rest, const char *delimiters)
{
    return text_trim(strsep(rest, delimiters));
}

char *text_item(char **rest)
{
    while (*rest) {
        char *item = text_cut(rest, ", \t");

        if (*item)
            return item;
    }
    return NULL;
}

bool read_number(struct reader *reader, const char *what, const char *text, uint64_t min,
                 uint64_t max, uint64_t *value)
{
    if (text_to_number(text, value) && *value >= min && *value <= max)
        return true;
    return reader_fail(reader, "bad %s '%.64s': use a number from %" PRIu64 " to %" PRIu64, what,
                       text, min, max);
}

bool read_guid(struct reader *reader, const char *text, uint64_t *guid)
{
    /* Sixteen digits that have lost their 0x would pass for octal or decimal. */
    bool bare = strspn(text, "0123456789") == 16 && !text[16];

    if (!bare && text_to_number(text, guid) && *guid != 0)
        return true;
    return reader_fail(reader, "bad GUID '%.64s': write it like 0x0002c90300001234", text);
}

int read_word(struct reader *reader, const char *what, const char *text, const char *const *words)
{
    struct suggestion suggestion = {.word = text};
    char choices[256] = "";

    for (int i = 0; words[i]; i++)
        if (strcasecmp(text, words[i]) == 0)
            return i;
    for (int i = 0; words[i]; i++) {
        size_t used = strlen(choices);

        suggestion_consider(&suggestion, words[i]);
        snprintf(choices + used, sizeof(choices) - used, "%s%s",
                 i == 0 ? "" : (words[i + 1] ? ", " : " or "), words[i]);
    }
    if (suggestion.best)
        reader_fail(reader, "bad %s '%.64s': did you mean '%s'?", what, text, suggestion.best);
    else
        reader_fail(reader, "bad %s '%.64s': use %s", what, text, choices);
    return -1;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) ||
           (strchr("-_", a) && strchr("-_", b));
}

/* Counts insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    uint8_t cost[WORD_MAX + 1][WORD_MAX + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            int best = (int)MAX(i, j);

            if (i > 0 && j > 0) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t length = strnlen(suggestion->word, WORD_MAX + 1), other = strlen(candidate);
    size_t allowed = other < 8 ? 1 : 2;

    if (MAX(length, other) > WORD_MAX || MAX(length, other) - MIN(length, other) > allowed)
        return;
    size_t distance = edit_distance(suggestion->word, length, candidate, other);
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

/* Whether the text is the amount and then one of the units, perhaps after a space. */
static bool is_quantity(const char *text, const char *amount, const char *const *units)
{
    if (strncmp(text, amount, strlen(amount)) != 0)
        return false;
    text += strlen(amount);
    text += strspn(text, " \t");
    for (; *units; units++)
        if (strcasecmp(text, *units) == 0)
            return true;
    return false;
}

bool text_to_mtu(const char *text, uint8_t *code)
{
    static const char *const bytes[] = {"", "B", NULL}, *const kibibytes[] = {"K", "KB", "KiB",
                                                                              NULL};
    uint64_t number = 0;
    bool is_number = text_to_number(text, &number);

    for (*code = MTU_256; *code <= MTU_4096; (*code)++) {
        char size[8], kibi[8];

        snprintf(size, sizeof(size), "%u", mtu_bytes(*code));
        snprintf(kibi, sizeof(kibi), "%u", mtu_bytes(*code) / 1024);
        if ((is_number && number == *code) || is_quantity(text, size, bytes) ||
            (*code >= MTU_1024 && is_quantity(text, kibi, kibibytes)))
            return true;
    }
    return false;
}

bool read_mtu(struct reader *reader, const char *what, const char *text, uint8_t *code)
{
    return text_to_mtu(text, code) ||
           reader_fail(reader, "bad %s '%.64s': use 256, 512, 1024, 2048, 4096 or a code, 1 to 5",
                       what, text);
}

bool text_to_rate(const char *text, uint8_t *code)
{
    static const char *const units[] = {"", "G", "Gb", "Gbps", "Gb/s", "Gbit/s", NULL};
    uint64_t number;

    /* A bare 10 is the code, as it is to OpenSM. */
    if (text_to_number(text, &number) && number < RATE_CODES && rate_mbps((uint8_t)number)) {
        *code = (uint8_t)number;
        return true;
    }
    for (*code = 0; *code < RATE_CODES; (*code)++)
        if (rate_mbps(*code) && is_quantity(text, rate_name(*code), units))
            return true;
    return false;
}

bool read_rate(struct reader *reader, const char *what, const char *text, uint8_t *code)
{
    return text_to_rate(text, code) ||
           reader_fail(reader, "bad %s '%.64s': use a link rate such as 100G, or a code, 2 to 25",
                       what, text);
}
