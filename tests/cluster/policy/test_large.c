/* A large policy is parsed by a job, wherever it comes from. Here jobs are slow, to show that. */
#include "smd/core/policy.h"
#include "smd/features/partitions/partitions.h"
#include "smd/program/sweep.h"
#include "tests/model/build.h"
#include "tests/support/expect.h"
#include "tests/support/policies.h"
#include "tests/support/tenants.h"

#define JOB_TIME (200 * MSEC)
#define MEMBERS 50000 /* which make a large record */
#define TENANTS 8

static struct testbed *start(void)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 4, 12);
    struct testbed *bed = testbed_new(model, 2, "");
    bed->job_time = JOB_TIME;
    testbed_start_all(bed);
    assert_settles(bed);
    return bed;
}

/* Takes the text, and returns the id of the new generation. */
static uint64_t apply(struct testbed *bed, char *partitions)
{
    struct policy *policy = policy_from_text("", partitions, NULL);
    struct fabric *fabric = manager_fabric(machine_enter(testbed_master(bed)));

    assert_true(fabric_policy_replace(fabric, policy));
    policy_free(policy);
    free(partitions);
    testbed_run(bed, SECOND);
    assert_settles(bed);
    return fabric_policy_id(fabric);
}

static char *large_partitions(uint64_t seed)
{
    uint64_t *guids = xcalloc(MEMBERS, sizeof(*guids));

    for (size_t i = 0; i < MEMBERS; i++)
        guids[i] = random_next(&seed);

    char *text = tenants_partitions(TENANTS, guids, MEMBERS);
    free(guids);
    return text;
}

static void lead_alone(struct machine *machine, struct machine *other)
{
    machine_kill(other);
    machine_start(machine);
    assert_within(machine->bed, TESTBED_PATIENCE, machine_is_master(machine));
    assert_settles(machine->bed);
}

static void bring_back(struct machine *machine)
{
    machine_start(machine);
    assert_within(machine->bed, TESTBED_PATIENCE, testbed_logged(machine->bed, "offering it"));
}

static void assert_history(const struct fabric *fabric, const uint64_t *numbers, size_t count)
{
    struct generation row;

    for (size_t i = 0; i < count; i++) {
        assert_true(fabric_policy_history(fabric, i, &row));
        assert_int_equal(row.number, numbers[i]);
    }
    assert_false(fabric_policy_history(fabric, count, &row));
}

static void a_returning_nodes_newer_policy_is_taken(void **state UNUSED)
{
    struct testbed *bed = start();
    struct machine *a = bed->machines, *b = a + 1;
    uint64_t older = apply(bed, large_partitions(1));

    machine_kill(b);
    uint64_t newer = apply(bed, large_partitions(2));
    lead_alone(b, a);
    bring_back(a);
    assert_throughout(bed, JOB_TIME / 2, fabric_policy_id(machine_fabric(b)) == older);
    assert_within(bed, TESTBED_PATIENCE, fabric_policy_id(machine_fabric(b)) == newer);
    assert_settles(bed);
    assert_history(machine_fabric(a), (uint64_t[]){3, 2, 1}, 3);
    testbed_free(bed);
}

static void a_returning_nodes_other_policy_is_kept_once(void **state UNUSED)
{
    struct testbed *bed = start();
    struct machine *a = bed->machines, *b = a + 1;

    machine_kill(b);
    apply(bed, large_partitions(1));
    lead_alone(b, a);
    uint64_t own = apply(bed, large_partitions(2));
    bring_back(a);
    assert_throughout(bed, JOB_TIME / 2, !fabric_policy_in_conflict(machine_fabric(b)));
    assert_within(bed, TESTBED_PATIENCE, fabric_policy_in_conflict(machine_fabric(a)));
    assert_settles(bed);
    assert_holds(bed, fabric_policy_id(machine_fabric(a)) == own);
    assert_history(machine_fabric(a), (uint64_t[]){2, 2, 1}, 3);
    testbed_free(bed);
}

static bool is_reading_pkeys(const struct machine *machine)
{
    return machine_is_master(machine) &&
           texts_equal(sweep_status(manager_sm(machine->manager)->sweep).phase, "reading P_Keys");
}

static void ports_keep_their_keys_while_these_are_parsed(void **state UNUSED)
{
    struct testbed *bed = start();
    struct machine *a = bed->machines, *b = a + 1;
    const struct model_port *host = bed->hosts[0]->port;

    apply(bed, tenants_open_partitions(TENANTS));
    assert_int_equal(model_pkey(host, TENANTS), PKEY_FULL | TENANTS);
    machine_lose_store(b);
    machine_lose_store(a);
    machine_start(a);
    assert_within(bed, TESTBED_PATIENCE, is_reading_pkeys(a));
    assert_throughout(bed, JOB_TIME / 2, !machine_fabric(a)->policy->found);
    assert_settles(bed);
    assert_int_equal(policy_partitions(machine_fabric(a)->policy)->count, 1 + TENANTS);
    assert_int_equal(model_pkey(host, TENANTS), PKEY_FULL | TENANTS);
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_returning_nodes_newer_policy_is_taken),
        cmocka_unit_test(a_returning_nodes_other_policy_is_kept_once),
        cmocka_unit_test(ports_keep_their_keys_while_these_are_parsed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
