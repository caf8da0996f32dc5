/* The indexes of a policy give what its rules say, at a cost that does not follow their number. */
#include "smd/features/qos/levels.h"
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

#define GROUPS 100
#define RULES 300

struct span {
    unsigned first, last;
};

/* What the random file says. */
static struct group {
    unsigned host;
    struct span span;
    bool by_guid; /* else by P_Key */
    bool has_self, has_switches;
} groups[GROUPS];

static struct rule {
    bool has_source, has_destination;
    unsigned sources[2], destination;
    unsigned field; /* service ID, QoS class or P_Key */
    struct span span;
} rules[RULES];

static struct span emit_range(struct reader *writer, const char *field, unsigned limit)
{
    struct span span = {.first = 1 + lot(limit)};

    span.last = span.first + lot(4);
    reader_emit(writer, "%s: %u-%u\n", field, span.first, span.last);
    return span;
}

static char *random_qos(void)
{
    struct reader writer = {0};

    reader_emit(&writer, "port-groups\n");
    for (unsigned i = 0; i < GROUPS; i++) {
        struct group *group = &groups[i];

        *group = (struct group){lot(60), {0}, lot(2), lot(40) == 0, lot(40) == 0};
        reader_emit(&writer, "port-group\nname: g%u\nport-name: H%u/P1\n", i, group->host);
        group->span = emit_range(&writer, group->by_guid ? "port-guid" : "pkey", 60);
        reader_emit(&writer, "%s%send-port-group\n", group->has_self ? "node-type: SELF\n" : "",
                    group->has_switches ? "node-type: SWITCH\n" : "");
    }
    reader_emit(&writer, "end-port-groups\nqos-levels\n");
    for (unsigned i = 0; i < RULES; i++)
        reader_emit(&writer, "qos-level\nname: l%u\nend-qos-level\n", i);
    reader_emit(&writer, "end-qos-levels\nqos-match-rules\n");
    for (unsigned i = 0; i < RULES; i++) {
        static const char *const fields[] = {"service-id", "qos-class", "pkey"};
        struct rule *rule = &rules[i];

        *rule = (struct rule){lot(8), lot(8), {lot(GROUPS), lot(GROUPS)}, lot(GROUPS), lot(3), {0}};
        reader_emit(&writer, "qos-match-rule\nqos-level-name: l%u\n", i);
        if (rule->has_source)
            reader_emit(&writer, "source: g%u, g%u\n", rule->sources[0], rule->sources[1]);
        if (rule->has_destination)
            reader_emit(&writer, "destination: g%u\n", rule->destination);
        rule->span = emit_range(&writer, fields[rule->field], 20);
        reader_emit(&writer, "end-qos-match-rule\n");
    }
    reader_emit(&writer, "end-qos-match-rules\nqos-ulps\ndefault : 0\n"
                         "any, source-target-port-guid 5-9 : 1\nend-qos-ulps\n");
    return reader_finish(&writer);
}

static bool spans(struct span span, uint64_t value)
{
    return value >= span.first && value <= span.last;
}

static bool group_has(const struct policy *policy, unsigned number, const struct policy_port *port)
{
    const struct group *group = &groups[number];

    for (unsigned pkey = group->span.first; !group->by_guid && pkey <= group->span.last; pkey++)
        if (policy_membership(policy, port, (uint16_t)pkey))
            return true;
    return strtoul(port->description + 1, NULL, 10) == group->host ||
           (group->by_guid && spans(group->span, port->guid)) ||
           (group->has_self && port->is_member) ||
           (group->has_switches && port->type == NODE_SWITCH);
}

/* Each rule has a level of its own, and those of the two lines of qos-ulps follow. */
static size_t level_by_the_rules(const struct policy *policy, const struct qos_query *query)
{
    const bool given[] = {query->has_service_id, query->has_qos_class, query->has_pkey};
    const uint64_t values[] = {query->service_id, query->qos_class, query->pkey & PKEY_BASE};
    const struct span either_end = {5, 9};

    for (const struct rule *rule = rules; rule < rules + RULES; rule++)
        if (given[rule->field] && spans(rule->span, values[rule->field]) &&
            (!rule->has_source || group_has(policy, rule->sources[0], &query->source) ||
             group_has(policy, rule->sources[1], &query->source)) &&
            (!rule->has_destination || group_has(policy, rule->destination, &query->destination)))
            return (size_t)(rule - rules);
    return RULES +
           (spans(either_end, query->source.guid) || spans(either_end, query->destination.guid));
}

/* A GUID comes back under other names and roles, which must not be taken for the earlier ones. */
static struct policy_port random_port(char name[8])
{
    snprintf(name, 8, "h%u", lot(60));
    return (struct policy_port){1 + lot(60), lot(8) ? NODE_ADAPTER : NODE_SWITCH, lot(8) == 0, name,
                                .number = 1};
}

static void the_index_finds_the_first_rule_that_matches(void **state UNUSED)
{
    uint64_t guids[60];

    for (size_t i = 0; i < COUNT_OF(guids); i++)
        guids[i] = i + 1;

    char *partitions = tenants_partitions(40, guids, COUNT_OF(guids)), *qos = random_qos();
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
