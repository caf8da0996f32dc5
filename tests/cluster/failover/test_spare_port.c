#include "smd/core/cluster.h"
#include "smd/features/spare/port.h"
#include "tests/cluster/failover/failover_cluster.h"
#include "tests/support/policies.h"

/* Each machine's spare is on the next leaf. */
static struct testbed *cluster_with_spares(size_t machines, const char *settings,
                                           const char *partitions)
{
    struct testbed *bed = failover_cluster_new(machines, settings);

    for (size_t i = 0; i < machines; i++) {
        machine_add_spare(&bed->machines[i], model_switch(bed->model, (i + 1) % 3));
        policy_free(bed->machines[i].policy);
        bed->machines[i].policy = policy_from_text(settings, partitions, NULL);
    }
    testbed_start_all(bed);
    assert_settles(bed);
    for (size_t i = 0; i < bed->host_count; i++)
        host_join(bed->hosts[i], 1);
    testbed_run(bed, 4 * T);
    return bed;
}

static enum spare_state spare_state(const struct machine *machine)
{
    return machine->status.self->spare.state;
}

static bool shows_is_sm(const struct model_port *port)
{
    return ib_get(port->info, PI_CAPABILITIES) & CAP_IS_SM;
}

static bool has_alarm(const struct machine *machine, const char *kind)
{
    return alarm_is_raised(&machine_fabric(machine)->alarms, kind);
}

static void a_lone_master_moves_and_does_not_move_back(void **settings)
{
    struct testbed *bed = cluster_with_spares(1, *settings, NULL);
    struct machine *a = bed->machines;
    struct model_port *first = a->port, *second = a->spare;

    assert_holds(bed, spare_state(a) == SPARE_READY && !shows_is_sm(second));
    model_cut(first);
    assert_within(bed, 2 * T, a->port == second && machine_is_master(a) && a->status.hosts_moved);
    assert_settles(bed);
    assert_within(bed, 10 * T, spare_state(a) == SPARE_DOWN && has_alarm(a, "spare-port"));

    model_mend(first);
    assert_throughout(bed, 20 * T, a->port == second && machine_is_master(a));
    assert_holds(bed, spare_state(a) == SPARE_READY && !has_alarm(a, "spare-port"));
    assert_holds(bed, shows_is_sm(second) && !shows_is_sm(first));

    machine_lose_adapter(a);
    assert_within(bed, T, a->port == first && machine_is_master(a) && a->status.hosts_moved);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_master_hands_over_first_and_returns_as_a_standby(void **settings)
{
    struct testbed *bed = cluster_with_spares(2, *settings, NULL);
    struct machine *a = bed->machines, *b = a + 1;
    struct model_port *second = a->spare;

    model_cut(a->port);
    assert_within(bed, T, machine_is_master(b) && b->status.hosts_moved);
    assert_throughout(bed, 10 * T, !b->status.in_doubt && !b->status.foreign_count);
    assert_holds(bed, a->port == second && a->status.self->in_sync && a->status.self->eligible);

    machine_kill(b);
    assert_within(bed, T, machine_is_master(a));
    assert_holds(bed, !a->status.in_doubt);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_lone_master_leaves_a_leaf_that_is_cut_off(void **settings)
{
    struct testbed *bed = cluster_with_spares(1, *settings, NULL);
    struct machine *a = bed->machines;
    struct model_port *first = a->port, *second = a->spare;
    size_t nodes = nodes_known(a);

    detach_leaf(bed, 0);
    assert_throughout(bed, 2 * T, a->port == first);
    attach_leaf(bed, 0);
    assert_throughout(bed, 10 * T, a->port == first);

    detach_leaf(bed, 0);
    assert_within(bed, 10 * T, a->port == second && machine_is_master(a) && a->status.hosts_moved);
    assert_throughout(bed, 20 * T, a->port == second && machine_is_master(a));
    assert_holds(bed, nodes_known(a) > nodes / 2);
    attach_leaf(bed, 0);
    assert_settles(bed);
    testbed_free(bed);
}

/* A switch that is going down may lose its links one after another. */
static void a_master_moves_if_its_link_falls_after_the_uplinks(void **state UNUSED)
{
    struct testbed *bed = cluster_with_spares(1, "", NULL);
    struct machine *a = bed->machines;
    struct model_port *second = a->spare;

    detach_leaf(bed, 0);
    testbed_run(bed, 2 * T);
    model_cut(a->port);
    assert_within(bed, 2 * T, a->port == second && machine_is_master(a));
    testbed_free(bed);
}

static void a_lone_master_leaves_a_leaf_that_hangs(void **state UNUSED)
{
    struct testbed *bed = cluster_with_spares(1, "", NULL);
    struct machine *a = bed->machines;
    struct model_port *second = a->spare;

    a->port->peer->node->silent = true;
    assert_within(bed, 10 * T, a->port == second && machine_is_master(a));
    testbed_free(bed);
}

static void a_spare_on_a_leaf_that_is_cut_off_is_not_used(void **state UNUSED)
{
    struct testbed *bed = cluster_with_spares(1, "", NULL);
    struct machine *a = bed->machines;

    detach_leaf(bed, 1);
    assert_throughout(bed, 10 * T, a->port == a->first_port);
    detach_leaf(bed, 0);
    assert_throughout(bed, 20 * T, a->port == a->first_port);
    assert_holds(bed, spare_state(a) == SPARE_ELSEWHERE);
    testbed_free(bed);
}

static void a_master_that_is_cut_off_leaves_the_rest_to_its_standby(void **state UNUSED)
{
    struct testbed *bed = cluster_with_spares(2, "", NULL);
    struct machine *a = bed->machines;

    detach_leaf(bed, 0);
    assert_throughout(bed, 20 * T, a->port == a->first_port && machine_is_master(a));
    assert_holds(bed, machine_is_master(a + 1));
    testbed_free(bed);
}

static void a_flap_moves_nothing(void **state UNUSED)
{
    struct testbed *bed = cluster_with_spares(1, "", NULL);
    struct machine *a = bed->machines;
    struct model_port *first = a->port;

    model_flap(first, 1, T / 4);
    assert_throughout(bed, 10 * T, a->port == first && machine_is_master(a));
    testbed_free(bed);
}

/* The master is cut off first, so its records go on showing the spare on this subnet. */
static void a_spare_on_another_subnet_is_not_used(void **state UNUSED)
{
    struct testbed *bed = cluster_with_spares(1, "", NULL);
    struct machine *a = bed->machines;
    struct model_port *first = a->port, *spare = a->spare;
    struct model_node *leaf = spare->peer->node, *strange = model_add_switch(bed->model, 0, 4);

    model_cut(first);
    model_disconnect(spare);
    model_join(spare->node, strange);
    assert_throughout(bed, 40 * T, a->port == first && !shows_is_sm(spare) && !strange->sets);
    assert_holds(bed, spare_state(a) == SPARE_ELSEWHERE);
    assert_holds(bed, testbed_logged(bed, "is on another subnet"));

    model_disconnect(spare);
    model_join(spare->node, leaf);
    assert_within(bed, T, a->port == spare);
    assert_settles(bed);
    testbed_free(bed);
}

static void a_silent_switch_is_told_from_a_lost_link(void **state UNUSED)
{
    struct testbed *bed = cluster_with_spares(1, "", NULL);
    struct machine *a = bed->machines;

    a->spare->peer->node->silent = true;
    assert_within(bed, 10 * T, spare_state(a) == SPARE_SILENT && has_alarm(a, "spare-port"));
    model_cut(a->spare);
    assert_within(bed, T, spare_state(a) == SPARE_DOWN);
    assert_throughout(bed, 4 * T, a->port == a->first_port && machine_is_master(a));
    testbed_free(bed);
}

static void a_node_that_knows_no_subnet_does_not_move(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_new(1, "");
    struct machine *a = bed->machines;

    machine_add_spare(a, model_switch(bed->model, 1));
    model_cut(a->port);
    machine_start(a);
    assert_throughout(bed, 40 * T, a->port == a->first_port);
    assert_holds(bed, spare_state(a) == SPARE_UNEXAMINED);
    testbed_free(bed);
}

static bool holds_pkey(const struct model_port *port, uint16_t pkey)
{
    for (unsigned i = 0; i < port->node->partition_cap; i++)
        if (model_pkey(port, i) == pkey)
            return true;
    return false;
}

/* With the management network down, only the record tells the master whose port that is. */
static void the_spare_has_a_members_rights_before_it_is_used(void **state UNUSED)
{
    struct testbed *bed =
        cluster_with_spares(2, "allowed_sm_guids none\nm_key 0x1\nm_key_protection_level 2\n",
                            "Default=0x7fff, ipoib: ALL=full; Admin=0x20: SELF=full;");
    struct machine *a = bed->machines, *b = a + 1;
    struct model_port *spare = b->spare;

    assert_holds(bed, holds_pkey(spare, 0x8020));
    assert_holds(bed, !holds_pkey(bed->hosts[0]->port, 0x8020));
    network_isolate(b, NETWORK_DROP);
    model_cut(b->port);
    assert_throughout(bed, 20 * T, !a->status.foreign_count && !machine_is_master(b));
    assert_holds(bed, b->port == spare && status_node(&a->status, "b")->port_guid == spare->guid);
    testbed_free(bed);
}

static void a_guid_that_is_not_on_the_host_earns_no_trust(void **state UNUSED)
{
    struct testbed *bed = failover_cluster_running(2, "");
    struct machine *a = bed->machines, *b = a + 1;
    struct model_port *others = bed->hosts[0]->port;

    spare_set_port(machine_enter(b), model_local_port(others), NULL);
    assert_throughout(bed, 10 * T, !cluster_has_port(machine_fabric(a), others->guid));
    assert_holds(bed, status_node(&a->status, "b")->spare.state == SPARE_ABSENT);
    assert_holds(bed, has_alarm(b, "spare-port"));
    testbed_free(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_MODES(a_lone_master_moves_and_does_not_move_back),
        IN_BOTH_MODES(a_master_hands_over_first_and_returns_as_a_standby),
        IN_BOTH_MODES(a_lone_master_leaves_a_leaf_that_is_cut_off),
        cmocka_unit_test(a_master_moves_if_its_link_falls_after_the_uplinks),
        cmocka_unit_test(a_lone_master_leaves_a_leaf_that_hangs),
        cmocka_unit_test(a_spare_on_a_leaf_that_is_cut_off_is_not_used),
        cmocka_unit_test(a_master_that_is_cut_off_leaves_the_rest_to_its_standby),
        cmocka_unit_test(a_flap_moves_nothing),
        cmocka_unit_test(a_spare_on_another_subnet_is_not_used),
        cmocka_unit_test(a_silent_switch_is_told_from_a_lost_link),
        cmocka_unit_test(a_node_that_knows_no_subnet_does_not_move),
        cmocka_unit_test(the_spare_has_a_members_rights_before_it_is_used),
        cmocka_unit_test(a_guid_that_is_not_on_the_host_earns_no_trust),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
