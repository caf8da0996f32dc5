/*
 * qos-policy.conf. Sections may come in any order and refer to one another, so the lines are first
 * sorted into sections, and those are then read in the order in which they depend on each other.
 */
#include "smd/features/qos/parse.h"

#include "smd/features/qos/blocks.h"
#include "smd/features/qos/levels.h"
#include "smd/features/qos/ulps.h"

static const char *const section_names[] = {"port-groups", "qos-levels", "qos-match-rules",
                                            "qos-ulps",    "qos-setup",  NULL};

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
    struct qos_levels *qos = policy->parsed[PART_QOS];
    struct parser parser = {.reader = reader, .policy = policy, .qos = qos};

    qos->default_level = NO_LEVEL;
    reader->habits = &qos_habits;
    for (size_t i = 0; i < policy_partitions(policy)->count; i++)
        name_index_add(&parser.partition_names, policy_partitions(policy)->list[i].name, i);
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
    qos_rules_settle(qos);
    qos->index = qos_index_new(qos);
}

void qos_levels_clear(void *parsed)
{
    struct qos_levels *levels = parsed;

    qos_index_free(levels->index);
    qos_rules_free(levels);
}
