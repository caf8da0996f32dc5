/* The MLIDs that groups get, and the trees that follow from them. */
#include "smd/sa/sa.h"
#include "tests/cluster/sa/joining_hosts.h"
#include "tests/model/judge.h"

static struct question solicited_question(struct question question, unsigned address)
{
    put_gid(question.record, MC_PORT_GID, host(address % bed->host_count)->port->guid);
    ib_set(question.record, GID_GUID, 0x1ff000000 | address);
    return question;
}

static void solicited_node_groups_share_mlids_across_a_failover(void **state UNUSED)
{
    static uint16_t mlids[2000];
    unsigned wanted = 0;

    sa_cluster_start_plain();
    struct question model = ipoib_question(host(0), 0xff12601bffff0000, 0);
    for (unsigned i = 0; i < COUNT_OF(mlids); i++) {
        struct question question = solicited_question(model, i);
        struct client *client = host(i % bed->host_count);

        assert_int_equal(ask(client, &question), SA_OK);
        mlids[i] = (uint16_t)got(client, MC_MLID);
        assert_in_range(mlids[i], LID_MULTICAST_MIN + 1, LID_MULTICAST_MIN + 511);
    }
    assert_int_equal(join(0, 1, JOIN_FULL), LID_MULTICAST_MIN + 512);

    sa_cluster_fail_over();
    for (unsigned i = 0; i < COUNT_OF(mlids); i++) {
        struct question question = solicited_question(model, i);

        assert_int_equal(group_of(&question)->settings.mlid, mlids[i]);
        if (mlids[i] == mlids[COUNT_OF(mlids) - 1])
            wanted |= 1U << i % bed->host_count;
    }
    assert_true(wanted & (wanted - 1));
    for (size_t n = 0; n < bed->host_count; n++)
        assert_int_equal(is_delivered_to(n, mlids[COUNT_OF(mlids) - 1]), wanted >> n & 1);
    assert_true(ib_get(model_switch(bed->model, 0)->switch_info, SI_MULTICAST_TOP) >=
                LID_MULTICAST_MIN + 512);
}

static void settings_share_one_mlid_relax_joins_or_end_multicast(void **state UNUSED)
{
    sa_cluster_start(small_tree(), (struct sa_cluster_policy){
                                       .settings = "consolidate_ipv6_snm_req TRUE\n"
                                                   "mcgroup_join_validation FALSE\n"
                                                   "ipoib_mcgroup_creation_validation FALSE\n"});
    struct question model = ipoib_question(host(0), 0xff12601bffff0000, 0);

    for (unsigned n = 0; n < 3; n++) {
        struct question question = solicited_question(model, n);

        for (unsigned qkey = 1; qkey <= 2; qkey++) {
            ib_set(question.record, MC_QKEY, qkey);
            assert_int_equal(ask(host(n), &question), SA_OK);
            assert_int_equal(got(host(n), MC_QKEY), 1);
            assert_int_equal(got(host(n), MC_MLID), LID_MULTICAST_MIN + 1);
        }
    }
    sa_cluster_apply((struct sa_cluster_policy){.settings = "disable_multicast TRUE"});
    assert_int_equal(groups_all(sa_cluster_fabric())->count, 0);
    assert_int_equal(ask(host(0), &model), SA_INVALID);
}

static void one_port_cannot_take_every_mlid(void **state UNUSED)
{
    struct model *model = small_tree();
    unsigned created = 0;

    ib_set(model_switch(model, 3)->switch_info, SI_MULTICAST_CAP, 32);
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    for (size_t n = 0; n < 5; n++) {
        for (unsigned i = 0; i < 10; i++) {
            struct question question = join_question(host(n), created + 1, JOIN_FULL);
            bool has_room = i < 32 / 4 && created < 31;

            assert_int_equal(ask(host(n), &question), has_room ? SA_OK : SA_NO_RESOURCES);
            created += has_room;
        }
    }
    assert_int_equal(leave(0, 1, JOIN_FULL), SA_OK);
    join(4, 100, JOIN_FULL);
}

static void a_named_group_gets_an_mlid_when_one_comes_free(void **state UNUSED)
{
    struct model *model = small_tree();

    ib_set(model_switch(model, 3)->switch_info, SI_MULTICAST_CAP, 32);
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    for (unsigned i = 1; i < 32; i++)
        join(i % 4, i, JOIN_FULL);
    sa_cluster_apply((struct sa_cluster_policy){
        .partitions = "Default=0x7fff, ipoib: ALL=full; a=1, ipoib: ALL;"});

    struct question broadcast = broadcast_question(host(0), 0x8001);
    assert_null(group_of(&broadcast));
    assert_holds(bed, testbed_logged(bed, "1 of the partitions' groups have no MLID"));
    assert_int_equal(leave(1, 1, JOIN_FULL), SA_OK);
    assert_int_equal(ask(host(0), &broadcast), SA_OK);
}

static void forbid_loops(struct testbed *testbed, const struct model_smp *smp)
{
    struct error error;

    if (smp->attribute == ATTR_MFT &&
        !model_judge_multicast_loops(testbed->model, LID_MULTICAST_MIN + 1, &error))
        testbed_break(testbed, "%s", error.text);
}

static void a_tree_moves_without_a_loop(void **state UNUSED)
{
    struct model *model = model_new(1);
    struct model_port *members[4];
    struct error error;

    model_build_ring(model, 6, 1);
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    bed->after_set = forbid_loops;
    for (size_t n = 0; n < COUNT_OF(members); n++) {
        assert_int_equal(join(n, 1, JOIN_FULL), LID_MULTICAST_MIN + 1);
        members[n] = host(n)->port;
    }
    for (size_t i = 0; i < 6; i++) {
        struct model_port *link = &model_switch(model, i)->ports[1];

        while (link->peer->node != model_switch(model, (i + 1) % 6))
            link++;
        model_cut(link);
        sa_cluster_calm();
        assert_true(model_judge_multicast(LID_MULTICAST_MIN + 1, members, 4, &error));
        model_mend(link);
        sa_cluster_calm();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(solicited_node_groups_share_mlids_across_a_failover),
        SA_TEST(settings_share_one_mlid_relax_joins_or_end_multicast),
        SA_TEST(one_port_cannot_take_every_mlid),
        SA_TEST(a_named_group_gets_an_mlid_when_one_comes_free),
        SA_TEST(a_tree_moves_without_a_loop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
