#include "smd/features/partitions/partitions.h"

#include "base/compare.h"
#include "smd/core/cluster.h"
#include "smd/features/partitions/settings.h"
#include "smd/sa/access.h"
#include "smd/topology/topology.h"

#define DEFAULT_PARTITION 0 /* its index */

static int compare_subjects(const struct partition_rule *a, const struct partition_rule *b)
{
    if (a->who != b->who)
        return a->who - b->who;
    return a->guid != b->guid ? COMPARE(a->guid, b->guid) : a->partition - b->partition;
}

static int compare_rules(const void *a, const void *b)
{
    const struct partition_rule *left = a, *right = b;
    int order = compare_subjects(left, right);

    return order ? order : COMPARE(left->order, right->order);
}

void partition_rules_settle(struct partitions *partitions)
{
    struct partition_rule *rules = partitions->rules;
    size_t kept = 0;

    qsort(rules, partitions->rule_count, sizeof(*rules), compare_rules);
    for (size_t i = 0; i < partitions->rule_count; i++)
        if (i + 1 == partitions->rule_count || compare_subjects(&rules[i], &rules[i + 1]) != 0)
            rules[kept++] = rules[i];
    partitions->rule_count = kept;
}

const struct partition *policy_partition(const struct policy *policy, uint16_t pkey)
{
    uint16_t place = policy_partitions(policy)->places[pkey & PKEY_BASE];

    return place ? &policy_partitions(policy)->list[place - 1] : NULL;
}

const struct partition *file_partition(const struct fabric *fabric, const struct policy *policy,
                                       uint16_t pkey)
{
    const struct tenant *tenant = fabric && policy->found ? tenant_find(fabric, pkey) : NULL;

    return tenant && tenant->record ? NULL : policy_partition(policy, pkey);
}

struct policy_port policy_port_of(const struct fabric *fabric, uint64_t guid)
{
    const struct port *port = topology_port(fabric->topology, guid);

    return (struct policy_port){.guid = guid,
                                .type = port ? port->node->type : NODE_ADAPTER,
                                .is_member = cluster_has_port(fabric, guid),
                                .is_virtual = !port && guid_owner(fabric, guid).pkeys.list,
                                .fabric = fabric};
}

const struct policy_group *policy_group(const struct policy *policy, const uint8_t *mgid)
{
    return sorted_find(&policy_partitions(policy)->by_mgid, mgid, GID_SIZE);
}

/* The first rule for a subject, in this partition or a later one. */
static const struct partition_rule *first_rule(const struct partitions *partitions,
                                               const struct partition_rule *subject)
{
    size_t low = 0, high = partitions->rule_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare_subjects(&partitions->rules[middle], subject) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == partitions->rule_count)
        return NULL;
    const struct partition_rule *rule = &partitions->rules[low];
    return rule->who == subject->who && rule->guid == subject->guid ? rule : NULL;
}

bool policy_lists_guid(const struct policy *policy, uint64_t guid)
{
    return first_rule(policy_partitions(policy),
                      &(struct partition_rule){.who = WHO_GUID, .guid = guid});
}

/* The rules are in order of GUID. */
struct guid_list policy_listed_guids(const struct policy *policy)
{
    const struct partitions *partitions = policy_partitions(policy);
    struct guid_list list = {xcalloc(partitions->rule_count, sizeof(*list.guids)), 0};

    for (size_t i = 0; i < partitions->rule_count; i++) {
        const struct partition_rule *rule = &partitions->rules[i];

        if (rule->who == WHO_GUID && (!list.count || list.guids[list.count - 1] != rule->guid))
            list.guids[list.count++] = rule->guid;
    }
    return list;
}

/* A port's rules are four runs, one for each way to name it, and each is in order of partition. */
struct runs {
    const struct partition_rule *next[4], *end;
    size_t count; /* of those that have rules left */
};

static struct runs runs_from(const struct partitions *partitions, const struct policy_port *port,
                             uint16_t partition)
{
    const struct partition_rule subjects[] = {
        {.partition = partition, .who = WHO_ALL},
        {.partition = partition, .who = port->is_virtual ? WHO_VIRTUAL : (uint8_t)port->type},
        {.partition = partition, .who = WHO_GUID, .guid = port->guid},
        {.partition = partition, .who = WHO_SELF},
    };
    struct runs runs = {.end = partitions->rules + partitions->rule_count};

    for (size_t i = 0; i < COUNT_OF(subjects) - !port->is_member; i++) {
        runs.next[runs.count] = first_rule(partitions, &subjects[i]);
        runs.count += runs.next[runs.count] != NULL;
    }
    return runs;
}

/* The rule that counts in the port's next partition, or NULL. */
static const struct partition_rule *next_rule(struct runs *runs)
{
    const struct partition_rule *best = NULL;

    for (size_t i = 0; i < runs->count; i++) {
        const struct partition_rule *rule = runs->next[i];

        if (!best || rule->partition < best->partition ||
            (rule->partition == best->partition && rule->order > best->order))
            best = rule;
    }
    for (size_t i = runs->count; i-- > 0;) {
        const struct partition_rule *rule = runs->next[i];

        assert(rule && best);
        if (rule->partition != best->partition)
            continue;
        if (rule + 1 < runs->end && rule[1].who == rule->who && rule[1].guid == rule->guid)
            runs->next[i]++;
        else
            runs->next[i] = runs->next[--runs->count];
    }
    return best;
}

static enum membership granted(const struct policy *policy, const struct policy_port *port,
                               const struct partition_rule *rule)
{
    if (rule->membership == MEMBER_BOTH)
        return partitions_settings(policy)->allow_both_pkeys ? MEMBER_BOTH : MEMBER_FULL;
    /* Any node may become master, and limited members reach only full ones. */
    if (rule->partition == DEFAULT_PARTITION && port->is_member)
        return MEMBER_FULL;
    return rule->membership;
}

const struct partition_rule *policy_rule_for(const struct policy *policy,
                                             const struct policy_port *port, uint16_t pkey)
{
    const struct partition *partition = file_partition(port->fabric, policy, pkey);

    if (!partition)
        return NULL;
    uint16_t index = (uint16_t)(partition - policy_partitions(policy)->list);
    struct runs runs = runs_from(policy_partitions(policy), port, index);
    const struct partition_rule *rule = next_rule(&runs);
    return rule && rule->partition == index ? rule : NULL;
}

bool policy_admits_member(const struct fabric *fabric, const struct policy *policy,
                          const struct tenant_member *member)
{
    return tenant_member_counts(member) &&
           !file_partition(fabric, policy, member->tenant->partition.pkey);
}

enum membership policy_membership(const struct policy *policy, const struct policy_port *port,
                                  uint16_t pkey)
{
    const struct partition_rule *rule = policy_rule_for(policy, port, pkey);
    const struct tenant_member *member =
        !rule && port->fabric ? tenant_member_find(port->fabric, pkey, port->guid) : NULL;

    if (policy_admits_member(port->fabric, policy, member))
        return member->record->limited ? MEMBER_LIMITED : MEMBER_FULL;
    return rule ? granted(policy, port, rule) : MEMBER_NONE;
}

/* No table has room for what a set has not. */
static void add_tenants(const struct policy *policy, const struct policy_port *port,
                        struct pkey_set *set)
{
    const struct sorted *members = tenant_members_with_guid(port->fabric, port->guid);
    uint64_t index0_since = 0;

    for (size_t i = 0; i < members->count && set->count < COUNT_OF(set->pkeys); i++) {
        const struct tenant_member *member = members->items[i];
        uint16_t pkey = member->tenant->partition.pkey | (member->record->limited ? 0 : PKEY_FULL);

        if (!policy_admits_member(port->fabric, policy, member))
            continue;
        set->pkeys[set->count++] = pkey;
        if (member->record->index0 && member->record->since >= index0_since) {
            set->index0 = pkey;
            index0_since = member->record->since;
        }
    }
}

void policy_port_pkeys(const struct policy *policy, const struct policy_port *port,
                       struct pkey_set *set)
{
    const struct partitions *partitions = policy_partitions(policy);
    struct runs runs = runs_from(partitions, port, DEFAULT_PARTITION);
    uint32_t index0_order = 0;

    set->count = 0;
    set->index0 = 0;
    for (const struct partition_rule *rule; (rule = next_rule(&runs));) {
        enum membership membership = granted(policy, port, rule);
        uint16_t base = partitions->list[rule->partition].pkey;
        uint16_t pkey = membership == MEMBER_LIMITED ? base : base | PKEY_FULL;

        if (!file_partition(port->fabric, policy, base))
            continue;
        set->pkeys[set->count++] = pkey;
        if (membership == MEMBER_BOTH)
            set->pkeys[set->count++] = base;
        if (rule->index0 && rule->order > index0_order) {
            set->index0 = pkey;
            index0_order = rule->order;
        }
    }
    if (port->fabric)
        add_tenants(policy, port, set);
}
