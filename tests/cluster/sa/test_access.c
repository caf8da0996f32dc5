/* What the default SA_Key opens, who may ask, and which P_Keys the SA counts on. */
#include "smd/features/paths/path.h"
#include "smd/manager/sm.h"
#include "tests/cluster/sa/sa_cluster.h"

#define TENANT 0x8010 /* of sa_cluster_start_partitioned */

static void the_default_sa_key_reveals_no_key_and_acts_for_nobody(void **state UNUSED)
{
    sa_cluster_start(small_tree(), (struct sa_cluster_policy){.settings = "m_key 0x77\nsm_key 9"});
    struct question ports = {.attribute = SA_PORT_INFO_RECORD, .key = TRUSTED};
    struct question service = service_question(host(0), 7), other = service;
    struct question alias = {.method = METHOD_SET,
                             .attribute = SA_GUID_INFO_RECORD,
                             .key = TRUSTED,
                             .mask = SA_BIT(RECORD_HAS_LID) | SA_BIT(GIR_HAS_BLOCK) |
                                     SA_BIT(GIR_HAS_FIRST_GUID + 1)};
    ib_field key_start = IB_FIELD(IB_FIELD_OFFSET(SR_KEY), 64);

    assert_true(count_matches(host(1), ports) > 0);
    for (size_t i = 0; i < row_count(host(1)); i++)
        assert_int_equal(ib_get(row(host(1), i) + RECORD_INFO, PI_M_KEY), 0);
    ports.mask = SA_BIT(3);
    ib_set(ports.record + RECORD_INFO, PI_M_KEY, 0x77);
    assert_int_equal(count_matches(host(1), ports), 0);

    ib_set(service.record, key_start, 0x5ec);
    assert_int_equal(ask(host(0), &service), SA_OK);
    other.key = TRUSTED;
    assert_int_equal(count_matches(host(1), other), 1);
    assert_int_equal(got(host(1), key_start), 0);
    other.method = METHOD_DELETE;
    assert_int_equal(ask(host(1), &other), SA_DENIED);

    ib_set(alias.record, RECORD_LID, lid_of(host(0)));
    assert_int_equal(ask(host(1), &alias), SA_DENIED);
    assert_int_equal(ask(host(0), &alias), SA_OK);
}

static void count_reply(void *context, const struct sa_origin *to UNUSED, const uint8_t *mad UNUSED,
                        size_t size UNUSED)
{
    *(bool *)context = true;
}

/* The model's hosts cannot forge a GRH, so this gives the request to an SA of its own. */
static bool is_answered_as(uint64_t prefix, uint64_t guid)
{
    bool answered = false;
    struct sm *sm = sm_new(&(struct sm_env){.fabric = sa_cluster_fabric(),
                                            .hooks = {.context = &answered, .reply = count_reply}});
    struct sa_origin origin = {.address = {.lid = lid_of(host(0)), .has_grh = true}};
    struct question question = path_question(host(0), host(1)->port, IPOIB_PATH);
    uint8_t mad[MAD_SIZE + SA_DATA_SIZE];

    gid_make(origin.address.gid, prefix, guid);
    sa_request(sm->sa, 0, &origin, mad, question_encode(&question, 1, mad));
    sm_free(sm);
    return answered;
}

static void a_request_under_another_ports_gid_is_ignored(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question alias = {.method = METHOD_SET,
                             .attribute = SA_GUID_INFO_RECORD,
                             .mask = SA_BIT(RECORD_HAS_LID) | SA_BIT(GIR_HAS_BLOCK) |
                                     SA_BIT(GIR_HAS_FIRST_GUID + 1)};

    assert_true(is_answered_as(GID_PREFIX_DEFAULT, host(0)->port->guid));
    assert_false(is_answered_as(GID_PREFIX_DEFAULT, host(1)->port->guid));
    assert_false(is_answered_as(GID_PREFIX_DEFAULT + 1, host(0)->port->guid));
    assert_false(is_answered_as(GID_PREFIX_DEFAULT, 0xa11a5));

    ib_set(alias.record, RECORD_LID, lid_of(host(0)));
    ib_set(alias.record, GIR_GUID(1), 0xa11a5);
    assert_int_equal(ask(host(0), &alias), SA_OK);
    assert_true(is_answered_as(GID_PREFIX_DEFAULT, 0xa11a5));

    sa_cluster_apply((struct sa_cluster_policy){.settings = "sa_check_sgid_spoofing FALSE"});
    assert_true(is_answered_as(GID_PREFIX_DEFAULT, host(1)->port->guid));
}

static void the_paths_between_all_ports_can_be_refused(void **state UNUSED)
{
    struct question all = {.method = METHOD_GET_TABLE, .attribute = SA_PATH_RECORD}, own = all;

    sa_cluster_start_plain();
    size_t count = count_matches(host(0), all), ports = bed->model->node_count;
    assert_int_equal(count, ports * ports);

    sa_cluster_apply(
        (struct sa_cluster_policy){.settings = "sa_pr_full_world_queries_allowed FALSE"});
    assert_int_equal(ask(host(0), &all), SA_DENIED);
    all.mask = SA_BIT(PR_HAS_PKEY);
    ib_set(all.record, PR_PKEY, FULL_DEFAULT);
    assert_int_equal(ask(host(0), &all), SA_DENIED);
    own.mask = SA_BIT(PR_HAS_SLID);
    ib_set(own.record, PR_SLID, lid_of(host(0)));
    assert_int_equal(count_matches(host(0), own), ports);
}

/* Publishes a change to one port, as a sweep that had found it so would. */
static void publish(const struct port *port, void (*change)(struct port *port))
{
    struct topology *view = topology_new();
    struct node *copy = topology_copy_node(view, port->node);

    change(&copy->ports[port->number]);
    topology_publish(manager_fabric(machine_enter(testbed_master(bed))), copy);
    topology_free(view);
    sa_cluster_calm();
}

static const struct port *published(size_t n)
{
    return topology_port(sa_cluster_fabric()->topology, host(n)->port->guid);
}

static uint16_t ask_path(size_t from, size_t to, uint16_t pkey)
{
    struct question question = path_question(host(from), host(to)->port, IPOIB_PATH);

    ib_set(question.record, PR_PKEY, pkey);
    return ask(host(from), &question);
}

static uint16_t ask_to_join(size_t n, uint16_t pkey)
{
    struct question question = broadcast_question(host(n), pkey);

    return ask(host(n), &question);
}

static void an_unknown_pkey_table_counts_as_what_the_policy_grants(void **state UNUSED)
{
    sa_cluster_start_partitioned();
    publish(published(0), port_forget_tables);
    assert_int_equal(published(0)->pkey_count, 0);

    assert_int_equal(ask_path(0, 4, FULL_DEFAULT), SA_NO_RECORDS);
    assert_int_equal(ask_path(4, 0, FULL_DEFAULT), SA_NO_RECORDS);
    assert_int_equal(ask_path(0, 2, TENANT), SA_OK);
    assert_int_equal(ask_to_join(0, TENANT), SA_OK);
    assert_int_equal(ask_to_join(0, 0x8020), SA_INVALID);
    /* Its tenant's four ports, and two managers. */
    assert_int_equal(count_matches(host(0), (struct question){.attribute = SA_NODE_RECORD}), 6);
}

static void replace_tenant(struct port *port, uint16_t pkey)
{
    for (size_t i = 0; i < port->pkey_count; i++)
        if ((port->pkeys[i] | PKEY_FULL) == TENANT)
            port->pkeys[i] = pkey;
}

static void lose_tenant(struct port *port)
{
    replace_tenant(port, 0);
}

static void limit_tenant(struct port *port)
{
    replace_tenant(port, TENANT & ~PKEY_FULL);
}

static void raise_tenant(struct port *port)
{
    replace_tenant(port, TENANT);
}

static void stop_enforcing(struct port *port)
{
    ib_set(port->info, PI_ENFORCE_INBOUND, 0);
    ib_set(port->info, PI_ENFORCE_OUTBOUND, 0);
}

static void no_path_or_join_is_given_in_a_partition_that_a_switch_drops(void **state UNUSED)
{
    struct path path;
    struct error error;

    sa_cluster_start_partitioned();
    assert_int_equal(ask_path(0, 1, TENANT), SA_OK);
    publish(published(0)->peer, lose_tenant);
    assert_int_equal(ask_path(0, 1, TENANT), SA_NO_RECORDS);
    assert_int_equal(ask_path(1, 0, TENANT), SA_NO_RECORDS);
    assert_int_equal(ask_path(1, 2, TENANT), SA_OK);
    assert_int_equal(ask_to_join(0, TENANT), SA_INVALID);
    assert_holds(bed, testbed_logged(bed, "its switch port drops the packets of partition 0x0010"));
    assert_false(path_explain(sa_cluster_fabric(), published(0), published(1), &path, &error));
    assert_non_null(strstr(error.text, "a switch port drops the P_Keys that they share"));

    publish(published(0)->peer, stop_enforcing);
    assert_int_equal(ask_path(0, 1, TENANT), SA_OK);
    assert_int_equal(ask_to_join(0, TENANT), SA_OK);
}

static void a_switchs_full_pkey_passes_a_limited_member_but_not_the_reverse(void **state UNUSED)
{
    sa_cluster_start_partitioned();
    publish(published(2)->peer, raise_tenant);
    assert_int_equal(ask_path(2, 1, TENANT), SA_OK);
    assert_int_equal(ask_path(2, 3, TENANT), SA_NO_RECORDS);
    publish(published(0)->peer, limit_tenant);
    assert_int_equal(ask_path(0, 1, TENANT), SA_NO_RECORDS);
}

static void a_join_with_no_broadcast_group_is_refused_for_the_ipoib_flag(void **state UNUSED)
{
    sa_cluster_start(small_tree(),
                     (struct sa_cluster_policy){.partitions = "Default=0x7fff: ALL=full;"});
    assert_int_equal(ask_to_join(0, FULL_DEFAULT), SA_TOO_FEW_COMPONENTS);
    assert_holds(bed, testbed_logged(bed, "partition Default lacks the ipoib flag"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(the_default_sa_key_reveals_no_key_and_acts_for_nobody),
        SA_TEST(a_request_under_another_ports_gid_is_ignored),
        SA_TEST(the_paths_between_all_ports_can_be_refused),
        SA_TEST(an_unknown_pkey_table_counts_as_what_the_policy_grants),
        SA_TEST(no_path_or_join_is_given_in_a_partition_that_a_switch_drops),
        SA_TEST(a_switchs_full_pkey_passes_a_limited_member_but_not_the_reverse),
        SA_TEST(a_join_with_no_broadcast_group_is_refused_for_the_ipoib_flag),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
