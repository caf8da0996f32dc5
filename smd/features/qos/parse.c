/*
 * qos-policy.conf. Sections may come in any order and refer to one another, so the lines are first
 * sorted into sections, and those are then read in the order in which they depend on each other.
 */
#include "smd/features/qos/parse.h"

#include "smd/config/name_index.h"
#include "smd/config/reader.h"
#include "smd/features/qos/levels.h"
#include "smd/features/qos/settings.h"
#include "smd/features/qos/syntax.h"
#include "smd/features/qos/ulps.h"

enum section {
    SECTION_GROUPS,
    SECTION_LEVELS,
    SECTION_RULES,
    SECTION_ULPS,
    SECTION_SETUP
};

static const char *const section_names[] = {"port-groups", "qos-levels", "qos-match-rules",
                                            "qos-ulps",    "qos-setup",  NULL};

struct parser {
    struct reader *reader;
    const struct partitions *partitions;
    struct qos_levels *qos;
    struct name_index partition_names, group_names, level_names;
    struct line {
        char *text;
        unsigned number;
        enum section section;
    } * lines;
    size_t line_count, next_line;

    /* The group, level or rule that is being read. */
    size_t block;
    bool is_named;
};

/* NULL at the section's end, or after a failure. */
static char *next_line(struct parser *parser, enum section section)
{
    while (parser->next_line < parser->line_count && !parser->reader->failed) {
        const struct line *line = &parser->lines[parser->next_line++];

        if (line->section == section) {
            parser->reader->line = line->number;
            return line->text;
        }
    }
    return NULL;
}

static bool is_end_of(struct reader *reader, const char *line, const char *name)
{
    char end[32];

    snprintf(end, sizeof(end), "end-%s", name);
    if (strcasecmp(line, end) != 0)
        return false;
    spelling_check_word(reader, line, end, qos_habits.failure);
    return true;
}

/* Letter case counts only where it tells two names apart. */
static size_t find_named(struct reader *reader, const struct name_index *index, const char *name)
{
    struct named named = name_index_find(index, name);

    if (named.exact == NOT_NAMED)
        return named.first_similar;
    if (named.exact != named.first_similar)
        reader_warn_once(reader,
                         "smd tells '%s' from an earlier name by its letter case, "
                         "but OpenSM takes the earlier one",
                         name);
    return named.exact;
}

/* The next of a list of names, or NULL. */
static char *next_name(struct reader *reader, char **list)
{
    if (!*list || reader->failed)
        return NULL;
    char *name = text_unquote(text_cut(list, ","), '"');
    if (!*name || strpbrk(name, "\"#") || strlen(name) >= PORT_NAME_SIZE) {
        reader_fail(reader, "bad name '%.64s': use 1 to %d bytes, and no comma, quote or '#'", name,
                    PORT_NAME_SIZE - 1);
        return NULL;
    }
    reader_emit(reader, " %s%s", name, *list ? "," : "");
    return name;
}

static void read_port_names(struct parser *parser, char *list)
{
    for (const char *name; (name = next_name(parser->reader, &list));) {
        const char *slash = strrchr(name, '/');
        uint64_t number, hash = qos_hash_of_name(name);

        if (!slash || !slash[1] || !strchr("Pp", slash[1]) || !text_to_number(slash + 2, &number))
            reader_fail(parser->reader, "bad port-name '%s': write it like 'host1 HCA-1/P1'", name);
        range_set_add(&parser->qos->groups[TRAIT_NAME], hash, hash, parser->block);
    }
}

static void read_partition_names(struct parser *parser, char *list)
{
    for (const char *name; (name = next_name(parser->reader, &list));) {
        struct named named = name_index_find(&parser->partition_names, name);
        size_t index = named.exact == NOT_NAMED ? named.last_similar : named.exact;

        if (index == NOT_NAMED) {
            uint64_t hash = hash_of_name(name, strlen(name));

            reader_warn(
                parser->reader,
                "no partition is named '%s', so it adds no port, unless a command makes one", name);
            range_set_add(&parser->qos->groups[TRAIT_TENANT], hash, hash, parser->block);
            continue;
        }

        const struct partition *found = &parser->partitions->list[index];
        range_set_add(&parser->qos->groups[TRAIT_PKEY], found->pkey, found->pkey, parser->block);
        spelling_check_word(parser->reader, name, found->name, "finds no such partition");
    }
}

static void read_node_types(struct parser *parser, char *list)
{
    static const char *const names[] = {"SELF", "CA", "SWITCH", "ROUTER", "ALL", NULL};

    while (list) {
        int type = read_word(parser->reader, "node-type", text_cut(&list, ","), names);

        if (type < 0)
            return;
        range_set_add(&parser->qos->groups[TRAIT_TYPE], type > NODE_ROUTER ? 0 : (uint64_t)type,
                      (uint64_t)MIN(type, NODE_ROUTER), parser->block);
        reader_emit(parser->reader, " %s%s", names[type], list ? "," : "");
    }
}

static void read_group_field(struct parser *parser, const char *field, char *value)
{
    struct range_set *groups = parser->qos->groups;

    if (texts_equal(field, "port-guid"))
        qos_read_ranges(parser->reader, value, OF_GUIDS, &groups[TRAIT_GUID], parser->block);
    else if (texts_equal(field, "pkey"))
        qos_read_ranges(parser->reader, value, OF_PKEYS, &groups[TRAIT_PKEY], parser->block);
    else if (texts_equal(field, "port-name"))
        read_port_names(parser, value);
    else if (texts_equal(field, "partition"))
        read_partition_names(parser, value);
    else
        read_node_types(parser, value);
}

static void set_limit(struct reader *reader, int *field, uint64_t value)
{
    if (*field != QOS_UNSET)
        reader_fail(reader, "the level already has this field: keep one of the two");
    *field = (int)value;
    reader_emit(reader, " %d", *field);
}

static void read_level_field(struct parser *parser, const char *field, char *value)
{
    struct qos_level *level = &parser->qos->levels[parser->block];
    struct reader *reader = parser->reader;
    struct range_set ignored = {0};
    uint64_t number;
    uint8_t code;

    if (texts_equal(field, "sl") && read_number(reader, field, value, 0, 15, &number))
        set_limit(reader, &level->sl, number);
    if (texts_equal(field, "mtu-limit") && read_mtu(reader, field, value, &code))
        set_limit(reader, &level->mtu_limit, code);
    if (texts_equal(field, "rate-limit") && read_rate(reader, field, value, &code))
        set_limit(reader, &level->rate_limit, code);
    if (texts_equal(field, "packet-life") && read_number(reader, field, value, 0, 63, &number))
        set_limit(reader, &level->packet_life, number);
    if (texts_equal(field, "pkey"))
        qos_read_ranges(reader, value, OF_PKEYS, &level->pkeys, 0);
    if (texts_equal(field, "path-bits")) {
        reader_warn(reader, "path-bits is not supported, as in OpenSM");
        qos_read_ranges(reader, value, OF_TCP_PORTS, &ignored, 0);
        free(ignored.ranges);
    }
}

static void read_group_names(struct parser *parser, char *list, struct range_set *set)
{
    for (const char *name; (name = next_name(parser->reader, &list));) {
        size_t index = find_named(parser->reader, &parser->group_names, name);

        if (index == NOT_NAMED)
            reader_fail(parser->reader, "no port-group is named '%s'", name);
        else
            range_set_add(set, index, index, parser->block);
    }
}

static void read_rule_field(struct parser *parser, const char *field, char *value)
{
    struct range_set *rules = parser->qos->rules;
    struct reader *reader = parser->reader;

    if (texts_equal(field, "source"))
        read_group_names(parser, value, &rules[BY_SOURCE]);
    else if (texts_equal(field, "destination"))
        read_group_names(parser, value, &rules[BY_DESTINATION]);
    else if (texts_equal(field, "service-id"))
        qos_read_ranges(reader, value, OF_SERVICE_IDS, &rules[BY_SERVICE_ID], parser->block);
    else if (texts_equal(field, "qos-class"))
        qos_read_ranges(reader, value, OF_CLASSES, &rules[BY_QOS_CLASS], parser->block);
    else
        qos_read_ranges(reader, value, OF_PKEYS, &rules[BY_PKEY], parser->block);
}

/* A group's or a level's own name, or that of a rule's level. */
static void read_name(struct parser *parser, enum section section, char *value)
{
    struct reader *reader = parser->reader;
    const char *name = next_name(reader, &value);

    if (!name || value || parser->is_named) {
        reader_fail(reader, "a second name: give just one");
    } else if (section != SECTION_RULES) {
        name_index_add(section == SECTION_GROUPS ? &parser->group_names : &parser->level_names,
                       name, parser->block);
    } else {
        size_t level = find_named(reader, &parser->level_names, name);

        if (level == NOT_NAMED)
            reader_fail(reader, "no qos-level is named '%s'", name);
        parser->qos->rule_levels[parser->block] = (uint16_t)level;
    }
    parser->is_named = true;
}

#define FIELD_USE 0  /* a comment */
#define FIELD_NAME 1 /* which every block must have */

/* By enum section. */
static const struct block {
    const char *name[2];
    const char *fields[9];
    void (*read_field)(struct parser *parser, const char *field, char *value);
} blocks[] = {
    {{"port-group"},
     {"use", "name", "port-guid", "port-name", "partition", "pkey", "node-type"},
     read_group_field},
    {{"qos-level"},
     {"use", "name", "sl", "mtu-limit", "rate-limit", "packet-life", "pkey", "path-bits"},
     read_level_field},
    {{"qos-match-rule"},
     {"use", "qos-level-name", "source", "destination", "service-id", "qos-class", "pkey"},
     read_rule_field},
};

static void read_block(struct parser *parser, enum section section, const char *opening)
{
    const struct block *block = &blocks[section];
    struct reader *reader = parser->reader;
    char *line;

    if (qos_read_keyword(reader, "keyword", opening, block->name) < 0)
        return;
    if (section == SECTION_GROUPS)
        parser->qos->group_count++;
    else if (section == SECTION_LEVELS)
        qos_add_level(parser->qos);
    else
        parser->qos->rule_count++;
    parser->is_named = false;
    reader_emit(reader, "  %s\n", block->name[0]);
    while ((line = next_line(parser, section)) && strchr(line, ':')) {
        int field = qos_read_keyword(reader, "field", text_cut(&line, ":"), block->fields);

        if (field <= FIELD_USE)
            continue;
        reader_emit(reader, "    %s:", block->fields[field]);
        if (field == FIELD_NAME)
            read_name(parser, section, text_trim(line));
        else
            block->read_field(parser, block->fields[field], text_trim(line));
        reader_emit(reader, "\n");
    }
    if (!line || !is_end_of(reader, line, block->name[0]))
        reader_fail(reader, "expected 'FIELD: VALUE' or 'end-%s'", block->name[0]);
    if (!parser->is_named)
        reader_fail(reader, "the %s needs '%s:'", block->name[0], block->fields[FIELD_NAME]);
    reader_emit(reader, "  end-%s\n", block->name[0]);
}

static void read_section(struct parser *parser, enum section section)
{
    parser->next_line = parser->block = 0;
    reader_emit(parser->reader, "%s\n", section_names[section]);
    for (char *line; (line = next_line(parser, section)); parser->block++) {
        if (parser->block == QOS_ENTRIES_MAX)
            reader_fail(parser->reader, "more than %d entries in %s", QOS_ENTRIES_MAX,
                        section_names[section]);
        else if (section == SECTION_ULPS)
            qos_read_ulp(parser->reader, parser->qos, line);
        else
            read_block(parser, section, line);
    }
    reader_emit(parser->reader, "end-%s\n", section_names[section]);
}

static void sort_into_sections(struct parser *parser)
{
    struct reader *reader = parser->reader;
    size_t capacity = 0;

    for (char *line; (line = reader_line(reader));) {
        int section = qos_read_keyword(reader, "section", line, section_names);
        unsigned start = reader->line;

        if (section < 0)
            return;
        while ((line = reader_line(reader)) && !is_end_of(reader, line, section_names[section])) {
            parser->lines =
                grow(parser->lines, &capacity, parser->line_count + 1, sizeof(*parser->lines));
            parser->lines[parser->line_count++] = (struct line){line, reader->line, section};
        }
        if (!line) {
            reader->line = start;
            reader_fail(reader, "missing 'end-%s'", section_names[section]);
        }
    }
    if (next_line(parser, SECTION_SETUP))
        reader_warn(reader, "qos-setup is not supported, as in OpenSM: use the qos_* keys");
}

static void parse(struct policy *policy, struct reader *reader)
{
    struct qos_levels *qos = policy->parsed[PART_QOS];
    struct parser parser = {.reader = reader, .partitions = policy_partitions(policy), .qos = qos};

    qos->default_level = NOT_NAMED;
    reader->habits = &qos_habits;
    for (size_t i = 0; i < parser.partitions->count; i++)
        name_index_add(&parser.partition_names, parser.partitions->list[i].name, i);
    sort_into_sections(&parser);
    unsigned last_line = MAX(reader->line, 1);
    for (enum section section = SECTION_GROUPS; section <= SECTION_ULPS; section++)
        read_section(&parser, section);
    free(parser.lines);

    size_t named_default = find_named(reader, &parser.level_names, "DEFAULT");
    name_index_clear(&parser.partition_names);
    name_index_clear(&parser.group_names);
    name_index_clear(&parser.level_names);
    if (named_default != NOT_NAMED)
        qos->default_level = named_default;
    reader->line = last_line;
    reader->dispensable = !reader->failed && qos->level_count == 0 && qos->rule_count == 0;
    if (reader->dispensable)
        reader_fail(reader, "there is no rule, not even 'default : 0' in qos-ulps");
    else if (qos->default_level == NOT_NAMED)
        reader_fail(reader, "no default level: name a qos-level DEFAULT, or add 'default : 0' to "
                            "qos-ulps");
    qos_levels_settle(qos);
}

static bool is_on(const struct policy *policy)
{
    return qos_settings(policy)->qos;
}

const struct policy_file qos_file = {
    .part = PART_QOS,
    .name = "qos-policy",
    .key = "qos_policy_file",
    .usual_name = "qos-policy.conf",
    .size_limit = 4 * MEBIBYTE,
    .parsed_size = sizeof(struct qos_levels),
    .parse = parse,
    .clear = qos_levels_clear,
    .is_used = is_on,
    .entry_mark = ' ',
};
