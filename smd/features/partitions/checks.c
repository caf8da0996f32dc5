#include "smd/features/partitions/checks.h"

#include "smd/features/partitions/settings.h"
#include "smd/ib/mgid.h"

void partition_checks_statement(struct partition_checks *checks, const struct partition *partition,
                                const char *name)
{
    const struct partition *list = policy_partitions(checks->policy)->list;
    size_t index = (size_t)(partition - list);

    if (!checks->line[index])
        checks->line[index] = checks->reader->line;
    if (*name && !checks->name[index]) {
        size_t other = name_index_find(&checks->names, name).exact;

        if (other != NOT_NAMED)
            reader_warn_once(checks->reader,
                             "'%s' also names P_Key 0x%04x, on line %u: they stay two partitions",
                             name, list[other].pkey, checks->line[other]);
        checks->name[index] = name;
        name_index_add(&checks->names, name, index);
    } else if (*name && strcasecmp(checks->name[index], name) != 0) {
        reader_warn_once(checks->reader,
                         "'%s' and '%s' have the same P_Key, 0x%04x, whose top bit does not count: "
                         "their members are in one partition",
                         checks->name[index], name, partition->pkey);
    }
}

/* Linux's first IPoIB interface uses the P_Key at index 0, and cannot make its broadcast group. */
static void check_broadcast_groups(const struct partition_checks *checks)
{
    const struct partitions *partitions = policy_partitions(checks->policy);
    bool has_broadcast[PARTITIONS_MAX] = {0}, carries_ip[PARTITIONS_MAX] = {0};
    bool default_is_first = true;

    for (size_t i = 0; i < partitions->group_count; i++) {
        const struct policy_group *group = &partitions->groups[i];
        ptrdiff_t index = policy_partition(checks->policy, group->pkey) - partitions->list;

        has_broadcast[index] |= mgid_is_broadcast(group->mgid);
        carries_ip[index] |= mgid_is_ipoib(group->mgid);
    }
    for (size_t i = 0; i < partitions->rule_count; i++) {
        const struct partition_rule *rule = &partitions->rules[i];

        carries_ip[rule->partition] |= rule->index0;
        if (rule->index0 && (rule->who == WHO_ALL || rule->who == NODE_ADAPTER))
            default_is_first = false;
    }
    carries_ip[0] |= default_is_first;
    for (size_t i = 0; i < partitions->count; i++) {
        checks->reader->line = checks->line[i];
        if (carries_ip[i] && !has_broadcast[i])
            reader_warn(checks->reader,
                        "partition %s lacks the ipoib flag, so it has no broadcast group, and "
                        "every IPoIB join in it fails",
                        partitions->list[i].name);
    }
}

void partition_checks_finish(struct partition_checks *checks)
{
    if (!checks->reader->failed && partitions_settings(checks->policy)->groups_apply)
        check_broadcast_groups(checks);
    name_index_clear(&checks->names);
}
