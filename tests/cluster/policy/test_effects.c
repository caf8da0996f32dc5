/* Each of these keys changes what the strict model sees, and its default does not. */
#include "tests/model/build.h"
#include "tests/support/expect.h"

#define STRAY_LID 77

static struct testbed *prepare(const char *settings)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 2, 3);
    return testbed_new(model, 1, settings);
}

static void start(struct testbed *bed)
{
    testbed_start_all(bed);
    assert_settles(bed);
}

static int64_t measure(int64_t (*probe)(struct testbed *bed), const char *settings)
{
    struct testbed *bed = prepare(settings);
    int64_t value = probe(bed);

    testbed_free(bed);
    return value;
}

static int64_t largest_switch_lmc(struct testbed *bed)
{
    uint64_t lmc = 0;

    start(bed);
    for (size_t i = 0; model_switch(bed->model, i); i++)
        lmc = MAX(lmc, ib_get(model_switch(bed->model, i)->ports[0].info, PI_LMC));
    return (int64_t)lmc;
}

static void lmc_esp0(void **state UNUSED)
{
    assert_int_equal(measure(largest_switch_lmc, "lmc 2"), 0);
    assert_int_equal(measure(largest_switch_lmc, "lmc 2\nlmc_esp0 TRUE"), 2);
}

static int64_t lid_after_a_stray_one(struct testbed *bed)
{
    ib_set(bed->hosts[0]->port->info, PI_LID, STRAY_LID);
    start(bed);
    return model_lid(bed->hosts[0]->port);
}

static void reassign_lids(void **state UNUSED)
{
    assert_int_equal(measure(lid_after_a_stray_one, ""), STRAY_LID);
    assert_in_range(measure(lid_after_a_stray_one, "reassign_lids TRUE"), 1, 10);
}

static int64_t reregistrations(struct testbed *bed)
{
    start(bed);
    bed->model->counters.reregistrations = 0;
    machine_kill(bed->machines);
    start(bed);
    return (int64_t)bed->model->counters.reregistrations;
}

static void no_clients_rereg(void **state UNUSED)
{
    assert_true(measure(reregistrations, "") > 0);
    assert_int_equal(measure(reregistrations, "no_clients_rereg TRUE"), 0);
}

static int64_t enforcement(struct testbed *bed)
{
    const uint8_t *info = bed->hosts[0]->port->peer->info;

    start(bed);
    return (int64_t)(ib_get(info, PI_ENFORCE_INBOUND) + ib_get(info, PI_ENFORCE_OUTBOUND));
}

static void no_partition_enforcement(void **state UNUSED)
{
    assert_int_equal(measure(enforcement, ""), 2);
    assert_int_equal(measure(enforcement, "no_partition_enforcement TRUE"), 0);
}

static int64_t multicast_top(struct testbed *bed)
{
    start(bed);
    return (int64_t)ib_get(model_switch(bed->model, 0)->switch_info, SI_MULTICAST_TOP);
}

static void use_mfttop(void **state UNUSED)
{
    assert_int_equal(measure(multicast_top, ""), LID_MULTICAST_MIN + MLIDS_PER_BLOCK - 1);
    assert_int_not_equal(measure(multicast_top, "use_mfttop FALSE"), measure(multicast_top, ""));
}

static int64_t idle_reads_of_a_spine(struct testbed *bed)
{
    const struct model_node *spine = model_switch(bed->model, 3);

    start(bed);
    testbed_run(bed, 30 * SECOND);

    unsigned before = spine->gets;
    testbed_run(bed, 60 * SECOND);
    return spine->gets - before;
}

static void sweep_interval_and_force_heavy_sweep(void **state UNUSED)
{
    int64_t usual = measure(idle_reads_of_a_spine, "");

    assert_int_equal(measure(idle_reads_of_a_spine, "sweep_interval 0"), 0);
    assert_true(usual > 0 && measure(idle_reads_of_a_spine, "sweep_interval 2") > 3 * usual);
    assert_true(measure(idle_reads_of_a_spine, "force_heavy_sweep TRUE") > usual);
}

static enum model_fate count_busy_nodes(void *context, const struct model_smp *smp)
{
    struct testbed *bed = context;
    int64_t *most = bed->context, busy = 1;

    for (size_t i = 0; i < bed->model->node_count; i++)
        busy += bed->model->nodes[i]->queued > 0 && bed->model->nodes[i] != smp->node;
    *most = MAX(*most, busy);
    return MODEL_DELIVER;
}

static int64_t most_busy_nodes(struct testbed *bed)
{
    int64_t most = 0;

    bed->context = &most;
    bed->model->before_smp = count_busy_nodes;
    start(bed);
    bed->model->before_smp = NULL;
    return most;
}

static void max_wire_smps(void **state UNUSED)
{
    assert_in_range(measure(most_busy_nodes, ""), 3, 32);
    /* The election polls outside the window. */
    assert_in_range(measure(most_busy_nodes, "max_wire_smps 1"), 1, 2);
}

struct tries {
    usec_t at[64];
    size_t count;
};

static enum model_fate lose_a_description(void *context, const struct model_smp *smp)
{
    struct testbed *bed = context;
    struct tries *tries = bed->context;

    if (smp->node != bed->hosts[0]->port->node || smp->attribute != ATTR_NODE_DESCRIPTION)
        return MODEL_DELIVER;
    if (tries->count < COUNT_OF(tries->at))
        tries->at[tries->count++] = testbed_now(bed);
    return MODEL_LOSE_REQUEST;
}

/* Until it gives up on the node, and brings up the rest. */
static struct tries try_with(const char *settings)
{
    struct testbed *bed = prepare(settings);
    struct tries tries = {0};

    bed->context = &tries;
    bed->model->before_smp = lose_a_description;
    testbed_start_all(bed);
    assert_within(bed, TESTBED_PATIENCE, bed->machines[0].status.subnet_up);
    testbed_free(bed);
    return tries;
}

/* A window that adapts would also repeat a Get early. */
static void transaction_timeout_and_retries(void **state UNUSED)
{
    struct tries few = try_with("max_wire_smps 8\ntransaction_retries 0");
    struct tries many = try_with("max_wire_smps 8\ntransaction_retries 4\ntransaction_timeout 70");

    assert_int_equal(many.count, 5 * few.count);
    assert_in_range(many.at[1] - many.at[0], 70 * MSEC, 80 * MSEC);
}

static int64_t port0_lane(struct testbed *bed)
{
    start(bed);
    for (size_t i = 0;; i++)
        if (ib_get(model_switch(bed->model, i)->switch_info, SI_ENHANCED_PORT0))
            return model_vl(model_switch(bed->model, i)->ports, 1, 0);
}

static int64_t router_lane(struct testbed *bed)
{
    struct model_port *port = model_add_host(model_switch(bed->model, 0));

    port->node->type = NODE_ROUTER;
    start(bed);
    return model_vl(port, 0, 0);
}

static void qos_of_port_0_and_of_routers(void **state UNUSED)
{
    static const char settings[] = "qos TRUE\nqos_sl2vl 1\nqos_sw0_sl2vl 2\nqos_rtr_sl2vl 3";

    assert_int_equal(measure(port0_lane, settings), 2);
    assert_int_equal(measure(router_lane, settings), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lmc_esp0),
        cmocka_unit_test(reassign_lids),
        cmocka_unit_test(no_clients_rereg),
        cmocka_unit_test(no_partition_enforcement),
        cmocka_unit_test(use_mfttop),
        cmocka_unit_test(sweep_interval_and_force_heavy_sweep),
        cmocka_unit_test(max_wire_smps),
        cmocka_unit_test(transaction_timeout_and_retries),
        cmocka_unit_test(qos_of_port_0_and_of_routers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
