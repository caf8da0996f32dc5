#include "smd/features/partitions/parse.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "smd/config/name_index.h"
#include "smd/features/partitions/checks.h"
#include "smd/features/partitions/flags.h"
#include "smd/features/partitions/settings.h"
#include "smd/ib/mgid.h"

#define GROUPS_MAX 8192
#define RULES_MAX 1000000

/* By their WHO_ values, then one that names no port. */
static const char *const keywords[] = {"ALL",  "ALL_CAS",  "ALL_SWITCHES", "ALL_ROUTERS",
                                       "SELF", "ALL_VCAS", "NONE",         NULL};
enum {
    KEYWORD_NONE = WHO_VIRTUAL + 1
};

static const uint8_t broadcast_mgid[16] = {0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, 0,    0,
                                           0,    0,    0,    0,    0xff, 0xff, 0xff, 0xff};

static const struct line_habits partitions_habits = {
    .length_max = 4094, .failure = "drops the whole file, and lets every port talk to every other"};

struct parser {
    struct reader *reader;
    const struct policy *policy;
    struct partitions *partitions;
    struct name_index names;
    size_t group_capacity, rule_capacity;
    uint16_t last_generated;
    struct partition_checks checks;

    /* The statement that is open, if any. */
    struct partition *partition;
    struct partition_flags flags;
    unsigned last_line;
};

/* Of two definitions of a group the first counts. */
static void add_group(struct parser *parser, const struct policy_group *group)
{
    struct partitions *partitions = parser->partitions;
    const struct policy_group *first = policy_group(parser->policy, group->mgid);

    if (first) {
        char mgid[INET6_ADDRSTRLEN];

        if (memcmp(first, group, sizeof(*group)) != 0)
            reader_warn(parser->reader, "group %s is defined above with other flags, which stay",
                        inet_ntop(AF_INET6, group->mgid, mgid, sizeof(mgid)));
        return;
    }
    if (partitions->group_count == GROUPS_MAX) {
        reader_fail(parser->reader, "more than %d groups", GROUPS_MAX);
        return;
    }
    sorted_insert(&partitions->by_mgid, xmemdup(group, sizeof(*group)), GID_SIZE);
    partitions->groups = grow(partitions->groups, &parser->group_capacity,
                              partitions->group_count + 1, sizeof(*group));
    partitions->groups[partitions->group_count++] = *group;
}

static void add_group_in_each_scope(struct parser *parser, const uint8_t *mgid,
                                    const struct partition_flags *flags)
{
    struct policy_group group = flags->group;
    unsigned scopes = flags->scopes ? flags->scopes : 1 << SCOPE_LINK_LOCAL;

    memcpy(group.mgid, mgid, sizeof(group.mgid));
    group.pkey = parser->partition->pkey | PKEY_FULL;
    if (mgid_is_ipoib(mgid)) {
        ib_set(group.mgid, MGID_PKEY, group.pkey);
        if (group.qkey == 0)
            group.qkey = IPOIB_QKEY;
    }
    for (group.scope = 1; group.scope < 16; group.scope++) {
        ib_set(group.mgid, MGID_SCOPE, group.scope);
        group.hop_limit = group.scope == SCOPE_LINK_LOCAL ? 0 : 255;
        if (scopes >> group.scope & 1)
            add_group(parser, &group);
    }
}

/* Hosts join with the values of the broadcast group, and could not join one that differs. */
static bool suits_ipoib(const struct parser *parser, const uint8_t *mgid,
                        const struct partition_flags *flags)
{
    uint64_t pkey = ib_get(mgid, MGID_PKEY);

    return (pkey == 0 || pkey == (parser->partition->pkey | PKEY_FULL) ||
            memcmp(mgid, broadcast_mgid, sizeof(broadcast_mgid)) == 0) &&
           flags->group.rate == parser->flags.group.rate &&
           flags->group.mtu == parser->flags.group.mtu;
}

static void read_group(struct parser *parser, const char *address, char *flag_list)
{
    struct reader *reader = parser->reader;
    struct partition_flags flags = parser->flags;
    char canonical[INET6_ADDRSTRLEN];
    uint8_t mgid[16];

    if (inet_pton(AF_INET6, address, mgid) != 1 || mgid[0] != MGID_MARK_VALUE) {
        reader_fail(reader, "bad mgid '%.64s': write it like ff12:401b::1", address);
        return;
    }
    reader_emit(reader, "  mgid=%s", inet_ntop(AF_INET6, mgid, canonical, sizeof(canonical)));
    flags.group.tclass = 0; /* the one flag that OpenSM does not pass down */
    if (!read_partition_flags(reader, flag_list, true, &flags))
        return;
    reader_emit(reader, "\n");
    if (mgid_is_ipoib(mgid) && !suits_ipoib(parser, mgid, &flags))
        reader_warn(reader, "%s is left out: an IP group needs its partition's P_Key, rate and mtu",
                    canonical);
    else
        add_group_in_each_scope(parser, mgid, &flags);
}

static void add_rule(struct parser *parser, struct partition_rule rule)
{
    struct partitions *partitions = parser->partitions;

    if (partitions->rule_count == RULES_MAX) {
        reader_fail(parser->reader, "more than %d members", RULES_MAX);
        return;
    }
    rule.order = (uint32_t)partitions->rule_count;
    partitions->rules =
        grow(partitions->rules, &parser->rule_capacity, partitions->rule_count + 1, sizeof(rule));
    partitions->rules[partitions->rule_count++] = rule;
}

static void read_member(struct parser *parser, const char *name, const char *kind)
{
    struct reader *reader = parser->reader;
    enum membership membership = parser->flags.defmember;
    struct partition_rule rule = {
        .partition = (uint16_t)(parser->partition - parser->partitions->list),
        .index0 = parser->flags.index0,
        .who = WHO_GUID,
    };

    if (isdigit((unsigned char)*name)) {
        if (!read_guid(reader, name, &rule.guid))
            return;
        reader_emit(reader, "  0x%016" PRIx64, rule.guid);
    } else {
        int keyword = read_word(reader, "member", name, keywords);

        if (keyword >= 0 && keyword != WHO_VIRTUAL)
            spelling_check_word(reader, name, keywords[keyword], partitions_habits.failure);
        if (keyword < 0 || keyword >= KEYWORD_NONE)
            return;
        rule.who = (uint8_t)keyword;
        reader_emit(reader, "  %s", keywords[keyword]);
    }
    if (kind && !read_membership(reader, kind, &membership))
        return;
    reader_emit(reader, "=%s\n", membership_name(membership));
    rule.membership = (uint8_t)membership;
    add_rule(parser, rule);
}

static void fail_unfinished(struct parser *parser)
{
    parser->reader->line = parser->last_line;
    reader_fail(parser->reader, "missing ';' at the end of partition %s", parser->partition->name);
}

/* A colon outside an MGID starts another statement. Colons within a GUID get their own message. */
static bool starts_statement(const char *list)
{
    const char *colon = strchr(list, ':');
    uint8_t address[16];
    char padded[32];

    if (!colon)
        return false;
    const char *group = strcasestr(list, "mgid");
    snprintf(padded, sizeof(padded), "::%.19s", list);
    return (!group || colon < group) && inet_pton(AF_INET6, padded, address) != 1;
}

static void read_members(struct parser *parser, char *list)
{
    if (starts_statement(list))
        fail_unfinished(parser);
    while (list && !parser->reader->failed) {
        char *value = text_cut(&list, ",");
        const char *name = text_cut(&value, "=");

        if (value && strcasecmp(name, "mgid") == 0) {
            spelling_check_word(parser->reader, name, "mgid", partitions_habits.failure);
            read_group(parser, text_trim(value), list);
            return;
        }
        if (*name || value)
            read_member(parser, name, value ? text_trim(value) : NULL);
    }
}

static struct partition *add_partition(struct parser *parser, const char *name, uint16_t pkey)
{
    struct partitions *partitions = parser->partitions;

    if (partitions->count == PARTITIONS_MAX) {
        reader_fail(parser->reader, "more than %d partitions", PARTITIONS_MAX);
        return NULL;
    }
    partitions->list =
        xreallocarray(partitions->list, partitions->count + 1, sizeof(*partitions->list));
    struct partition *partition = &partitions->list[partitions->count++];
    *partition = (struct partition){.pkey = pkey};
    if (*name)
        snprintf(partition->name, sizeof(partition->name), "%s", name);
    else
        snprintf(partition->name, sizeof(partition->name), "%04x", pkey);
    partitions->places[pkey] = (uint16_t)partitions->count;
    name_index_add(&parser->names, partition->name, partitions->count - 1);
    return partition;
}

static struct partition *partition_by_name(struct parser *parser, const char *name)
{
    struct partitions *partitions = parser->partitions;
    struct named named = name_index_find(&parser->names, name);

    if (named.exact != NOT_NAMED)
        return &partitions->list[named.exact];
    if (named.last_similar != NOT_NAMED) {
        const struct partition *similar = &partitions->list[named.last_similar];

        reader_fail(parser->reader, "is '%s' the partition '%s'? Give its P_Key: %s=0x%04x", name,
                    similar->name, name, similar->pkey);
        return NULL;
    }
    do
        parser->last_generated++;
    while (policy_partition(parser->policy, parser->last_generated));

    struct partition *partition = add_partition(parser, name, parser->last_generated);
    if (partition) {
        partition->pkey_is_chosen = true;
        reader_warn(parser->reader,
                    "partition %s gets P_Key 0x%04x, which edits above it can change: write it in",
                    partition->name, partition->pkey);
    }
    return partition;
}

static struct partition *partition_by_pkey(struct parser *parser, const char *name, uint16_t pkey)
{
    uint16_t place = parser->partitions->places[pkey];
    if (!place)
        return add_partition(parser, name, pkey);

    struct partition *partition = &parser->partitions->list[place - 1];
    if (partition->pkey_is_chosen && strcasecmp(partition->name, name) != 0) {
        reader_fail(parser->reader, "P_Key 0x%04x was chosen for partition %s: give that its own",
                    pkey, partition->name);
        return NULL;
    }
    return partition;
}

static struct partition *read_identity(struct parser *parser, char *number)
{
    const char *name = text_cut(&number, "=");
    const char *pkey_text = number ? text_trim(number) : "0";
    uint64_t pkey;

    if (!number && isdigit((unsigned char)*name)) {
        pkey_text = name;
        name = "";
    }
    if (strlen(name) >= sizeof(parser->partition->name) || strchr(name, '#')) {
        reader_fail(parser->reader, "bad partition name: use at most %zu bytes, and no '#'",
                    sizeof(parser->partition->name) - 1);
        return NULL;
    }
    if (!text_to_number(pkey_text, &pkey) || pkey > UINT16_MAX) {
        reader_fail(parser->reader, "bad P_Key '%.64s': use 0x0001 to 0xffff", pkey_text);
        return NULL;
    }
    pkey &= PKEY_BASE;

    struct partition *partition =
        pkey ? partition_by_pkey(parser, name, (uint16_t)pkey) : partition_by_name(parser, name);
    if (partition)
        partition_checks_statement(&parser->checks, partition, name);
    return partition;
}

static void open_statement(struct parser *parser, char *header)
{
    struct reader *reader = parser->reader;
    struct partition *partition = read_identity(parser, text_cut(&header, ","));

    if (!partition)
        return;
    parser->partition = partition;
    parser->flags =
        (struct partition_flags){.group = {.mtu = GROUP_DEFAULT_MTU, .rate = GROUP_DEFAULT_RATE},
                                 .defmember = MEMBER_LIMITED};
    reader_emit(reader, "%s=0x%04x", partition->name, partition->pkey);
    if (!read_partition_flags(reader, header, false, &parser->flags))
        return;
    reader_emit(reader, ":\n");
    if (!partitions_settings(parser->policy)->sls_apply && parser->flags.group.sl != 0) {
        reader_warn(reader, "partition %s uses SL 0: its sl needs 'qos TRUE'", partition->name);
        parser->flags.group.sl = 0;
    }
    partition->sl = parser->flags.group.sl;
    if (parser->flags.ipoib) {
        partition->ipoib = true;
        add_group_in_each_scope(parser, broadcast_mgid, &parser->flags);
    }
}

/* Text from within one line and one statement. */
static void read_piece(struct parser *parser, char *piece)
{
    if (!parser->partition) {
        char *header = text_cut(&piece, ":");

        if (!piece) {
            reader_fail(parser->reader, "missing ':': write 'NAME=PKEY, FLAGS : MEMBERS ;'");
            return;
        }
        parser->last_line = parser->reader->line;
        open_statement(parser, header);
    }
    if (parser->partition)
        read_members(parser, text_trim(piece));
    parser->last_line = parser->reader->line;
}

void partitions_parse(struct policy *policy, struct reader *reader)
{
    struct parser parser = {.reader = reader,
                            .policy = policy,
                            .partitions = policy->parsed[PART_PARTITIONS],
                            .checks = {.policy = policy, .reader = reader}};
    size_t statements = 0;

    reader->habits = &partitions_habits;
    parser.partitions->places = xcalloc(PKEY_BASE + 1, sizeof(*parser.partitions->places));
    add_partition(&parser, "Default", PKEY_BASE);
    add_rule(&parser, (struct partition_rule){.who = WHO_ALL, .membership = MEMBER_LIMITED});
    for (char *line; (line = reader_line(reader));) {
        while (line && !reader->failed) {
            char *piece = text_cut(&line, ";");

            if (*piece)
                read_piece(&parser, piece);
            if (line && parser.partition) {
                reader_emit(reader, ";\n");
                parser.partition = NULL;
                statements++;
            }
        }
    }
    if (parser.partition && !reader->failed)
        fail_unfinished(&parser);
    if (statements == 0) {
        reader->line = MAX(reader->line, 1);
        reader_fail(reader, "the file defines no partition: for an open fabric, write '%s'",
                    OPEN_PARTITIONS);
    }
    name_index_clear(&parser.names);
    partition_rules_settle(parser.partitions);
    partition_checks_finish(&parser.checks);
}

void partitions_clear(void *parsed)
{
    struct partitions *partitions = parsed;

    free(partitions->list);
    free(partitions->groups);
    free(partitions->rules);
    free(partitions->places);
    sorted_free_all(&partitions->by_mgid);
}
