/*
 * Finds the first QoS rule that a path query matches, without going through the rules. Each part of
 * a query meets a set of rules, which is looked up once and then remembered, and the answer is the
 * first rule that is in all of those sets.
 */
#include "smd/features/qos/levels.h"

#include <ctype.h>
#include <xxhash.h>

#include "base/bits.h"
#include "smd/features/qos/settings.h"

#define MEMO_BYTES_MAX ((size_t)64 << 20)
#define MEMOS_MAX 131072 /* every port at both ends, and more */

struct memo {
    uint64_t role;    /* of a port: all that counts beside its GUID */
    uint64_t rules[]; /* a set of rules, up to the last rule's word */
};

struct qos_level *qos_add_level(struct qos_levels *qos)
{
    qos->levels = xreallocarray(qos->levels, qos->level_count + 1, sizeof(*qos->levels));
    qos->levels[qos->level_count] = (struct qos_level){
        .sl = QOS_UNSET, .mtu_limit = QOS_UNSET, .rate_limit = QOS_UNSET, .packet_life = QOS_UNSET};
    return &qos->levels[qos->level_count++];
}

uint64_t qos_hash_of_name(const char *port_name)
{
    char folded[PORT_NAME_SIZE];
    size_t length = strnlen(port_name, sizeof(folded));

    for (size_t i = 0; i < length; i++)
        folded[i] = (char)tolower((unsigned char)port_name[i]);
    return XXH3_64bits(folded, length);
}

static size_t set_size(const struct qos_levels *qos)
{
    return (SUMMARY_WORDS + (qos->rule_count + 63) / 64) * sizeof(uint64_t);
}

static void summarise(const struct qos_levels *qos, uint64_t *set)
{
    for (unsigned word = 0; word * 64 < qos->rule_count; word++)
        if (set[SUMMARY_WORDS + word])
            bit_set(set, word);
}

void qos_levels_settle(struct qos_levels *qos)
{
    for (size_t i = 0; i < qos->level_count; i++)
        range_set_settle(&qos->levels[i].pkeys);
    for (int trait = 0; trait < TRAIT_COUNT; trait++)
        range_set_settle(&qos->groups[trait]);
    for (int by = 0; by < CRITERION_COUNT; by++) {
        uint64_t *indifferent = qos->indifferent[by] + SUMMARY_WORDS;

        range_set_settle(&qos->rules[by]);
        for (unsigned rule = 0; rule < qos->rule_count; rule++)
            bit_set(indifferent, rule);
        for (size_t i = 0; i < qos->rules[by].count; i++)
            bit_clear(indifferent, qos->rules[by].ranges[i].owner);
        summarise(qos, qos->indifferent[by]);
    }
    summarise(qos, qos->either_end);
}

static void forget_memos(struct qos_levels *qos)
{
    for (int by = 0; by < CRITERION_COUNT; by++)
        guid_table_free_all(&qos->memos[by]);
    qos->memo_count = 0;
}

void qos_levels_clear(void *parsed)
{
    struct qos_levels *qos = parsed;

    forget_memos(qos);
    for (size_t i = 0; i < qos->level_count; i++)
        free(qos->levels[i].pkeys.ranges);
    for (int trait = 0; trait < TRAIT_COUNT; trait++)
        free(qos->groups[trait].ranges);
    for (int by = 0; by < CRITERION_COUNT; by++)
        free(qos->rules[by].ranges);
    free(qos->levels);
}

/* Returns how many there are. */
static size_t list_bits(const uint64_t *bits, size_t words, uint64_t *list)
{
    size_t count = 0;

    for (size_t i = 0; i < words; i++)
        for (uint64_t word = bits[i]; word; word &= word - 1)
            list[count++] = i * 64 + (unsigned)__builtin_ctzll(word);
    return count;
}

static size_t list_partitions(const struct policy *policy, const struct policy_port *port,
                              uint64_t *list)
{
    uint64_t held[(PKEY_BASE + 1) / 64] = {0};
    struct pkey_set set;

    policy_port_pkeys(policy, port, &set);
    for (size_t i = 0; i < set.count; i++)
        bit_set(held, set.pkeys[i] & PKEY_BASE);
    return list_bits(held, COUNT_OF(held), list);
}

/* The port's records, if any group goes by partition. */
static const struct sorted *tenants_that_count(const struct qos_levels *qos,
                                               const struct policy_port *port)
{
    static const struct sorted none;

    return port->fabric && (qos->groups[TRAIT_PKEY].count || qos->groups[TRAIT_TENANT].count)
               ? tenant_members_with_guid(port->fabric, port->guid)
               : &none;
}

/* `list` has room for any port's partitions, and for all groups. */
static size_t list_groups(const struct policy *policy, const struct policy_port *port,
                          uint64_t *list)
{
    struct qos_levels *qos = policy->parsed[PART_QOS];
    const struct range_set *by = qos->groups;
    uint64_t groups[QOS_RULES_MAX / 64] = {0}, types[] = {GROUP_TYPE_SELF, port->type};

    qos->effort +=
        range_set_find(&by[TRAIT_TYPE], types + !port->is_member, 1 + port->is_member, groups) +
        range_set_find(&by[TRAIT_GUID], &port->guid, 1, groups);
    if (by[TRAIT_NAME].count && port->description) {
        char name[PORT_NAME_SIZE];

        snprintf(name, sizeof(name), "%s/P%u", port->description, port->number);
        qos->effort +=
            range_set_find(&by[TRAIT_NAME], &(uint64_t){qos_hash_of_name(name)}, 1, groups);
    }
    if (by[TRAIT_PKEY].count)
        qos->effort +=
            range_set_find(&by[TRAIT_PKEY], list, list_partitions(policy, port, list), groups);
    for (size_t i = 0; i < tenants_that_count(qos, port)->count; i++) {
        const struct tenant_member *member = tenants_that_count(qos, port)->items[i];

        if (policy_admits_member(port->fabric, policy, member))
            qos->effort += range_set_find(&by[TRAIT_TENANT], &member->tenant->name_hash, 1, groups);
    }
    return list_bits(groups, COUNT_OF(groups), list);
}

static void find_rules(const struct policy *policy, enum qos_criterion by, uint64_t value,
                       const struct policy_port *port, uint64_t *set)
{
    struct qos_levels *qos = policy->parsed[PART_QOS];
    uint64_t groups[MAX(PARTITIONS_MAX, QOS_RULES_MAX)];
    size_t count = port ? list_groups(policy, port, groups) : 1;

    memcpy(set, qos->indifferent[by], set_size(qos));
    qos->effort +=
        range_set_find(&qos->rules[by], port ? groups : &value, count, set + SUMMARY_WORDS);
    summarise(qos, set);
}

static uint64_t role_of(const struct qos_levels *qos, const struct policy_port *port)
{
    uint64_t role = (uint64_t)port->type << 16 | port->is_member << 8 | port->number;
    const struct sorted *members = tenants_that_count(qos, port);

    for (size_t i = 0; i < members->count; i++) {
        const struct tenant_member *member = members->items[i];
        uint64_t tenant[] = {member->tenant->partition.pkey, member->tenant->name_hash};

        if (tenant_member_counts(member))
            role = XXH3_64bits_withSeed(tenant, sizeof(tenant), role);
    }
    if (!qos->groups[TRAIT_NAME].count || !port->description)
        return role;
    return XXH3_64bits_withSeed(port->description, strlen(port->description), role);
}

/* The rules that one part of a query meets. For an end, `value` is the GUID of `port`. */
static const uint64_t *rules_met(const struct policy *policy, enum qos_criterion by, bool given,
                                 uint64_t value, const struct policy_port *port)
{
    struct qos_levels *qos = policy->parsed[PART_QOS];
    if (!given || qos->rules[by].count == 0)
        return qos->indifferent[by];

    uint64_t role = port ? role_of(qos, port) : 0;
    struct memo *memo = guid_table_find(&qos->memos[by], value);
    if (memo && memo->role == role)
        return memo->rules;
    if (!memo) {
        guid_table_add(&qos->memos[by], value, memo = xcalloc(1, sizeof(*memo) + set_size(qos)));
        qos->memo_count++;
    }
    memo->role = role;
    find_rules(policy, by, value, port, memo->rules);
    return memo->rules;
}

/* Of a summary's word, the result names every word that may hold a match. */
static uint64_t matches_in(const struct qos_levels *qos, const uint64_t *const *met, size_t word)
{
    uint64_t source = met[BY_SOURCE][word], destination = met[BY_DESTINATION][word];

    return ((source & destination) | ((source | destination) & qos->either_end[word])) &
           met[BY_SERVICE_ID][word] & met[BY_QOS_CLASS][word] & met[BY_PKEY][word];
}

static size_t level_of_first_match(struct qos_levels *qos, const uint64_t *const *met)
{
    for (size_t i = 0; i < SUMMARY_WORDS; i++)
        for (uint64_t words = matches_in(qos, met, i); words; words &= words - 1) {
            size_t word = i * 64 + (unsigned)__builtin_ctzll(words);
            uint64_t matches = matches_in(qos, met, SUMMARY_WORDS + word);

            qos->effort++;
            if (matches)
                return qos->rule_levels[word * 64 + (unsigned)__builtin_ctzll(matches)];
        }
    return qos->default_level;
}

const struct qos_level *policy_qos_level(const struct policy *policy, const struct qos_query *query)
{
    struct qos_levels *qos = policy->parsed[PART_QOS];

    if (!policy_qos_levels(policy))
        return NULL;
    if (qos->memo_count > MEMOS_MAX || qos->memo_count * set_size(qos) > MEMO_BYTES_MAX)
        forget_memos(qos);

    const uint64_t *met[CRITERION_COUNT] = {
        rules_met(policy, BY_SOURCE, true, query->source.guid, &query->source),
        rules_met(policy, BY_DESTINATION, true, query->destination.guid, &query->destination),
        rules_met(policy, BY_SERVICE_ID, query->has_service_id, query->service_id, NULL),
        rules_met(policy, BY_QOS_CLASS, query->has_qos_class, query->qos_class, NULL),
        rules_met(policy, BY_PKEY, query->has_pkey, query->pkey & PKEY_BASE, NULL),
    };
    return &qos->levels[level_of_first_match(qos, met)];
}

const struct qos_levels *policy_qos_levels(const struct policy *policy)
{
    const struct qos_levels *qos = policy->parsed[PART_QOS];

    return qos_settings(policy)->qos && qos->level_count ? qos : NULL;
}
