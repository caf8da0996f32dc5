/*
 * Finds the first QoS rule that a path query matches, without going through the rules. Each part of
 * a query meets a set of rules, which is looked up once and then remembered, and the answer is the
 * first rule that is in all of those sets.
 */
#include "smd/features/qos/levels.h"

#include <ctype.h>
#include <uthash.h>
#include <xxhash.h>

#include "base/bits.h"
#include "smd/features/qos/range_index.h"
#include "smd/features/qos/settings.h"

#define WORDS_MAX (2 * QOS_ENTRIES_MAX / 64) /* qos-ulps adds groups and rules to the others */
#define SUMMARY_WORDS (WORDS_MAX / 64)
#define MEMO_BYTES_MAX ((size_t)64 << 20)
#define MEMOS_MAX 65536

enum criterion {
    BY_SOURCE,
    BY_DESTINATION,
    BY_SERVICE_ID,
    BY_QOS_CLASS,
    BY_PKEY,
    CRITERION_COUNT
};

enum trait {
    TRAIT_TYPE,
    TRAIT_GUID,
    TRAIT_NAME,
    TRAIT_PKEY,
    TRAIT_COUNT
};

/*
 * A set of rules is SUMMARY_WORDS words with a bit for each later word that is not zero, and then
 * a bit for each rule.
 */
typedef uint64_t rule_set[SUMMARY_WORDS + WORDS_MAX];

struct memo_key {
    uint64_t value; /* or a port's GUID */
    uint64_t description;
    uint16_t criterion, type, is_member, number;
};

struct memo {
    UT_hash_handle hh;
    struct memo_key key;
    uint64_t rules[]; /* for a port, as source and then as destination */
};

struct qos_index {
    struct qos_levels *levels;
    size_t set_words; /* that are in use */
    struct range_index groups[TRAIT_COUNT];
    struct range_index rules[CRITERION_COUNT];
    rule_set indifferent[CRITERION_COUNT]; /* the rules that lack the criterion */
    rule_set either_end;

    struct memo *memos;
    size_t memo_bytes;
};

static uint64_t hash_of_name(const char *name)
{
    char folded[PORT_NAME_SIZE];
    size_t length = strnlen(name, sizeof(folded));

    for (size_t i = 0; i < length; i++)
        folded[i] = (char)tolower((unsigned char)name[i]);
    return XXH3_64bits(folded, length);
}

static void index_group(struct qos_index *index, const struct port_group *group, size_t number)
{
    for (uint64_t type = 0; type <= NODE_ROUTER; type++)
        if (group->types >> type & 1)
            range_index_add(&index->groups[TRAIT_TYPE], (struct range){type, type}, number);
    for (size_t i = 0; i < group->port_name_count; i++) {
        uint64_t hash = hash_of_name(group->port_names[i]);

        range_index_add(&index->groups[TRAIT_NAME], (struct range){hash, hash}, number);
    }
    range_index_add_set(&index->groups[TRAIT_GUID], &group->guids, number);
    range_index_add_set(&index->groups[TRAIT_PKEY], &group->pkeys, number);
}

static void index_rule(struct qos_index *index, const struct qos_rule *rule, unsigned number)
{
    const struct range_set *sets[CRITERION_COUNT] = {
        &rule->sources, &rule->destinations, &rule->service_ids, &rule->qos_classes, &rule->pkeys};

    for (int by = 0; by < CRITERION_COUNT; by++) {
        range_index_add_set(&index->rules[by], sets[by], number);
        if (sets[by]->count == 0)
            bit_set(index->indifferent[by] + SUMMARY_WORDS, number);
    }
    if (rule->either_end)
        bit_set(index->either_end + SUMMARY_WORDS, number);
}

static void summarise(const struct qos_index *index, uint64_t *set)
{
    for (unsigned word = SUMMARY_WORDS; word < index->set_words; word++)
        if (set[word])
            bit_set(set, word - SUMMARY_WORDS);
}

struct qos_index *qos_index_new(struct qos_levels *levels)
{
    struct qos_index *index = xcalloc(1, sizeof(*index));

    index->levels = levels;
    index->set_words = SUMMARY_WORDS + (levels->rule_count + 63) / 64;
    for (size_t i = 0; i < levels->group_count; i++)
        index_group(index, &levels->groups[i], i);
    for (unsigned i = 0; i < levels->rule_count; i++)
        index_rule(index, &levels->rules[i], i);
    for (int trait = 0; trait < TRAIT_COUNT; trait++)
        range_index_settle(&index->groups[trait]);
    for (int by = 0; by < CRITERION_COUNT; by++) {
        range_index_settle(&index->rules[by]);
        summarise(index, index->indifferent[by]);
    }
    summarise(index, index->either_end);
    return index;
}

static void forget_memos(struct qos_index *index)
{
    struct memo *memo = index->memos;

    HASH_CLEAR(hh, index->memos);
    while (memo) {
        struct memo *next = memo->hh.next;

        free(memo);
        memo = next;
    }
    index->memo_bytes = 0;
}

void qos_index_free(struct qos_index *index)
{
    if (!index)
        return;
    forget_memos(index);
    for (int trait = 0; trait < TRAIT_COUNT; trait++)
        range_index_free(&index->groups[trait]);
    for (int by = 0; by < CRITERION_COUNT; by++)
        range_index_free(&index->rules[by]);
    free(index);
}

static unsigned hash_of_key(const struct memo_key *key)
{
    return (unsigned)XXH3_64bits(key, sizeof(*key));
}

static struct memo *find_memo(const struct qos_index *index, const struct memo_key *key)
{
    unsigned hash = hash_of_key(key);
    struct memo *memo;

    HASH_FIND_BYHASHVALUE(hh, index->memos, key, sizeof(*key), hash, memo);
    return memo;
}

static struct memo *add_memo(struct qos_index *index, const struct memo_key *key, size_t sets)
{
    size_t size = sizeof(struct memo) + sets * index->set_words * sizeof(uint64_t);
    struct memo *memo = xcalloc(1, size);
    unsigned hash = hash_of_key(key);

    memo->key = *key;
    HASH_ADD_BYHASHVALUE(hh, index->memos, key, sizeof(*key), hash, memo);
    index->memo_bytes += size;
    return memo;
}

static void find_rules(struct qos_index *index, enum criterion by, const uint64_t *values,
                       size_t count, uint64_t *set)
{
    memcpy(set, index->indifferent[by], index->set_words * sizeof(*set));
    index->levels->effort +=
        range_index_find(&index->rules[by], values, count, set + SUMMARY_WORDS);
    summarise(index, set);
}

static const uint64_t *rules_of_value(struct qos_index *index, enum criterion by, bool given,
                                      uint64_t value)
{
    if (!given || index->rules[by].count == 0)
        return index->indifferent[by];

    struct memo_key key = {.value = value, .criterion = (uint16_t)by};
    struct memo *memo = find_memo(index, &key);
    if (!memo) {
        memo = add_memo(index, &key, 1);
        find_rules(index, by, &value, 1, memo->rules);
    }
    return memo->rules;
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

/* `list` has room for any port's partitions, and for all groups. */
static size_t list_groups(const struct policy *policy, const struct policy_port *port,
                          uint64_t *list)
{
    struct qos_index *index = policy_qos_levels(policy)->index;
    const struct range_index *by = index->groups;
    uint64_t groups[WORDS_MAX] = {0}, types[] = {GROUP_TYPE_SELF, port->type};

    index->levels->effort +=
        range_index_find(&by[TRAIT_TYPE], types + !port->is_member, 1 + port->is_member, groups) +
        range_index_find(&by[TRAIT_GUID], &port->guid, 1, groups);
    if (by[TRAIT_NAME].count && port->description) {
        char name[PORT_NAME_SIZE];

        snprintf(name, sizeof(name), "%s/P%u", port->description, port->number);
        index->levels->effort +=
            range_index_find(&by[TRAIT_NAME], &(uint64_t){hash_of_name(name)}, 1, groups);
    }
    if (by[TRAIT_PKEY].count)
        index->levels->effort +=
            range_index_find(&by[TRAIT_PKEY], list, list_partitions(policy, port, list), groups);
    return list_bits(groups, WORDS_MAX, list);
}

static const uint64_t *rules_of_port(const struct policy *policy, enum criterion end,
                                     const struct policy_port *port)
{
    struct qos_index *index = policy_qos_levels(policy)->index;
    if (index->rules[end].count == 0)
        return index->indifferent[end];

    struct memo_key key = {port->guid, 0, BY_SOURCE, port->type, port->is_member, port->number};
    if (index->groups[TRAIT_NAME].count && port->description)
        key.description = XXH3_64bits(port->description, strlen(port->description));

    struct memo *memo = find_memo(index, &key);
    if (!memo) {
        uint64_t groups[MAX(PARTITIONS_MAX, 64 * WORDS_MAX)];
        size_t count = list_groups(policy, port, groups);

        memo = add_memo(index, &key, 2);
        find_rules(index, BY_SOURCE, groups, count, memo->rules);
        find_rules(index, BY_DESTINATION, groups, count, memo->rules + index->set_words);
    }
    return memo->rules + (end == BY_SOURCE ? 0 : index->set_words);
}

/* Of a summary's word, the result names every word that may hold a match. */
static uint64_t matches_in(const struct qos_index *index, const uint64_t *const *met, size_t word)
{
    uint64_t source = met[BY_SOURCE][word], destination = met[BY_DESTINATION][word];

    return ((source & destination) | ((source | destination) & index->either_end[word])) &
           met[BY_SERVICE_ID][word] & met[BY_QOS_CLASS][word] & met[BY_PKEY][word];
}

/* SIZE_MAX if there is none. */
static size_t first_match(struct qos_index *index, const uint64_t *const *met)
{
    for (size_t i = 0; i < SUMMARY_WORDS; i++)
        for (uint64_t words = matches_in(index, met, i); words; words &= words - 1) {
            size_t word = i * 64 + (unsigned)__builtin_ctzll(words);
            uint64_t matches = matches_in(index, met, SUMMARY_WORDS + word);

            index->levels->effort++;
            if (matches)
                return word * 64 + (unsigned)__builtin_ctzll(matches);
        }
    return SIZE_MAX;
}

const struct qos_level *policy_qos_level(const struct policy *policy, const struct qos_query *query)
{
    const struct qos_levels *levels = policy_qos_levels(policy);
    if (!levels)
        return NULL;

    struct qos_index *index = levels->index;
    if (index->memo_bytes > MEMO_BYTES_MAX || HASH_COUNT(index->memos) > MEMOS_MAX)
        forget_memos(index);

    const uint64_t *met[CRITERION_COUNT] = {
        rules_of_port(policy, BY_SOURCE, &query->source),
        rules_of_port(policy, BY_DESTINATION, &query->destination),
        rules_of_value(index, BY_SERVICE_ID, query->has_service_id, query->service_id),
        rules_of_value(index, BY_QOS_CLASS, query->has_qos_class, query->qos_class),
        rules_of_value(index, BY_PKEY, query->has_pkey, query->pkey & PKEY_BASE),
    };
    size_t rule = first_match(index, met);
    return &levels->levels[rule == SIZE_MAX ? levels->default_level : levels->rules[rule].level];
}

const struct qos_levels *policy_qos_levels(const struct policy *policy)
{
    const struct qos_levels *levels = policy->parsed[PART_QOS];

    return qos_settings(policy)->qos && levels->index ? levels : NULL;
}
