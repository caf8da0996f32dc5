/* Fuzzes one part of a policy. The canonical text of what parses must give the same policy. */
#pragma once

#include "smd/config/policy.h"
#include "smd/features/partitions/partitions.h"
#include "smd/features/partitions/pkeys.h"
#include "smd/features/qos/levels.h"
#include "tests/fuzz/live.h"

static inline void check_same_answers(const struct policy *a, const struct policy *b)
{
    for (uint64_t guid = 1; guid <= 3; guid++) {
        struct policy_port port = {guid, (enum node_type)guid, guid == 1, "host", .number = 1};
        struct qos_query query = {port, port, true, true, true, guid, 1, 0x8001};
        const struct qos_level *levels[] = {policy_qos_level(a, &query),
                                            policy_qos_level(b, &query)};
        uint16_t tables[2][8] = {{0xffff, 2}, {0xffff, 2}};
        struct pkey_set set;

        assert(!levels[0] == !levels[1] && (!levels[0] || levels[0]->sl == levels[1]->sl));
        policy_port_pkeys(a, &port, &set);
        pkey_table_lay(tables[0], COUNT_OF(tables[0]), &set);
        policy_port_pkeys(b, &port, &set);
        pkey_table_lay(tables[1], COUNT_OF(tables[1]), &set);
        assert(memcmp(tables[0], tables[1], sizeof(tables[0])) == 0);
    }
    assert(policy_partitions(a)->group_count == policy_partitions(b)->group_count);
    assert(policy_differences(a, b) == 0);
}

static inline struct policy *parse_texts(const char *const *texts)
{
    struct policy *policy = policy_begin();
    struct warnings warnings = {0};
    struct error error;
    struct origin origin = {.name = "input", .error = &error, .warnings = &warnings};
    bool parsed = true;

    for (int part = 0; parsed && part < PART_COUNT; part++)
        parsed = policy_parse_part(policy, part, texts[part], &origin);
    warnings_free(&warnings);
    if (parsed)
        return policy;
    policy_free(policy);
    return NULL;
}

static inline int fuzz_policy_part(enum policy_part part, const uint8_t *data, size_t size)
{
    const char *texts[PART_COUNT] = {"qos TRUE", "blue=1: ALL_CAS;"};
    char *text = memcpy(xcalloc(size + 1, 1), data, size);

    texts[part] = text;
    struct policy *policy = parse_texts(texts);
    if (policy) {
        struct policy *again = parse_texts((const char *const *)policy->source.text);

        assert(again);
        check_same_answers(policy, again);
        policy_free(again);
    }
    policy_free(policy);
    free(text);
    return 0;
}
