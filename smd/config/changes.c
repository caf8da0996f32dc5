#include "smd/config/changes.h"

#include <stdarg.h>
#include <xxhash.h>

#include "base/guid_table.h"
#include "smd/config/settings.h"

#define ITEM_SIZE 96
#define STRIDE 1024              /* bytes that are compared at once */
#define COMPARED_LINES_MAX 50000 /* more would hold up the owner */
#define COUNT_ROOM sizeof("; and 18446744073709551615 more")

struct summary {
    struct change_line line;
    size_t used, left_out;
};

/* A line, with the heading that it stands under. */
struct cursor {
    const struct policy_file *file;
    const char *text, *next;
    size_t first, end; /* the other text has the same bytes before and after these offsets */
    const char *line, *heading;
    int length, heading_length;
};

struct policy *policy_of_settings(const char *text, bool stored)
{
    struct policy *policy = policy_begin();
    struct error ignored;
    struct origin origin = {.name = "settings", .stored = stored, .error = &ignored};

    if (policy_parse_part(policy, PART_SETTINGS, text, &origin))
        return policy;
    policy_free(policy);
    return NULL;
}

bool part_is_same(enum policy_part part, const char *a, const char *b)
{
    if (part != PART_SETTINGS || texts_equal(a, b))
        return texts_equal(a, b);

    struct policy *left = policy_of_settings(a, true), *right = policy_of_settings(b, true);
    bool same = left && right && !policy_differences(left, right);
    policy_free(left);
    policy_free(right);
    return same;
}

struct common_ends common_ends_of(const char *a, const char *b)
{
    size_t a_size = strlen(a), b_size = strlen(b), most = MIN(a_size, b_size);
    struct common_ends ends = {0};

    while (ends.head + STRIDE <= most && memcmp(a + ends.head, b + ends.head, STRIDE) == 0)
        ends.head += STRIDE;
    while (ends.head < most && a[ends.head] == b[ends.head])
        ends.head++;
    while (ends.head + ends.tail + STRIDE <= most &&
           memcmp(a + a_size - ends.tail - STRIDE, b + b_size - ends.tail - STRIDE, STRIDE) == 0)
        ends.tail += STRIDE;
    while (ends.head + ends.tail < most && a[a_size - 1 - ends.tail] == b[b_size - 1 - ends.tail])
        ends.tail++;
    return ends;
}

PRINTF_LIKE(2, 3) static void add_item(struct summary *summary, const char *format, ...)
{
    char item[ITEM_SIZE];
    va_list arguments;

    if (!summary->left_out) {
        va_start(arguments, format);
        vsnprintf(item, sizeof(item), format, arguments);
        va_end(arguments);
    }
    if (summary->left_out ||
        summary->used + strlen("; ") + strlen(item) + COUNT_ROOM > sizeof(summary->line.text))
        summary->left_out++;
    else
        summary->used += (size_t)sprintf(summary->line.text + summary->used, "%s%s",
                                         summary->used ? "; " : "", item);
}

static void add_settings(struct summary *summary, const char *from_text, const char *to_text)
{
    struct policy *from = policy_of_settings(from_text, true),
                  *to = policy_of_settings(to_text, true);

    for (const struct key *key = keys_all(); from && to && key->name; key++) {
        if (key->scope != SCOPE_CLUSTER)
            continue;
        char *was = settings_value(settings_of(from), key);
        char *is = settings_value(settings_of(to), key);

        if (strcmp(was, is) != 0 && key->type == &type_secret)
            add_item(summary, "%s %s", key->name, HIDDEN);
        else if (strcmp(was, is) != 0)
            add_item(summary, "%s %.30s -> %.30s", key->name, was, is);
        free(was);
        free(is);
    }
    policy_free(from);
    policy_free(to);
}

static struct cursor cursor_over(enum policy_part part, const char *text, const char *other)
{
    struct common_ends ends = common_ends_of(text, other);

    return (struct cursor){.file = policy_file(part),
                           .text = text,
                           .next = text,
                           .first = ends.head,
                           .end = strlen(text) - ends.tail,
                           .heading = ""};
}

static bool is_under_heading(const struct cursor *cursor, const char *line)
{
    return *line == cursor->file->entry_mark;
}

/* Moves to the next line that may differ. */
static bool advance(struct cursor *cursor)
{
    /* A line of the common end may yet stand under another heading in each text. */
    while (*cursor->next && ((size_t)(cursor->next - cursor->text) <= cursor->end ||
                             is_under_heading(cursor, cursor->next))) {
        const char *start = cursor->next, *end = strchrnul(start, '\n');

        cursor->next = end + (*end != '\0');
        cursor->line = start + strspn(start, " ");
        cursor->length = (int)(end - cursor->line);
        if (!is_under_heading(cursor, start)) {
            cursor->heading = start;
            cursor->heading_length = (int)strcspn(start, "=\n");
        }
        if ((size_t)(end - cursor->text) >= cursor->first && *start != cursor->file->closing_mark)
            return true;
    }
    return false;
}

static uint64_t hash_of(const struct cursor *cursor)
{
    return XXH3_64bits_withSeed(cursor->line, (size_t)cursor->length,
                                XXH3_64bits(cursor->heading, (size_t)cursor->heading_length));
}

static size_t count_lines(struct cursor cursor)
{
    size_t count = 0;

    while (advance(&cursor))
        count++;
    return count;
}

/* Adds the lines under `mine` that `theirs` lacks, or has less often. */
static void add_lines(struct summary *summary, char sign, struct cursor mine, struct cursor theirs)
{
    struct guid_table counts = {0}; /* by the hash of a line */

    while (advance(&theirs)) {
        size_t *count = guid_table_find(&counts, hash_of(&theirs));

        if (!count)
            guid_table_add(&counts, hash_of(&theirs), count = xcalloc(1, sizeof(*count)));
        ++*count;
    }
    while (advance(&mine)) {
        size_t *count = guid_table_find(&counts, hash_of(&mine));

        if (count && *count)
            --*count;
        else if (mine.line == mine.heading)
            add_item(summary, "%c%.*s", sign, mine.length - (mine.line[mine.length - 1] == ':'),
                     mine.line);
        else
            add_item(summary, "%c%.*s in %.*s", sign, mine.length, mine.line, mine.heading_length,
                     mine.heading);
    }
    guid_table_free_all(&counts);
}

static void add_texts(struct summary *summary, enum policy_part part, const char *from,
                      const char *to)
{
    struct cursor old = cursor_over(part, from, to), new = cursor_over(part, to, from);
    size_t span = count_lines(new), old_span = count_lines(old);

    if (MAX(span, old_span) > COMPARED_LINES_MAX) {
        add_item(summary, "changes across %zu lines, which were %zu", span, old_span);
        return;
    }
    add_lines(summary, '+', new, old);
    add_lines(summary, '-', old, new);
}

struct change_line part_changes(enum policy_part part, const char *from, const char *to)
{
    struct summary summary = {0};

    if (part == PART_SETTINGS)
        add_settings(&summary, from, to);
    else if (!to)
        add_item(&summary, "no file");
    else
        add_texts(&summary, part, from ? from : "", to);
    if (!summary.used)
        add_item(&summary, from ? "the order of lines" : "an empty file");
    if (summary.left_out)
        sprintf(summary.line.text + summary.used, "; and %zu more", summary.left_out);
    return summary.line;
}

struct policy_summary policy_summarise(const struct policy *from, const struct policy *to)
{
    struct policy_summary summary = {.parts = policy_differences(from, to)};
    size_t used = 0;

    for (int part = 0; part < PART_COUNT && used < SUMMARY_SIZE; part++)
        if (summary.parts >> part & 1)
            used += (size_t)snprintf(
                summary.text + used, SUMMARY_SIZE - used, "%s%s: %s", used ? ". " : "",
                policy_part_name(part),
                part_changes(part, from->source.text[part], to->source.text[part]).text);
    return summary;
}
