#include "smd/features/partitions/checks.h"

#include "smd/config/name_index.h"
#include "smd/features/partitions/rules.h"
#include "smd/features/partitions/settings.h"
#include "smd/ib/mgid.h"

/* What is known of one partition. */
struct facts {
    const char *name; /* the first that the file gave it */
    unsigned line;    /* of its first statement; 0 for the default one, if it has none */
    bool has_broadcast, has_ip_group, is_at_index0;
};

struct partition_checks {
    const struct policy *policy;
    struct reader *reader;
    struct name_index names;
    struct facts of[PARTITIONS_MAX]; /* by index */
};

struct partition_checks *partition_checks_start(const struct policy *policy, struct reader *reader)
{
    if (!reader->origin.warnings)
        return NULL;

    struct partition_checks *checks = xcalloc(1, sizeof(*checks));
    checks->policy = policy;
    checks->reader = reader;
    return checks;
}

static void check_name_is_new(const struct partition_checks *checks, const char *name)
{
    const struct partitions *partitions = policy_partitions(checks->policy);
    size_t other = name_index_find(&checks->names, name).exact;

    if (other != NOT_NAMED)
        reader_warn_once(checks->reader,
                         "'%s' also names P_Key 0x%04x, on line %u: they stay two partitions", name,
                         partitions->list[other].pkey, checks->of[other].line);
}

void partition_checks_statement(struct partition_checks *checks, const struct partition *partition,
                                const char *name)
{
    if (!checks)
        return;

    struct facts *facts = &checks->of[partition - policy_partitions(checks->policy)->list];
    if (!facts->line)
        facts->line = checks->reader->line;
    if (*name && !facts->name) {
        check_name_is_new(checks, name);
        facts->name = name;
        name_index_add(&checks->names, name, (size_t)(facts - checks->of));
    } else if (*name && strcasecmp(facts->name, name) != 0) {
        reader_warn_once(checks->reader,
                         "'%s' and '%s' have the same P_Key, 0x%04x, whose top bit does not count: "
                         "their members are in one partition",
                         facts->name, name, partition->pkey);
    }
}

static void note_groups(struct partition_checks *checks)
{
    const struct partitions *partitions = policy_partitions(checks->policy);

    for (size_t i = 0; i < partitions->group_count; i++) {
        const struct policy_group *group = &partitions->groups[i];
        struct facts *facts =
            &checks->of[policy_partition(checks->policy, group->pkey) - partitions->list];

        facts->has_broadcast |= mgid_is_broadcast(group->mgid);
        facts->has_ip_group |= mgid_is_ipoib(group->mgid);
    }
}

static void note_index0(struct partition_checks *checks)
{
    const struct partitions *partitions = policy_partitions(checks->policy);
    bool takes_every_host = false;

    for (size_t i = 0; i < partitions->rule_count; i++) {
        const struct partition_rule *rule = &partitions->rules[i];

        checks->of[rule->partition].is_at_index0 |= rule->index0;
        takes_every_host |= rule->index0 && (rule->who == WHO_ALL || rule->who == NODE_ADAPTER);
    }
    checks->of[0].is_at_index0 |= !takes_every_host;
}

/* Linux's first IPoIB interface uses the P_Key at index 0, and cannot make its broadcast group. */
static void check_broadcast_groups(struct partition_checks *checks)
{
    const struct partitions *partitions = policy_partitions(checks->policy);

    note_groups(checks);
    note_index0(checks);
    for (size_t i = 0; i < partitions->count; i++) {
        const struct facts *facts = &checks->of[i];

        checks->reader->line = facts->line;
        if (!facts->has_broadcast && (facts->is_at_index0 || facts->has_ip_group))
            reader_warn(checks->reader,
                        "partition %s lacks the ipoib flag, so it has no broadcast group, and "
                        "every IPoIB join in it fails",
                        partitions->list[i].name);
    }
}

void partition_checks_finish(struct partition_checks *checks)
{
    if (!checks)
        return;
    if (!checks->reader->failed && partitions_settings(checks->policy)->groups_apply)
        check_broadcast_groups(checks);
    name_index_clear(&checks->names);
    free(checks);
}
