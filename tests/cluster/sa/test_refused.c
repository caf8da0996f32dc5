/* The SA serves what a port holds, and not what it has refused. */
#include "tests/cluster/sa/sa_cluster.h"

#define ALIAS UINT64_C(0x0002c90300aa0001)
#define QOS "qos TRUE\nqos_sl2vl 3,2,1,0,0,0,0,0,0,0,0,0,0,0,0,0\nqos_vlarb_low 0:7,1:9\n"

static bool has_alarm(void)
{
    return alarm_is_raised(&sa_cluster_fabric()->alarms, "sets-refused");
}

static void mend(struct model_node *node)
{
    sa_cluster_fail_over();
    assert_within(bed, 5 * SECOND, has_alarm());
    model_fail_sets(node, 0, MODEL_TAKES_SETS);
    assert_within(bed, TESTBED_PATIENCE, !has_alarm());
    sa_cluster_calm();
}

static void ask_about(const struct model_port *port, uint16_t attribute)
{
    struct question question = {METHOD_GET_TABLE, attribute, .mask = SA_BIT(RECORD_HAS_LID)};

    ib_set(question.record, RECORD_LID, model_lid(port));
    assert_int_equal(ask(host(1), &question), SA_OK);
}

static unsigned served_vl(const struct model_port *port)
{
    ask_about(port, SA_SL_TO_VL_RECORD);
    return SA_AT(row(host(1), 0), SLR_TABLE)[0] >> 4;
}

static unsigned served_weight(const struct model_port *port)
{
    ask_about(port, SA_VL_ARBITRATION_RECORD);
    return SA_AT(row(host(1), 0), RECORD_BLOCK_DATA)[1];
}

static uint64_t served_alias(const struct model_port *port)
{
    ask_about(port, SA_GUID_INFO_RECORD);
    return got(host(1), GIR_GUID(1));
}

static size_t paths_to_alias(void)
{
    struct question question = path_question(host(1), host(0)->port, IPOIB_PATH);

    put_gid(question.record, PR_DGID, ALIAS);
    return count_matches(host(1), question);
}

static struct model_port *start_with_qos(uint16_t attribute, enum model_sets how)
{
    sa_cluster_start(small_tree(),
                     (struct sa_cluster_policy){.settings = "qos TRUE\nqos_vlarb_low 0:5\n"});
    model_fail_sets(host(0)->port->node, attribute, how);
    sa_cluster_apply((struct sa_cluster_policy){.settings = QOS});
    assert_holds(bed, has_alarm() && model_state(host(0)->port) == PORT_ACTIVE);
    return host(0)->port;
}

static void a_refused_mapping_is_not_served_and_is_tried_again(void **state UNUSED)
{
    for (int how = MODEL_REFUSES_SETS; how <= MODEL_IGNORES_SETS; how++) {
        if (how > MODEL_REFUSES_SETS)
            assert_int_equal(sa_cluster_stop(NULL), 0);

        struct model_port *port = start_with_qos(ATTR_SL_TO_VL, how);
        assert_int_equal(served_vl(port), model_vl(port, 0, 0));
        assert_int_equal(served_weight(port), 7);
        mend(port->node);
        assert_int_equal(model_vl(port, 0, 0), 3);
        assert_int_equal(served_vl(port), 3);
    }
}

static void a_refused_arbitration_is_not_served_and_is_tried_again(void **state UNUSED)
{
    struct model_port *port = start_with_qos(ATTR_VL_ARBITRATION, MODEL_REFUSES_SETS);

    assert_int_equal(served_weight(port), 5);
    assert_int_equal(served_vl(port), 3);
    mend(port->node);
    assert_int_equal(served_weight(port), 7);
}

static void turning_qos_off_ends_the_alarm(void **state UNUSED)
{
    start_with_qos(ATTR_SL_TO_VL, MODEL_REFUSES_SETS);
    sa_cluster_apply((struct sa_cluster_policy){.settings = ""});
    assert_holds(bed, !has_alarm());
}

static void a_refused_alias_is_not_served_and_is_tried_again(void **state UNUSED)
{
    for (int how = MODEL_DROPS_SETS; how <= MODEL_IGNORES_SETS; how++) {
        if (how > MODEL_DROPS_SETS)
            assert_int_equal(sa_cluster_stop(NULL), 0);
        sa_cluster_start_plain();

        struct model_port *port = host(0)->port;
        struct question question = {METHOD_SET, SA_GUID_INFO_RECORD,
                                    .mask = SA_BIT(RECORD_HAS_LID) | SA_BIT(GIR_HAS_BLOCK) |
                                            SA_BIT(GIR_HAS_FIRST_GUID + 1)};
        model_fail_sets(port->node, ATTR_GUID_INFO, how);
        ib_set(question.record, RECORD_LID, model_lid(port));
        ib_set(question.record, GIR_GUID(1), ALIAS);
        assert_int_equal(ask(host(0), &question), SA_OK);
        assert_within(bed, 5 * SECOND, has_alarm());
        sa_cluster_calm();
        assert_int_equal(served_alias(port), 0);
        assert_int_equal(paths_to_alias(), 0);

        mend(port->node);
        assert_int_equal(model_alias_guid(port, 1), ALIAS);
        assert_int_equal(served_alias(port), ALIAS);
        assert_int_equal(paths_to_alias(), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(a_refused_mapping_is_not_served_and_is_tried_again),
        SA_TEST(a_refused_arbitration_is_not_served_and_is_tried_again),
        SA_TEST(turning_qos_off_ends_the_alarm),
        SA_TEST(a_refused_alias_is_not_served_and_is_tried_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
