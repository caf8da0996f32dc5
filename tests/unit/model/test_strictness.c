/* The model is a judge of others, so here it is shown to refuse, and its judges to fail. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "tests/model/build.h"
#include "tests/model/host.h"
#include "tests/model/judge.h"

#define NO_ANSWER (-1)

struct bench {
    struct model *model;
    struct mad_sender sender;
    uint32_t tid;
    uint64_t m_key;
    int status;
    unsigned answers, traps;
    uint8_t data[SMP_DATA_SIZE];
    uint8_t trap[MAD_SIZE];
};

static const struct dr_path first_switch = {1, {0, 1}};

static void receive(void *context, const struct mad_in *mad)
{
    struct bench *bench = context;

    if (ib_get(mad->data, MAD_METHOD) == METHOD_TRAP) {
        bench->traps++;
        memcpy(bench->trap, mad->data, MAD_SIZE);
    } else if (!mad->failed && ib_get(mad->data, MAD_METHOD) == METHOD_GET_RESPONSE) {
        bench->answers++;
        bench->status = (int)ib_get(mad->data, SMP_STATUS);
        memcpy(bench->data, mad->data + SMP_DATA_OFFSET, SMP_DATA_SIZE);
    }
}

/* Four switches in a ring. Port 1 of each has a host; the first switch's port 2 leads onward. */
static int set_up(void **state)
{
    struct bench *bench = xcalloc(1, sizeof(*bench));

    bench->model = model_new(1);
    model_build_ring(bench->model, 4, 1);
    bench->sender = model_sender(model_attach_sm(model_host_port(bench->model, 0), receive, bench));
    *state = bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    model_free(bench->model);
    free(bench);
    return 0;
}

static int ask(struct bench *bench, struct dr_path path, uint8_t method, uint16_t attribute,
               uint32_t modifier)
{
    struct smp_request request = {path, method, attribute, modifier, bench->m_key, {0}, false};

    memcpy(request.data, bench->data, SMP_DATA_SIZE);
    bench->status = NO_ANSWER;
    smp_send(&bench->sender, &request, ++bench->tid, 1);
    model_run_for(bench->model, 2 * MSEC);
    return bench->status;
}

/* Reads a port of the first switch, and writes it back with one field changed. */
static int change_port(struct bench *bench, uint8_t port, ib_field field, uint64_t value)
{
    assert_int_equal(ask(bench, first_switch, METHOD_GET, ATTR_PORT_INFO, port), 0);
    ib_set(bench->data, PI_STATE, 0);
    ib_set(bench->data, PI_PHYSICAL_STATE, 0);
    ib_set(bench->data, PI_LID, 1);
    ib_set(bench->data, PI_SM_LID, 5);
    ib_set(bench->data, field, value);
    return ask(bench, first_switch, METHOD_SET, ATTR_PORT_INFO, port);
}

/* Gives node N the LID N + 1, and sends all traffic one way round the ring. */
static void route_clockwise(struct model *model)
{
    for (size_t i = 0; i < model->node_count; i++) {
        struct model_node *node = model->nodes[i];

        for (unsigned p = 0; p <= node->port_count; p++)
            if (node->ports[p].peer || !p)
                ib_set(node->ports[p].info, PI_STATE, PORT_ACTIVE);
        ib_set(model_end_port(&node->ports[1])->info, PI_LID, i + 1);
        ib_set(model_end_port(&node->ports[1])->info, PI_SM_LID, 5);
        if (node->type != NODE_SWITCH)
            continue;
        node->lft_size = LIDS_PER_BLOCK;
        node->lft = memset(xcalloc(1, LIDS_PER_BLOCK), i ? 3 : 2, LIDS_PER_BLOCK);
        node->lft[i + 1] = 0;
        node->lft[i + 5] = 1;
        ib_set(node->switch_info, SI_LINEAR_TOP, 8);
    }
}

static void invalid_sets_are_violations(void **state)
{
    static const struct {
        uint8_t port;
        ib_field field;
        unsigned value;
    } invalid[] = {
        {1, PI_STATE, PORT_INIT}, {1, PI_PHYSICAL_STATE, PHYSICAL_LINK_UP},
        {1, PI_NEIGHBOR_MTU, 0},  {1, PI_OPERATIONAL_VLS, 5},
        {1, PI_WIDTH_ENABLED, 8}, {1, PI_SPEED_EXT_ENABLED, 8},
        {0, PI_LID, 0},           {0, PI_SM_LID, LID_MULTICAST_MIN},
    };
    struct bench *bench = *state;

    assert_int_equal(change_port(bench, 1, PI_NEIGHBOR_MTU, 4), 0);
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        assert_int_equal(change_port(bench, invalid[i].port, invalid[i].field, invalid[i].value),
                         STATUS_BAD_FIELD);
        assert_int_equal(bench->model->violations, i + 1);
    }
    assert_int_equal(ask(bench, first_switch, METHOD_GET, ATTR_LFT, 768), STATUS_BAD_FIELD);
    assert_int_equal(ask(bench, first_switch, METHOD_GET, ATTR_MFT, 32), STATUS_BAD_FIELD);
}

static void ports_arm_before_they_activate(void **state)
{
    struct bench *bench = *state;

    assert_int_equal(change_port(bench, 2, PI_STATE, PORT_ACTIVE), STATUS_BAD_FIELD);
    assert_int_equal(change_port(bench, 2, PI_STATE, PORT_ARMED), 0);
    assert_int_equal(change_port(bench, 2, PI_STATE, PORT_ARMED), STATUS_BAD_FIELD);
    assert_int_equal(change_port(bench, 2, PI_STATE, PORT_ACTIVE), STATUS_BAD_FIELD);
    ib_set(model_switch(bench->model, 0)->ports[2].peer->info, PI_STATE, PORT_ARMED);
    assert_int_equal(change_port(bench, 2, PI_STATE, PORT_ACTIVE), 0);
    assert_int_equal(bench->model->violations, 0);
}

static void a_burst_overflows_and_the_kernel_keeps_its_rules(void **state)
{
    struct bench *bench = *state;
    struct smp_request request = {first_switch, METHOD_GET, ATTR_NODE_INFO, 0, 0, {0}, false};

    for (uint32_t tid = 1; tid <= 5; tid++)
        smp_send(&bench->sender, &request, tid, 10);
    smp_send(&bench->sender, &request, 5, 10);
    assert_int_equal(bench->model->violations, 1);
    model_run_for(bench->model, SECOND);
    assert_int_equal(bench->answers, 2);
    assert_int_equal(bench->model->counters.timeouts, 3);

    smp_send(&bench->sender, &request, 6, 0);
    model_run_for(bench->model, SECOND);
    assert_int_equal(bench->answers, 2);
    assert_int_equal(ask(bench, (struct dr_path){3, {0, 1, 2, 1}}, METHOD_GET, ATTR_SM_INFO, 0),
                     STATUS_BAD_ATTRIBUTE);
}

static void an_m_key_protects_until_its_lease_ends(void **state)
{
    struct bench *bench = *state;

    assert_int_equal(change_port(bench, 0, PI_M_KEY_LEASE, 2), 0);
    assert_int_equal(change_port(bench, 0, PI_M_KEY_PROTECTION, 2), 0);
    assert_int_equal(change_port(bench, 0, PI_M_KEY, 77), 0);
    assert_int_equal(ask(bench, first_switch, METHOD_GET, ATTR_PORT_INFO, 0), NO_ANSWER);
    model_run_for(bench->model, 2 * SECOND);
    assert_int_equal(ask(bench, first_switch, METHOD_GET, ATTR_PORT_INFO, 0), 0);
    assert_int_equal(ib_get(bench->data, PI_M_KEY), 77);
}

static void an_ndr_switch_withholds_speeds_without_bit_31(void **state)
{
    struct bench *bench = *state;

    model_node_support(model_switch(bench->model, 0), (struct link_mode){SPEED_NDR, 4});
    assert_int_equal(ask(bench, first_switch, METHOD_GET, ATTR_PORT_INFO, 1), 0);
    assert_int_equal(ib_get(bench->data, PI_SPEED_EXT_ACTIVE), 0);
    ask(bench, first_switch, METHOD_GET, ATTR_PORT_INFO, PORT_INFO_EXTENDED | 1);
    assert_int_equal(ib_get(bench->data, PI_SPEED_EXT_ACTIVE), 2);
    assert_int_equal(ib_get(bench->data, PI_CAPABILITIES), 0);
}

static void a_trap_repeats_until_repressed(void **state)
{
    struct bench *bench = *state;

    route_clockwise(bench->model);
    model_cut(&model_switch(bench->model, 3)->ports[1]);
    model_run_for(bench->model, 500 * MSEC);
    assert_int_equal(bench->traps, 3);
    ib_set(bench->trap, MAD_METHOD, METHOD_TRAP_REPRESS);
    bench->sender.send(bench->sender.context, &(struct mad_address){.lid = 4}, bench->trap,
                       MAD_SIZE, 0);
    model_run_for(bench->model, SECOND);
    assert_int_equal(bench->traps, 3);
}

static void judges_find_dead_ends_and_loops(void **state)
{
    struct bench *bench = *state;
    struct model_port *members[] = {model_host_port(bench->model, 0),
                                    model_host_port(bench->model, 2)};
    struct error error;

    assert_false(model_judge_active(members[0], &error));
    route_clockwise(bench->model);
    assert_true(model_judge_active(members[0], &error));
    assert_true(model_judge_reachable(members[0], &error));
    assert_false(model_judge_credit_loops(members[0], &error));
    model_switch(bench->model, 1)->lft[7] = 2;
    assert_false(model_judge_reachable(members[0], &error));

    assert_false(model_judge_multicast(LID_MULTICAST_MIN, members, 2, &error));
    for (size_t i = 0; i < 4; i++) {
        struct model_node *node = model_switch(bench->model, i);

        assert_int_equal(model_judge_multicast(LID_MULTICAST_MIN, members, 2, &error), i == 3);
        node->mft = xmemdup(&(uint16_t){0xe}, sizeof(uint16_t));
        node->mft_size = 1;
    }
    assert_false(model_judge_multicast_loops(bench->model, LID_MULTICAST_MIN, &error));
}

static void a_host_keeps_its_cached_sm_lid_until_told_to_reregister(void **state)
{
    struct bench *bench = *state;
    struct dr_path path = {3, {0, 1, 2, 1}};

    route_clockwise(bench->model);
    struct host *host = host_new(model_host_port(bench->model, 1));
    model_run_for(bench->model, 4 * SECOND);
    assert_int_equal(host->retransmissions, 10);
    assert_int_equal(host->timeouts, 1);
    for (unsigned reregister = 0; reregister < 2; reregister++) {
        ask(bench, path, METHOD_GET, ATTR_PORT_INFO, 1);
        ib_set(bench->data, PI_STATE, 0);
        ib_set(bench->data, PI_PHYSICAL_STATE, 0);
        ib_set(bench->data, PI_SM_LID, 7);
        ib_set(bench->data, PI_CLIENT_REREGISTER, reregister);
        assert_int_equal(ask(bench, path, METHOD_SET, ATTR_PORT_INFO, 1), 0);
        assert_int_equal(host->sm_lid, reregister ? 7 : 5);
    }
    assert_int_equal(host->last_status, STATUS_BAD_ATTRIBUTE);
    host_free(host);
}

static void a_real_dump_loads(void **state UNUSED)
{
    const char *path = SOURCE_DIR "/../shared/fabrics/ufm-lab-mixed.topo";
    struct error error;

    if (access(path, R_OK) != 0) {
        print_message("%s is absent\n", path);
        skip();
    }
    struct model *model = model_new(1);
    assert_true(model_load(model, path, &error));
    assert_int_equal(model->node_count, 15);
    assert_int_equal(model_link_mode(&model_switch(model, 1)->ports[25]).speed, SPEED_FDR10);
    assert_int_equal(model_link_mode(&model_switch(model, 0)->ports[41]).speed, SPEED_HDR);
    assert_string_equal(model_port_by_guid(model, 0xec0d9a03007d7d0a)->node->description,
                        "r-dcs96 HCA-1");
    model_free(model);
}

static void a_switch_can_fail_the_sets_of_one_attribute(void **state)
{
    static const int statuses[] = {[MODEL_DROPS_SETS] = NO_ANSWER,
                                   [MODEL_REFUSES_SETS] = STATUS_BAD_FIELD,
                                   [MODEL_IGNORES_SETS] = 0};
    struct bench *bench = *state;

    for (int how = MODEL_IGNORES_SETS; how >= MODEL_TAKES_SETS; how--) {
        model_fail_sets(model_switch(bench->model, 0), ATTR_LFT, how);
        memset(bench->data, 2, SMP_DATA_SIZE);
        assert_int_equal(ask(bench, first_switch, METHOD_SET, ATTR_LFT, 0), statuses[how]);
        assert_int_equal(ask(bench, first_switch, METHOD_GET, ATTR_LFT, 0), 0);
        assert_int_equal(bench->data[1] == 2, how == MODEL_TAKES_SETS);
    }
}

#define ON_RING(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_RING(invalid_sets_are_violations),
        ON_RING(ports_arm_before_they_activate),
        ON_RING(a_burst_overflows_and_the_kernel_keeps_its_rules),
        ON_RING(an_m_key_protects_until_its_lease_ends),
        ON_RING(an_ndr_switch_withholds_speeds_without_bit_31),
        ON_RING(a_switch_can_fail_the_sets_of_one_attribute),
        ON_RING(a_trap_repeats_until_repressed),
        ON_RING(judges_find_dead_ends_and_loops),
        ON_RING(a_host_keeps_its_cached_sm_lid_until_told_to_reregister),
        cmocka_unit_test(a_real_dump_loads),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
