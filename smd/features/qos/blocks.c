#include "smd/features/qos/blocks.h"

#include "smd/config/spelling.h"
#include "smd/config/units.h"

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

size_t qos_find_level(const struct parser *parser, const char *name)
{
    return find_named(parser->reader, &parser->level_names, name);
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

static const char *only_name(struct reader *reader, char *value, bool is_set)
{
    const char *name = next_name(reader, &value);

    if (!value && !is_set)
        return name;
    reader_fail(reader, "a second name: give just one");
    return NULL;
}

static void read_own_name(struct reader *reader, char *value, char **field,
                          struct name_index *index, size_t number)
{
    const char *name = only_name(reader, value, *field != NULL);

    if (!name)
        return;
    *field = xstrdup(name);
    name_index_add(index, name, number);
}

static void read_port_names(struct reader *reader, char *list, struct port_group *group)
{
    for (const char *name; (name = next_name(reader, &list));) {
        const char *slash = strrchr(name, '/');
        uint64_t number;

        if (!slash || !slash[1] || !strchr("Pp", slash[1]) || !text_to_number(slash + 2, &number)) {
            reader_fail(reader, "bad port-name '%s': write it like 'host1 HCA-1/P1'", name);
            return;
        }
        group->port_names = grow(group->port_names, &group->port_name_capacity,
                                 group->port_name_count + 1, sizeof(char *));
        group->port_names[group->port_name_count++] = xstrdup(name);
    }
}

static void read_partition_names(struct parser *parser, char *list, struct port_group *group)
{
    const struct partitions *partitions = policy_partitions(parser->policy);

    for (const char *name; (name = next_name(parser->reader, &list));) {
        struct named named = name_index_find(&parser->partition_names, name);
        size_t index = named.exact == NOT_NAMED ? named.last_similar : named.exact;

        if (index == NOT_NAMED) {
            reader_warn(parser->reader, "no partition is named '%s', so it adds no port", name);
            continue;
        }

        const struct partition *found = &partitions->list[index];
        range_set_add(&group->pkeys, found->pkey, found->pkey);
        spelling_check_word(parser->reader, name, found->name, "finds no such partition");
    }
}

static void read_node_types(struct reader *reader, char *list, struct port_group *group)
{
    static const char *const names[] = {"SELF", "CA", "SWITCH", "ROUTER", "ALL", NULL};

    while (list) {
        int type = read_word(reader, "node-type", text_cut(&list, ","), names);

        if (type < 0)
            return;
        group->types |= type > NODE_ROUTER ? ~0U : 1U << type;
        reader_emit(reader, " %s%s", names[type], list ? "," : "");
    }
}

enum {
    FIELD_USE
}; /* in every block: a comment */
enum {
    GROUP_NAME = 1,
    GROUP_GUIDS,
    GROUP_PORT_NAMES,
    GROUP_PARTITIONS,
    GROUP_PKEYS
};
enum {
    LEVEL_NAME = 1,
    LEVEL_SL,
    LEVEL_MTU,
    LEVEL_RATE,
    LEVEL_LIFE,
    LEVEL_PKEYS
};
enum {
    RULE_LEVEL = 1,
    RULE_SOURCE,
    RULE_DESTINATION,
    RULE_SERVICE_IDS,
    RULE_CLASSES
};

static void read_group_field(struct parser *parser, int field, char *value)
{
    struct port_group *group = &parser->qos->groups[parser->qos->group_count - 1];

    if (field == GROUP_NAME)
        read_own_name(parser->reader, value, &group->name, &parser->group_names,
                      parser->qos->group_count - 1);
    else if (field == GROUP_GUIDS)
        qos_read_ranges(parser->reader, value, OF_GUIDS, 0, &group->guids);
    else if (field == GROUP_PORT_NAMES)
        read_port_names(parser->reader, value, group);
    else if (field == GROUP_PARTITIONS)
        read_partition_names(parser, value, group);
    else if (field == GROUP_PKEYS)
        qos_read_ranges(parser->reader, value, OF_PKEYS, 0, &group->pkeys);
    else
        read_node_types(parser->reader, value, group);
}

static void set_limit(struct reader *reader, int *field, uint64_t value)
{
    if (*field != QOS_UNSET)
        reader_fail(reader, "the level already has this field: keep one of the two");
    *field = (int)value;
    reader_emit(reader, " %d", *field);
}

static void read_level_field(struct parser *parser, int field, char *value)
{
    struct qos_level *level = &parser->qos->levels[parser->qos->level_count - 1];
    struct reader *reader = parser->reader;
    struct range_set ignored = {0};
    uint64_t number;
    uint8_t code;

    if (field == LEVEL_NAME) {
        read_own_name(reader, value, &level->name, &parser->level_names,
                      parser->qos->level_count - 1);
    } else if (field == LEVEL_SL && read_number(reader, "sl", value, 0, 15, &number)) {
        set_limit(reader, &level->sl, number);
    } else if (field == LEVEL_MTU && read_mtu(reader, "mtu-limit", value, &code)) {
        set_limit(reader, &level->mtu_limit, code);
    } else if (field == LEVEL_RATE && read_rate(reader, "rate-limit", value, &code)) {
        set_limit(reader, &level->rate_limit, code);
    } else if (field == LEVEL_LIFE && read_number(reader, "packet-life", value, 0, 63, &number)) {
        set_limit(reader, &level->packet_life, number);
    } else if (field == LEVEL_PKEYS) {
        qos_read_ranges(reader, value, OF_PKEYS, 0, &level->pkeys);
    } else if (!reader->failed) {
        reader_warn(reader, "path-bits is not supported, as in OpenSM");
        qos_read_ranges(reader, value, OF_TCP_PORTS, 0, &ignored);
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
            range_set_add(set, index, index);
    }
}

static void read_rule_field(struct parser *parser, int field, char *value)
{
    struct qos_rule *rule = &parser->qos->rules[parser->qos->rule_count - 1];
    struct reader *reader = parser->reader;

    if (field == RULE_LEVEL) {
        const char *name = only_name(reader, value, rule->level != NO_LEVEL);

        rule->level = name ? qos_find_level(parser, name) : NO_LEVEL;
        if (name && rule->level == NO_LEVEL)
            reader_fail(reader, "no qos-level is named '%s'", name);
    } else if (field == RULE_SOURCE || field == RULE_DESTINATION) {
        read_group_names(parser, value,
                         field == RULE_SOURCE ? &rule->sources : &rule->destinations);
    } else if (field == RULE_SERVICE_IDS) {
        qos_read_ranges(reader, value, OF_SERVICE_IDS, 0, &rule->service_ids);
    } else if (field == RULE_CLASSES) {
        qos_read_ranges(reader, value, OF_CLASSES, 0, &rule->qos_classes);
    } else {
        qos_read_ranges(reader, value, OF_PKEYS, 0, &rule->pkeys);
    }
}

/* By enum section. Every block must have its second field, which is a name. */
static const struct block {
    const char *name[2];
    const char *fields[9];
    void (*read_field)(struct parser *parser, int field, char *value);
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

static void add_block(struct qos_levels *qos, enum section section)
{
    if (section == SECTION_GROUPS)
        qos_add_group(qos);
    else if (section == SECTION_LEVELS)
        qos_add_level(qos);
    else
        qos_add_rule(qos);
}

void qos_read_block(struct parser *parser, enum section section, const char *opening, size_t *at)
{
    const struct block *block = &blocks[section];
    struct reader *reader = parser->reader;
    bool named = false;
    char *line;

    if (qos_read_keyword(reader, "keyword", opening, block->name) < 0)
        return;
    add_block(parser->qos, section);
    reader_emit(reader, "  %s\n", block->name[0]);
    while ((line = qos_next_line(parser, section, at)) && strchr(line, ':')) {
        int field = qos_read_keyword(reader, "field", text_cut(&line, ":"), block->fields);

        if (field <= FIELD_USE)
            continue;
        named |= field == FIELD_USE + 1;
        reader_emit(reader, "    %s:", block->fields[field]);
        block->read_field(parser, field, text_trim(line));
        reader_emit(reader, "\n");
    }
    if (!line || !qos_is_end_of(reader, line, block->name[0]))
        reader_fail(reader, "expected 'FIELD: VALUE' or 'end-%s'", block->name[0]);
    if (!named)
        reader_fail(reader, "the %s needs '%s:'", block->name[0], block->fields[FIELD_USE + 1]);
    reader_emit(reader, "  end-%s\n", block->name[0]);
}
