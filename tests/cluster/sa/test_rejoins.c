/* Groups whose values change, memberships that are not renewed, and P_Keys that are new. */
#include "smd/core/policy.h"
#include "smd/features/multicast/group_values.h"
#include "tests/cluster/sa/joining_hosts.h"
#include "tests/support/ledger.h"
#include "tests/support/policies.h"

#define MOVING_LID "master_sm_lid 100\n"
#define IPV4 0xff12401bffff0000
#define IPV6 0xff12601bffff0000
#define PLAIN "Default=0x7fff, ipoib: ALL=full;"
#define LARGE "Default=0x7fff, ipoib, mtu=4096: ALL=full;"
#define SENDERS_GROUP 2

/* Every host listens to group 1. */
static void start(const char *settings, const char *partitions)
{
    sa_cluster_start(small_tree(),
                     (struct sa_cluster_policy){.settings = settings, .partitions = partitions});
    for (size_t n = 0; n < bed->host_count; n++)
        host_join(bed->hosts[n], 1);
    assert_settles(bed);
}

static void begin_apply(const char *settings, const char *partitions)
{
    struct policy *policy = policy_from_text(settings, partitions, NULL);

    assert_true(fabric_policy_replace(manager_fabric(machine_enter(testbed_master(bed))), policy));
    policy_free(policy);
}

static const struct group *numbered(unsigned group)
{
    uint8_t mgid[GID_SIZE];

    host_group_mgid(group, mgid);
    return groups_find(sa_cluster_fabric(), mgid);
}

static unsigned refusals(void)
{
    unsigned count = 0;

    for (size_t n = 0; n < bed->host_count; n++)
        count += bed->hosts[n]->refusals;
    return count;
}

static unsigned reregistrations(size_t n)
{
    return host_port(bed->model, n)->reregistrations;
}

static void hand_over(void)
{
    assert_true(machine_hand_over(testbed_master(bed), sa_cluster_standby()));
    sa_cluster_calm();
}

static void ip_groups_follow_each_value_and_members_rejoin_once(void **state UNUSED)
{
    static const char *const flags[] = {"mtu=4096", "rate=40G",    "Q_Key=0x1234", "sl=3",
                                        "TClass=8", "FlowLabel=7", "mtu=1024"};

    start("qos TRUE", PLAIN);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        struct question ipv6 = ipoib_question(host(0), IPV6, 2);
        char *text = xasprintf("Default=0x7fff, ipoib, %s: ALL=full;", flags[i]);
        uint16_t mlid = numbered(1)->settings.mlid;
        unsigned told = reregistrations(1);

        assert_int_equal(ask(host(0), &ipv6), SA_OK);
        sa_cluster_apply((struct sa_cluster_policy){.settings = "qos TRUE", .partitions = text});
        assert_int_equal(reregistrations(1), told + 1);
        assert_settles(bed);
        assert_int_equal(refusals(), 0);
        assert_int_equal(numbered(1)->settings.mlid, mlid);
        assert_int_equal(ask(host(0), &ipv6), SA_INVALID);
        free(text);
    }
}

static void groups_of_rdma_cm_follow_only_in_what_it_copies(void **state UNUSED)
{
    start("qos TRUE", PLAIN);
    join(0, 5, JOIN_FULL);
    sa_cluster_apply((struct sa_cluster_policy){
        "qos TRUE", "Default=0x7fff, ipoib, sl=3, mtu=1024: ALL=full;", NULL});

    struct question question = join_question(host(0), 5, JOIN_FULL);
    ib_set(question.record, MC_SL, 3);
    assert_int_equal(ask(host(0), &question), SA_OK);
    assert_int_equal(got(host(0), MC_MTU), CONSTRAINT(SELECT_EXACTLY, MTU_4096));
}

static void a_new_ip_group_is_like_its_broadcast_group(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question question = ipoib_question(host(0), IPV4, 9);

    ib_set(question.record, MC_MTU, CONSTRAINT(SELECT_EXACTLY, MTU_1024));
    assert_int_equal(ask(host(0), &question), SA_INVALID);
    question.mask = CM_JOIN;
    assert_int_equal(ask(host(0), &question), SA_OK);
    assert_int_equal(got(host(0), MC_MTU), CONSTRAINT(SELECT_EXACTLY, MTU_2048));
    assert_int_equal(got(host(0), MC_RATE), CONSTRAINT(SELECT_EXACTLY, RATE_10));
}

/* Each such change would break off the sweep's round, and make the group's members rejoin. */
static void no_host_can_create_a_group_that_its_next_join_alters(void **state UNUSED)
{
    const ib_field copied[] = {MC_SL, MC_TCLASS, MC_FLOW_LABEL};

    start("", PLAIN);
    for (size_t i = 0; i < COUNT_OF(copied); i++) {
        struct question question = join_question(host(0), 5, JOIN_FULL);

        ib_set(question.record, copied[i], 3);
        uint16_t status = ask(host(0), &question);
        assert_int_equal(ask(host(0), &question), status);
        assert_int_equal(status, SA_INVALID);
    }
    sa_cluster_calm();
    assert_int_equal(reregistrations(0), 0);
}

static void no_group_follows_a_broadcast_group_that_a_host_made(void **state UNUSED)
{
    start("", PLAIN);
    struct question group = join_question(host(0), 5, JOIN_FULL), broadcast = group;

    gid_make(SA_AT(group.record, MC_MGID), 0xff154001ffff0000, 5);
    gid_make(SA_AT(broadcast.record, MC_MGID), 0xff15401bffff0000, UINT32_MAX);
    ib_set(broadcast.record, MC_SL, 3);
    assert_int_equal(ask(host(0), &group), SA_OK);
    assert_int_equal(ask(host(0), &broadcast), SA_OK);
    assert_int_equal(ask(host(0), &group), SA_OK);
    sa_cluster_calm();
    assert_int_equal(reregistrations(0), 0);
}

/* Host 0 alone is in the tenant. */
static char *with_tenant(const char *flags)
{
    return xasprintf(PLAIN "tenant=0x10, ipoib%s: %" PRIu64 "=full;", flags,
                     host_port(bed->model, 0)->guid);
}

static void only_the_ports_that_were_foretold_rejoin(void **state UNUSED)
{
    start("", PLAIN);
    char *before = with_tenant(""), *after = with_tenant(", mtu=4096");
    struct policy *policy = policy_from_text("subnet_timeout 17", after, NULL);

    host_set_child(bed->hosts[0], 0x10);
    sa_cluster_apply((struct sa_cluster_policy){.partitions = before});
    assert_settles(bed);
    for (size_t n = 0; n < bed->host_count; n++)
        assert_int_equal(port_would_rejoin(sa_cluster_fabric(), policy, host(n)->port->guid),
                         n == 0);
    sa_cluster_apply(
        (struct sa_cluster_policy){.settings = "subnet_timeout 17", .partitions = after});
    for (size_t n = 0; n < bed->host_count; n++)
        assert_int_equal(reregistrations(n), n == 0);
    policy_free(policy);
    free(before);
    free(after);
}

/* With a moving LID, a failover by itself makes no host rejoin. */
static void a_change_of_values_survives_a_failover_at_any_moment(void **state)
{
    for (usec_t delay = 0; delay < 12 * MSEC; delay += 150) {
        if (delay)
            assert_int_equal(sa_cluster_stop(state), 0);
        start(MOVING_LID, PLAIN);
        begin_apply(MOVING_LID, LARGE);
        testbed_run(bed, delay);
        sa_cluster_fail_over();
        assert_settles(bed);
        assert_int_equal(numbered(1)->settings.mtu, numbered(0)->settings.mtu);
    }
    assert_int_equal(numbered(1)->settings.mtu, MTU_4096);
}

static void a_new_master_heals_groups_that_disagree(void **state UNUSED)
{
    start(MOVING_LID, LARGE);
    struct group stale = *numbered(1);

    stale.settings.mtu = MTU_2048;
    groups_put(manager_fabric(machine_enter(testbed_master(bed))), stale.mgid, &stale.settings);
    sa_cluster_calm();
    hand_over();
    assert_int_equal(numbered(1)->settings.mtu, MTU_4096);
    assert_int_equal(reregistrations(0), 1);
    assert_settles(bed);
}

static void start_with_a_sender(const char *settings)
{
    start(settings, PLAIN);
    host_send_to(bed->hosts[0], SENDERS_GROUP);
    assert_settles(bed);
}

static void what_is_not_renewed_ends_after_45_s_but_a_proxy_join_stays(void **state UNUSED)
{
    start_with_a_sender("");
    struct question proxy = join_question(host(0), 5, JOIN_FULL);
    uint16_t mlid = numbered(SENDERS_GROUP)->settings.mlid;

    assert_int_equal(ask(host(1), &proxy), SA_OK);
    join(0, 6, JOIN_FULL);
    hand_over();
    assert_throughout(bed, 44 * SECOND, numbered(SENDERS_GROUP));
    join(0, 6, JOIN_FULL);
    assert_within(bed, 2 * SECOND, !numbered(SENDERS_GROUP));
    assert_throughout(bed, 60 * SECOND, exists(5) && exists(6));
    assert_settles(bed);
    assert_int_equal(join(2, 7, JOIN_FULL), mlid);
}

static void a_renewal_commits_nothing(void **state UNUSED)
{
    start_with_a_sender("");
    join(0, 6, JOIN_FULL);
    hand_over();
    testbed_run(bed, 3 * SECOND);
    uint64_t position = sa_cluster_log_position();

    join(0, 6, JOIN_FULL);
    assert_throughout(bed, 10 * SECOND, sa_cluster_log_position() == position);
}

static void a_successor_ends_only_what_it_has_asked_for_itself(void **state UNUSED)
{
    start_with_a_sender(MOVING_LID);
    sa_cluster_apply((struct sa_cluster_policy){.settings = MOVING_LID, .partitions = LARGE});
    testbed_run(bed, 40 * SECOND);
    sa_cluster_fail_over();
    for (size_t n = 0; n < bed->host_count; n++)
        assert_int_equal(reregistrations(n), n == 0 ? 2 : 1);
    assert_throughout(bed, 40 * SECOND, numbered(SENDERS_GROUP));
    assert_settles(bed);
    assert_null(numbered(SENDERS_GROUP));

    testbed_run(bed, 2 * SECOND);
    sa_cluster_fail_over();
    assert_int_equal(reregistrations(0), 2);
}

static void what_is_forgotten_at_a_new_lid_or_pkey_index_ends_too(void **state UNUSED)
{
    static const struct sa_cluster_policy changes[] = {
        {.settings = "lmc 3", .partitions = PLAIN},
        {.settings = "lmc 3", .partitions = PLAIN "tenant=0x10, ipoib, indx0: ALL=full;"},
    };

    start("", PLAIN);
    /* The ledger lets LIDs change only after a takeover in doubt. */
    for (size_t i = 0; i < bed->machine_count; i++)
        machine_kill(&bed->machines[i]);
    testbed_start_all(bed);
    sa_cluster_calm();
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        host_send_to(bed->hosts[0], SENDERS_GROUP);
        assert_settles(bed);
        sa_cluster_apply(changes[i]);
        assert_true(bed->hosts[0]->groups[SENDERS_GROUP].forgotten);
        assert_within(bed, 47 * SECOND, !numbered(SENDERS_GROUP));
        assert_settles(bed);
    }
}

static enum model_fate note_port_info(void *context UNUSED, const struct model_smp *smp)
{
    if (smp->attribute == ATTR_PORT_INFO && smp->node == host_port(bed->model, 0)->node)
        bed->model->before_smp = NULL;
    return MODEL_DELIVER;
}

static void a_join_that_crosses_client_reregister_stays_until_the_next(void **state UNUSED)
{
    start("", PLAIN "tenant=0x10, ipoib: ALL=full;");
    struct host *host = bed->hosts[0];

    host_set_child(host, 0x10);
    assert_within(bed, SECOND, host->child.joined);
    host->port->node->smp_time = 20 * MSEC;
    bed->model->before_smp = note_port_info;
    begin_apply("", PLAIN "tenant=0x10, ipoib, mtu=4096: ALL=full;");
    /* The port has been read, and the Set waits in its adapter. */
    assert_within(bed, SECOND, !bed->model->before_smp && host->port->node->queued);
    host_send_to(host, SENDERS_GROUP);
    assert_within(bed, 15 * MSEC, host->groups[SENDERS_GROUP].joined);
    assert_within(bed, 20 * MSEC, !host->groups[SENDERS_GROUP].joined);
    assert_throughout(bed, 47 * SECOND, numbered(SENDERS_GROUP));
    assert_settles(bed);

    begin_apply("", PLAIN "tenant=0x10, ipoib: ALL=full;");
    assert_within(bed, 47 * SECOND, !numbered(SENDERS_GROUP));
}

static enum model_fate lose_reregistration(void *context UNUSED, const struct model_smp *smp)
{
    return smp->attribute == ATTR_PORT_INFO && smp->node == host_port(bed->model, 0)->node &&
                   ib_get(smp->data, PI_CLIENT_REREGISTER)
               ? MODEL_LOSE_REQUEST
               : MODEL_DELIVER;
}

static void a_port_that_has_not_heard_loses_nothing(void **state UNUSED)
{
    start_with_a_sender("");
    sa_cluster_apply((struct sa_cluster_policy){.partitions = LARGE});
    bed->model->before_smp = lose_reregistration;
    begin_apply("", PLAIN);
    assert_throughout(bed, 120 * SECOND, fabric_mlid_of(sa_cluster_fabric(), bed->hosts[0], 1));
    assert_int_equal(reregistrations(0), 1);
    bed->model->before_smp = NULL;
    assert_settles(bed);
}

static void the_first_join_with_a_new_pkey_succeeds(void **state UNUSED)
{
    start("", PLAIN);
    for (size_t n = 0; n < bed->host_count; n++)
        host_set_child(bed->hosts[n], 0x10);
    sa_cluster_apply(
        (struct sa_cluster_policy){.partitions = PLAIN "tenant=0x10, ipoib: ALL=full;"});
    for (size_t n = 0; n < bed->host_count; n++)
        assert_true(bed->hosts[n]->child.joined);
    assert_int_equal(refusals(), 0);
}

static struct question tenant_path(size_t from, size_t to)
{
    struct question question = path_question(host(from), host(to)->port, IPOIB_PATH);

    ib_set(question.record, PR_PKEY, 0x8010);
    return question;
}

static bool holds_tenant(size_t n)
{
    return model_pkey(host_port(bed->model, n), 1) != 0;
}

static void a_new_pkey_gives_paths_at_once_and_only_those_of_the_policy(void **state UNUSED)
{
    start("", PLAIN);
    char *text = xasprintf(PLAIN "tenant=0x10: %" PRIu64 "=full, %" PRIu64 ", %" PRIu64 ";",
                           host(0)->port->guid, host(1)->port->guid, host(2)->port->guid);
    struct question granted = tenant_path(0, 1), limited = tenant_path(1, 2),
                    outside = tenant_path(0, 3);

    for (size_t i = 0; i < bed->model->node_count; i++)
        bed->model->nodes[i]->smp_time = 5 * MSEC;
    begin_apply("", text);
    assert_within(bed, SECOND, holds_tenant(0));
    for (size_t i = 0; i < bed->machine_count; i++) {
        assert_int_equal(ask_at(host(0), &granted, &bed->machines[i]), SA_OK);
        assert_int_equal(ask_at(host(1), &limited, &bed->machines[i]), SA_NO_RECORDS);
        assert_int_equal(ask_at(host(0), &outside, &bed->machines[i]), SA_NO_RECORDS);
    }
    assert_true(testbed_master(bed)->status.busy);
    free(text);
}

static void
a_pkey_that_was_taken_away_admits_no_join_while_the_port_still_holds_it(void **state UNUSED)
{
    start("", PLAIN "tenant=0x10, ipoib: ALL=full;");
    struct question question = broadcast_question(host(0), 0x8010);

    /* The sweep is in the midst of reading, and publishes nothing for a while. */
    host_port(bed->model, 1)->node->smp_time = 50 * MSEC;
    model_flap(host_port(bed->model, 1), 1, MSEC);
    assert_within(bed, SECOND, testbed_master(bed)->status.busy);
    begin_apply("", PLAIN "tenant=0x10, ipoib: SELF=full;");
    assert_int_equal(ask(host(0), &question), SA_INVALID);
    assert_true(testbed_logged(bed, "the port is no longer in partition 0x0010"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(ip_groups_follow_each_value_and_members_rejoin_once),
        SA_TEST(groups_of_rdma_cm_follow_only_in_what_it_copies),
        SA_TEST(a_new_ip_group_is_like_its_broadcast_group),
        SA_TEST(no_host_can_create_a_group_that_its_next_join_alters),
        SA_TEST(no_group_follows_a_broadcast_group_that_a_host_made),
        SA_TEST(only_the_ports_that_were_foretold_rejoin),
        SA_TEST(a_change_of_values_survives_a_failover_at_any_moment),
        SA_TEST(a_new_master_heals_groups_that_disagree),
        SA_TEST(what_is_not_renewed_ends_after_45_s_but_a_proxy_join_stays),
        SA_TEST(a_renewal_commits_nothing),
        SA_TEST(a_successor_ends_only_what_it_has_asked_for_itself),
        SA_TEST(what_is_forgotten_at_a_new_lid_or_pkey_index_ends_too),
        SA_TEST(a_join_that_crosses_client_reregister_stays_until_the_next),
        SA_TEST(a_port_that_has_not_heard_loses_nothing),
        SA_TEST(the_first_join_with_a_new_pkey_succeeds),
        SA_TEST(a_new_pkey_gives_paths_at_once_and_only_those_of_the_policy),
        SA_TEST(a_pkey_that_was_taken_away_admits_no_join_while_the_port_still_holds_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
