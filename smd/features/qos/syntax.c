#include "smd/features/qos/syntax.h"

#include "smd/config/spelling.h"

const struct line_habits qos_habits = {.failure = "drops the whole file"};

bool qos_is_end_of(struct reader *reader, const char *line, const char *name)
{
    char end[32];

    snprintf(end, sizeof(end), "end-%s", name);
    if (strcasecmp(line, end) != 0)
        return false;
    spelling_check_word(reader, line, end, qos_habits.failure);
    return true;
}

int qos_read_keyword(struct reader *reader, const char *what, const char *text,
                     const char *const *words)
{
    int index = read_word(reader, what, text, words);

    if (index >= 0)
        spelling_check_word(reader, text, words[index], qos_habits.failure);
    return index;
}

void qos_read_ranges(struct reader *reader, char *list, enum range_kind kind, uint64_t offset,
                     struct range_set *set)
{
    static const struct {
        const char *what;
        uint64_t max;
    } kinds[] = {{"GUID", UINT64_MAX},
                 {"service ID", UINT64_MAX},
                 {"QoS class", 0xfff},
                 {"P_Key", UINT16_MAX},
                 {"port number", UINT16_MAX}};
    const char *what = kinds[kind].what;

    for (const char *separator = " "; list; separator = ", ") {
        char *end = text_cut(&list, ",");
        const char *start = text_cut(&end, "-");
        uint64_t a, b;

        if (!read_number(reader, what, start, 0, kinds[kind].max, &a) ||
            !read_number(reader, what, end ? text_trim(end) : start, 0, kinds[kind].max, &b))
            return;
        uint64_t first = MIN(a, b), last = MAX(a, b);
        reader_emit(reader, "%s0x%" PRIx64, separator, first);
        if (first != last)
            reader_emit(reader, "-0x%" PRIx64, last);
        if (kind == OF_PKEYS)
            range_set_add_pkeys(set, (uint16_t)first, (uint16_t)last);
        else
            range_set_add(set, offset + first, offset + last);
    }
}

char *qos_next_line(struct parser *parser, enum section section, size_t *at)
{
    while (*at < parser->line_count && !parser->reader->failed) {
        const struct line *line = &parser->lines[(*at)++];

        if (line->section == section) {
            parser->reader->line = line->number;
            return line->text;
        }
    }
    return NULL;
}
