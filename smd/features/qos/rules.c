#include "smd/features/qos/rules.h"

#include "base/compare.h"

struct port_group *qos_add_group(struct qos_levels *qos)
{
    qos->groups = xreallocarray(qos->groups, qos->group_count + 1, sizeof(*qos->groups));
    qos->groups[qos->group_count] = (struct port_group){0};
    return &qos->groups[qos->group_count++];
}

struct qos_level *qos_add_level(struct qos_levels *qos)
{
    qos->levels = xreallocarray(qos->levels, qos->level_count + 1, sizeof(*qos->levels));
    qos->levels[qos->level_count] = (struct qos_level){
        .sl = QOS_UNSET, .mtu_limit = QOS_UNSET, .rate_limit = QOS_UNSET, .packet_life = QOS_UNSET};
    return &qos->levels[qos->level_count++];
}

struct qos_rule *qos_add_rule(struct qos_levels *qos)
{
    qos->rules = xreallocarray(qos->rules, qos->rule_count + 1, sizeof(*qos->rules));
    qos->rules[qos->rule_count] = (struct qos_rule){.level = NO_LEVEL};
    return &qos->rules[qos->rule_count++];
}

void range_set_add(struct range_set *set, uint64_t first, uint64_t last)
{
    /* The array doubles whenever its count reaches a power of two. */
    if ((set->count & (set->count - 1)) == 0)
        set->ranges = xreallocarray(set->ranges, MAX(2 * set->count, 1), sizeof(*set->ranges));
    set->ranges[set->count++] = (struct range){first, last};
}

void range_set_add_pkeys(struct range_set *set, uint16_t first, uint16_t last)
{
    if (first < PKEY_FULL)
        range_set_add(set, first, MIN(last, PKEY_BASE));
    if (last >= PKEY_FULL)
        range_set_add(set, MAX(first, PKEY_FULL) & PKEY_BASE, last & PKEY_BASE);
}

static int compare_starts(const void *a, const void *b)
{
    const struct range *left = a, *right = b;

    return COMPARE(left->first, right->first);
}

static void range_set_settle(struct range_set *set)
{
    size_t kept = 0;

    if (set->count == 0)
        return;
    qsort(set->ranges, set->count, sizeof(*set->ranges), compare_starts);
    for (size_t i = 1; i < set->count; i++) {
        if (set->ranges[i].first <= set->ranges[kept].last)
            set->ranges[kept].last = MAX(set->ranges[kept].last, set->ranges[i].last);
        else
            set->ranges[++kept] = set->ranges[i];
    }
    set->count = kept + 1;
}

static int compare_to_range(const void *key, const void *element)
{
    uint64_t value = *(const uint64_t *)key;
    const struct range *range = element;

    return (value > range->last) - (value < range->first);
}

bool range_set_has(const struct range_set *set, uint64_t value)
{
    return set->count &&
           bsearch(&value, set->ranges, set->count, sizeof(*set->ranges), compare_to_range);
}

static void for_each_set(struct qos_levels *levels, void (*visit)(struct range_set *set))
{
    for (size_t i = 0; i < levels->group_count; i++) {
        visit(&levels->groups[i].guids);
        visit(&levels->groups[i].pkeys);
    }
    for (size_t i = 0; i < levels->level_count; i++)
        visit(&levels->levels[i].pkeys);
    for (size_t i = 0; i < levels->rule_count; i++) {
        visit(&levels->rules[i].sources);
        visit(&levels->rules[i].destinations);
        visit(&levels->rules[i].service_ids);
        visit(&levels->rules[i].qos_classes);
        visit(&levels->rules[i].pkeys);
    }
}

void qos_rules_settle(struct qos_levels *levels)
{
    for_each_set(levels, range_set_settle);
}

static void range_set_free(struct range_set *set)
{
    free(set->ranges);
}

void qos_rules_free(struct qos_levels *levels)
{
    for_each_set(levels, range_set_free);
    for (size_t i = 0; i < levels->group_count; i++) {
        for (size_t j = 0; j < levels->groups[i].port_name_count; j++)
            free(levels->groups[i].port_names[j]);
        free(levels->groups[i].port_names);
        free(levels->groups[i].name);
    }
    for (size_t i = 0; i < levels->level_count; i++)
        free(levels->levels[i].name);
    free(levels->groups);
    free(levels->levels);
    free(levels->rules);
}
