/*
 * qos-policy.conf. Sections may come in any order and refer to one another, so the lines are first
 * sorted into sections, and those are then read in the order in which they depend on each other.
 */
#include "smd/features/qos/parse.h"

static const char *const section_names[] = {"port-groups", "qos-levels", "qos-match-rules",
                                            "qos-ulps",    "qos-setup",  NULL};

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

static void read_section(struct parser *parser, enum section section)
{
    size_t at = 0, count = 0;

    reader_emit(parser->reader, "%s\n", section_names[section]);
    for (char *line; (line = qos_next_line(parser, section, &at));) {
        if (++count > QOS_ENTRIES_MAX)
            reader_fail(parser->reader, "more than %d entries in %s", QOS_ENTRIES_MAX,
                        section_names[section]);
        else if (section == SECTION_ULPS)
            qos_read_ulp(parser, line);
        else
            qos_read_block(parser, section, line, &at);
    }
    reader_emit(parser->reader, "end-%s\n", section_names[section]);
}

static void sort_into_sections(struct parser *parser)
{
    struct reader *reader = parser->reader;
    size_t capacity = 0, at = 0;

    for (char *line; (line = reader_line(reader));) {
        int section = qos_read_keyword(reader, "section", line, section_names);
        unsigned start = reader->line;

        if (section < 0)
            return;
        while ((line = reader_line(reader)) &&
               !qos_is_end_of(reader, line, section_names[section])) {
            parser->lines =
                grow(parser->lines, &capacity, parser->line_count + 1, sizeof(*parser->lines));
            parser->lines[parser->line_count++] = (struct line){line, reader->line, section};
        }
        if (!line) {
            reader->line = start;
            reader_fail(reader, "missing 'end-%s'", section_names[section]);
        }
    }
    if (qos_next_line(parser, SECTION_SETUP, &at))
        reader_warn(reader, "qos-setup is not supported, as in OpenSM: use the qos_* keys");
}

void qos_levels_parse(struct policy *policy, struct reader *reader)
{
    struct qos_levels *qos = xcalloc(1, sizeof(*qos));
    struct parser parser = {.reader = reader, .policy = policy, .qos = qos};

    qos->default_level = NO_LEVEL;
    reader->habits = &qos_habits;
    for (size_t i = 0; i < policy->partitions.count; i++)
        name_index_add(&parser.partition_names, policy->partitions.list[i].name, i);
    sort_into_sections(&parser);
    unsigned last_line = MAX(reader->line, 1);
    for (enum section section = SECTION_GROUPS; section <= SECTION_ULPS; section++)
        read_section(&parser, section);
    free(parser.lines);

    size_t named_default = qos_find_level(&parser, "DEFAULT");
    name_index_clear(&parser.partition_names);
    name_index_clear(&parser.group_names);
    name_index_clear(&parser.level_names);
    if (named_default != NO_LEVEL)
        qos->default_level = named_default;
    reader->line = last_line;
    reader->dispensable = !reader->failed && qos->level_count == 0 && qos->rule_count == 0;
    if (reader->dispensable)
        reader_fail(reader, "there is no rule, not even 'default : 0' in qos-ulps");
    else if (qos->default_level == NO_LEVEL)
        reader_fail(reader, "no default level: name a qos-level DEFAULT, or add 'default : 0' to "
                            "qos-ulps");
    qos_levels_settle(qos);
    if (policy->qos)
        policy->qos_levels = qos;
    else
        qos_levels_free(qos);
}
