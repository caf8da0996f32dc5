/* The indexes of a policy give what its rules say, at a cost that does not follow their number. */
#include "smd/features/qos/rules.h"
#include "tests/support/policies.h"
#include "tests/support/scratch_files.h"
#include "tests/support/tenants.h"

#define PORTS 8000

static struct qos_query between(uint64_t source, uint64_t destination)
{
    return (struct qos_query){.source = {.guid = source, .type = NODE_ADAPTER},
                              .destination = {.guid = destination, .type = NODE_ADAPTER}};
}

/* Of the paths from one port to all. */
static uint64_t effort_of_table(const struct policy *policy, size_t tenants)
{
    uint64_t before = policy_qos_levels(policy)->effort, source = tenants, same_tenant = tenants;

    for (uint64_t guid = 1; guid <= PORTS; guid++) {
        struct qos_query query = between(source, guid);

        assert_int_equal(policy_qos_level(policy, &query)->sl,
                         guid == same_tenant ? 1 + (tenants - 1) % 7 : 0);
        same_tenant += guid == same_tenant ? tenants : 0;
    }
    return policy_qos_levels(policy)->effort - before;
}

static void paths_cost_no_more_with_a_hundred_times_the_tenants(void **state UNUSED)
{
    static const size_t tenants[] = {40, 4000};
    uint64_t guids[PORTS], first[2], again[2];

    for (size_t i = 0; i < PORTS; i++)
        guids[i] = i + 1;
    for (size_t i = 0; i < 2; i++) {
        char *partitions = tenants_partitions(tenants[i], guids, PORTS),
             *qos = tenants_qos(tenants[i]);
        struct policy *policy = policy_from_text("qos TRUE", partitions, qos);

        first[i] = effort_of_table(policy, tenants[i]);
        again[i] = effort_of_table(policy, tenants[i]);
        policy_free(policy);
        free(partitions);
        free(qos);
    }
    /* A port's first path searches trees, which are a little deeper. */
    assert_in_range(first[1], PORTS, 3 * first[0]);
    assert_in_range(again[1], 1, again[0]);
}

static uint64_t seed;

static unsigned lot(unsigned limit)
{
    assert(limit > 0);
    return (unsigned)(random_next(&seed) % limit);
}

static void emit_range(struct reader *writer, const char *field, unsigned limit)
{
    unsigned first = 1 + lot(limit);

    reader_emit(writer, "%s: %u-%u\n", field, first, first + lot(4));
}

static char *random_qos(unsigned groups, unsigned rules)
{
    static const char *const types[] = {"SELF", "SWITCH"};
    struct reader writer = {0};

    reader_emit(&writer, "port-groups\n");
    for (unsigned i = 0; i < groups; i++) {
        reader_emit(&writer, "port-group\nname: g%u\nport-name: H%u/P1\n", i, lot(60));
        emit_range(&writer, lot(2) ? "port-guid" : "pkey", 60);
        if (lot(20) == 0)
            reader_emit(&writer, "node-type: %s\n", types[lot(2)]);
        reader_emit(&writer, "end-port-group\n");
    }
    reader_emit(&writer, "end-port-groups\nqos-levels\n");
    for (unsigned i = 0; i < rules; i++)
        reader_emit(&writer, "qos-level\nname: l%u\nend-qos-level\n", i);
    reader_emit(&writer, "end-qos-levels\nqos-match-rules\n");
    for (unsigned i = 0; i < rules; i++) {
        static const char *const fields[] = {"service-id", "qos-class", "pkey"};

        reader_emit(&writer, "qos-match-rule\nqos-level-name: l%u\n", i);
        if (lot(8))
            reader_emit(&writer, "source: g%u, g%u\n", lot(groups), lot(groups));
        if (lot(8))
            reader_emit(&writer, "destination: g%u\n", lot(groups));
        emit_range(&writer, fields[lot(3)], 20);
        reader_emit(&writer, "end-qos-match-rule\n");
    }
    reader_emit(&writer, "end-qos-match-rules\nqos-ulps\ndefault : 0\n"
                         "any, source-target-port-guid 5-9 : 1\nend-qos-ulps\n");
    return reader_finish(&writer);
}

static bool group_has(const struct policy *policy, const struct port_group *group,
                      const struct policy_port *port)
{
    char name[PORT_NAME_SIZE];

    snprintf(name, sizeof(name), "%s/P%u", port->description, port->number);
    for (size_t i = 0; i < group->port_name_count; i++)
        if (strcasecmp(group->port_names[i], name) == 0)
            return true;
    for (size_t i = 0; i < policy_partitions(policy)->count; i++) {
        uint16_t pkey = policy_partitions(policy)->list[i].pkey;

        if (range_set_has(&group->pkeys, pkey) && policy_membership(policy, port, pkey))
            return true;
    }
    return group->types >> port->type & 1 || range_set_has(&group->guids, port->guid) ||
           (port->is_member && group->types >> GROUP_TYPE_SELF & 1);
}

static bool is_among(const struct policy *policy, const struct range_set *groups,
                     const struct policy_port *port)
{
    for (size_t i = 0; i < groups->count; i++)
        for (uint64_t at = groups->ranges[i].first; at <= groups->ranges[i].last; at++)
            if (group_has(policy, &policy_qos_levels(policy)->groups[at], port))
                return true;
    return groups->count == 0;
}

static bool meets(const struct range_set *set, bool given, uint64_t value)
{
    return set->count == 0 || (given && range_set_has(set, value));
}

static size_t level_by_the_rules(const struct policy *policy, const struct qos_query *query)
{
    const struct qos_levels *qos = policy_qos_levels(policy);

    for (const struct qos_rule *rule = qos->rules; rule < qos->rules + qos->rule_count; rule++)
        if (meets(&rule->service_ids, query->has_service_id, query->service_id) &&
            meets(&rule->qos_classes, query->has_qos_class, query->qos_class) &&
            meets(&rule->pkeys, query->has_pkey, query->pkey & PKEY_BASE) &&
            is_among(policy, &rule->sources, &query->source) +
                    is_among(policy, &rule->destinations, &query->destination) >=
                (rule->either_end ? 1 : 2))
            return rule->level;
    return qos->default_level;
}

/* A GUID comes back under other names and roles, which must not be taken for the earlier ones. */
static struct policy_port random_port(char name[8])
{
    snprintf(name, 8, "h%u", lot(60));
    return (struct policy_port){1 + lot(60), lot(8) ? NODE_ADAPTER : NODE_SWITCH, lot(8) == 0, name,
                                1};
}

static void the_index_finds_the_first_rule_that_matches(void **state UNUSED)
{
    uint64_t guids[60];

    for (size_t i = 0; i < COUNT_OF(guids); i++)
        guids[i] = i + 1;

    char *partitions = tenants_partitions(40, guids, COUNT_OF(guids)), *qos = random_qos(100, 300);
    struct policy *policy = policy_from_text("qos TRUE", partitions, qos);
    for (int i = 0; i < 5000; i++) {
        char names[2][8];
        struct qos_query query = {random_port(names[0]),
                                  random_port(names[1]),
                                  lot(2),
                                  lot(2),
                                  lot(2),
                                  lot(24),
                                  (uint16_t)lot(24),
                                  (uint16_t)(lot(24) | lot(2) << 15)};

        assert_int_equal(policy_qos_level(policy, &query) - policy_qos_levels(policy)->levels,
                         level_by_the_rules(policy, &query));
    }
    policy_free(policy);
    free(partitions);
    free(qos);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_cost_no_more_with_a_hundred_times_the_tenants),
        cmocka_unit_test(the_index_finds_the_first_rule_that_matches),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
