/* What the SA tells guests on virtual ports, and what it tells others of them. */
#include "smd/features/reports/subscriptions.h"
#include "smd/features/services/services.h"
#include "smd/features/vports/vports.h"
#include "tests/cluster/sa/tenant_commands.h"
#include "tests/model/vports.h"

#define GUEST(n) (UINT64_C(0x5000) + (n))
#define RED 0x10
#define GREEN 0x20

/* Guests 0 to 2 are on host 0, which is green, and guest 3 is on host 1. Only guest 2 is not red.
 */
static struct model_vport *vports[4];

static char *partitions(const struct model *model, const char *red)
{
    return xasprintf("Default=0x7fff, ipoib: ALL=limited; red=0x10, ipoib, defmember=full: %s;"
                     "green=0x20, ipoib, defmember=full: %" PRIu64 ", %" PRIu64 ", 0x5002;",
                     red, host_port(model, 0)->guid, host_port(model, 2)->guid);
}

static void start(const char *settings)
{
    struct model *model = small_tree();
    char *text = partitions(model, "0x5000, 0x5001, 0x5003");

    for (unsigned i = 0; i < COUNT_OF(vports); i++)
        vports[i] = model_add_vport(host_port(model, i / 3), 1 + i, GUEST(i));
    vports[1]->needs_lid = false;
    sa_cluster_start(model, (struct sa_cluster_policy){settings, text, NULL});
    free(text);
    assert_within(bed, 5 * SECOND, model_state(&vports[3]->port) == PORT_ACTIVE);
    sa_cluster_calm();
}

static struct client *guest(size_t n)
{
    return client_on(&vports[n]->port);
}

static uint16_t ask_path(struct client *asker, const struct client *from, const struct client *to,
                         uint16_t pkey)
{
    struct question question = path_question(from, to->port, IPOIB_PATH);

    ib_set(question.record, PR_PKEY, PKEY_FULL | pkey);
    return ask(asker, &question);
}

static uint16_t join(struct client *asker, const struct client *member, uint16_t pkey)
{
    struct question question = broadcast_question(member, PKEY_FULL | pkey);

    return ask(asker, &question);
}

static bool is_member(size_t n, uint16_t pkey)
{
    struct question question = broadcast_question(guest(n), PKEY_FULL | pkey);
    const uint8_t *gid = SA_AT(question.record, MC_PORT_GID);

    return group_member(groups_find(sa_cluster_fabric(), question.record), SA_AT(gid, GID_GUID));
}

static void a_path_has_each_ends_lid_and_a_hop_limit(void **state UNUSED)
{
    start("virt_enabled 2");
    assert_int_equal(ask_path(guest(3), guest(3), guest(0), RED), SA_OK);
    assert_int_equal(got(guest(3), PR_SLID), vports[3]->own_lid);
    assert_int_equal(got(guest(3), PR_DLID), vports[0]->own_lid);
    assert_int_equal(got(guest(3), PR_HOP_LIMIT), 2);
    assert_int_equal(ask_path(guest(1), guest(1), guest(3), RED), SA_OK);
    assert_int_equal(got(guest(1), PR_SLID), lid_of(host(0)));

    assert_int_equal(ask_path(host(2), host(2), guest(2), GREEN), SA_OK);
    assert_int_equal(got(host(2), PR_HOP_LIMIT), 2);
    assert_int_equal(ask_path(host(2), host(2), host(0), GREEN), SA_OK);
    assert_int_equal(got(host(2), PR_HOP_LIMIT), 0);
}

static void a_guest_is_found_by_its_lid_and_only_by_that(void **state UNUSED)
{
    start("virt_enabled 2\nvirt_default_hop_limit 1");

    struct question question = path_question(guest(3), guest(0)->port, SA_BIT(PR_HAS_DLID));
    ib_set(question.record, PR_DLID, lid_of(host(0)));
    assert_int_equal(ask(guest(3), &question), SA_INVALID);
    question.mask &= ~SA_BIT(PR_HAS_DGID);
    assert_int_equal(count_matches(guest(3), question), 1);
    assert_int_equal(guid_in(row(guest(3), 0), PR_DGID), GUEST(1));
    ib_set(question.record, PR_DLID, vports[0]->own_lid);
    assert_int_equal(count_matches(guest(3), question), 1);
    assert_int_equal(guid_in(row(guest(3), 0), PR_DGID), GUEST(0));
    assert_int_equal(got(guest(3), PR_HOP_LIMIT), 1);

    question.mask &= ~SA_BIT(PR_HAS_DLID);
    assert_int_equal(count_matches(guest(3), question), 3 + 2); /* the red, and the managers */
}

static void a_guest_has_neither_its_hosts_partitions_nor_a_siblings(void **state UNUSED)
{
    start("virt_enabled 2");
    for (size_t n = 0; n < 2; n++) {
        struct question nodes = {.attribute = SA_NODE_RECORD};

        assert_int_equal(ask_path(guest(n), guest(n), host(2), GREEN), SA_NO_RECORDS);
        assert_int_equal(ask_path(guest(n), host(0), host(2), GREEN), SA_NO_RECORDS);
        assert_int_equal(ask_path(guest(n), guest(n), host(0), PKEY_DEFAULT), SA_NO_RECORDS);
        assert_int_equal(ask_path(guest(n), guest(2), guest(2), GREEN), SA_NO_RECORDS);
        assert_int_equal(join(guest(n), guest(n), GREEN), SA_INVALID);
        assert_int_equal(join(guest(n), host(0), GREEN), SA_INVALID);
        assert_int_equal(join(guest(n), guest(2), GREEN), SA_INVALID);
        assert_int_equal(join(guest(n), guest(n), RED), SA_OK);
        assert_int_equal(count_matches(guest(n), nodes), 2); /* the managers */
    }
    assert_int_equal(join(host(0), host(0), RED), SA_INVALID);
}

static void a_guest_cannot_change_what_another_guid_of_its_port_holds(void **state UNUSED)
{
    start("virt_enabled 2");
    assert_int_equal(join(guest(0), guest(0), RED), SA_OK);

    struct question joined = broadcast_question(guest(0), PKEY_FULL | RED);
    struct question leave = leave_question(&joined);
    assert_int_equal(ask(guest(1), &leave), SA_INVALID);
    assert_int_equal(ask(host(0), &leave), SA_INVALID);
    assert_int_equal(ask(guest(0), &leave), SA_OK);

    struct question alias = {METHOD_SET, SA_GUID_INFO_RECORD, .mask = 0x23};
    ib_set(alias.record, RECORD_LID, lid_of(host(0)));
    ib_set(alias.record, GIR_GUID(1), GUEST(3));
    assert_int_equal(ask(guest(2), &alias), SA_DENIED);
    assert_int_equal(ask(host(0), &alias), SA_OK);
    assert_int_equal(got(host(0), GIR_GUID(1)), 0); /* that GUID is taken */
}

static void a_source_gid_that_is_not_behind_the_lid_gets_no_answer(void **state UNUSED)
{
    start("virt_enabled 2\nsweep_interval 0");

    struct question question = path_question(guest(0), guest(0)->port, 0);
    uint64_t others[] = {GUEST(1), GUEST(2), GUEST(3), host(0)->port->guid};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        vports[0]->port.guid = others[i];
        bed->log[bed->log_size = 0] = '\0';
        assert_int_equal(ask_at(guest(0), &question, testbed_master(bed)), SILENCE);
        assert_true(testbed_logged(bed, "its source GID is not that port's"));
    }
    vports[0]->port.guid = GUEST(0);
    assert_int_equal(ask(guest(0), &question), SA_OK);
}

static void a_guest_that_loses_a_partition_loses_its_paths_and_groups(void **state UNUSED)
{
    start("virt_enabled 2");
    assert_int_equal(join(guest(0), guest(0), RED), SA_OK);
    assert_int_equal(join(guest(1), guest(1), RED), SA_OK);

    char *text = partitions(bed->model, "0x5001, 0x5003");
    sa_cluster_apply((struct sa_cluster_policy){"virt_enabled 2", text, NULL});
    free(text);
    assert_true(!is_member(0, RED) && is_member(1, RED));
    assert_int_equal(model_pkey(&vports[0]->port, 1), 0);
    assert_int_equal(ask_path(guest(3), guest(3), guest(0), RED), SA_NO_RECORDS);
}

static void those_who_share_a_partition_hear_of_a_guest_going_and_coming(void **state UNUSED)
{
    start("virt_enabled 2");

    struct question subscribe = subscription_question(UINT16_MAX);
    struct client *subscribers[] = {guest(3), guest(2), host(0)};
    for (size_t i = 0; i < COUNT_OF(subscribers); i++)
        assert_int_equal(ask(subscribers[i], &subscribe), SA_OK);
    assert_int_equal(join(guest(0), guest(0), RED), SA_OK);
    for (unsigned plugged = 0; plugged < 2; plugged++) {
        model_plug_vport(vports[0], plugged);
        sa_cluster_calm();
        assert_int_equal(guest(3)->reports, 1 + plugged);
        assert_int_equal(ib_get(guest(3)->notice, NOTICE_NUMBER), plugged ? 64 : 65);
        assert_int_equal(guid_in(guest(3)->notice, NOTICE_GID), GUEST(0));
        assert_false(is_member(0, RED));
    }
    assert_int_equal(guest(2)->reports + host(0)->reports, 0);

    model_plug_vport(vports[3], false);
    sa_cluster_calm();
    assert_null(subscriptions_first(sa_cluster_fabric(), GUEST(3)));
    assert_non_null(subscriptions_first(sa_cluster_fabric(), GUEST(2)));
}

static void a_guests_traps_of_bad_keys_reach_no_subscriber(void **state UNUSED)
{
    static const uint16_t numbers[] = {1146, 1257, 1258};
    struct question subscribe = subscription_question(UINT16_MAX);

    start("virt_enabled 2");
    ib_set(subscribe.record, II_IS_GENERIC, 0);
    assert_int_equal(ask(host(2), &subscribe), SA_OK);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uint8_t notice[SMP_DATA_SIZE] = {2};

        ib_set(notice, IB_FIELD(8 * 62, 16), numbers[i]);
        model_send_trap(host(0)->port, notice);
        sa_cluster_calm();
        assert_int_equal(host(2)->reports, 1);
    }
}

static void an_alias_keeps_its_guid_until_it_is_given_up(void **state UNUSED)
{
    start("virt_enabled 2");

    struct question alias = {METHOD_SET, SA_GUID_INFO_RECORD, .mask = 0x23};
    ib_set(alias.record, RECORD_LID, lid_of(host(4)));
    ib_set(alias.record, GIR_GUID(1), GUEST(9));
    assert_int_equal(ask(host(4), &alias), SA_OK);

    struct model_vport *late = model_add_vport(host(1)->port, 9, GUEST(9));
    sa_cluster_calm();
    assert_non_null(vports_find_refused(sa_cluster_fabric(), GUEST(9)));
    assert_int_equal(late->port.sets, 0);
    alias.method = METHOD_DELETE;
    assert_int_equal(ask(host(4), &alias), SA_OK);
    assert_within(bed, 11 * SECOND, model_state(&late->port) == PORT_ACTIVE);
}

static void a_tenants_command_ends_once_the_guest_and_its_switch_port_follow(void **state UNUSED)
{
    struct model *model = small_tree();
    const struct model_port *port = &model_add_vport(host_port(model, 0), 1, GUEST(0))->port;

    vports[0] = (struct model_vport *)port;
    tenants_start(model, "virt_enabled 2", NULL);
    assert_within(bed, 5 * SECOND, model_state(port) == PORT_ACTIVE);
    add_to_blue(0, "");
    assert_int_equal(entry_at(port, BLUE), 0);
    remove_from_blue(0);

    succeed("partition add", "{'name': 'blue', 'port': [" GUID "], 'index0': true}", GUEST(0));
    assert_int_equal(json_array_size(json_object_get(errand.result, "unreachable")), 0);
    assert_int_equal(model_pkey(port, 0), PKEY_FULL | BLUE);
    assert_int_equal(entry_at(port->physical->peer, BLUE), PKEY_FULL | BLUE);

    struct client *client = client_on(&vports[0]->port);
    struct question service = service_question(client, 1);
    ib_set(service.record, SR_PKEY, PKEY_FULL | BLUE);
    client->address.pkey_index = 1;
    assert_int_equal(ask(client, &service), SA_OK);
    assert_int_equal(join(client, client, BLUE), SA_OK);

    succeed("partition remove", "{'name': 'blue', 'port': [" GUID "]}", GUEST(0));
    assert_int_equal(entry_at(port, BLUE) + entry_at(port->physical->peer, BLUE), 0);
    assert_false(is_member(0, BLUE));
    assert_int_equal(services_all(sa_cluster_fabric())->count, 0);

    port->node->silent = true;
    succeed("partition add", "{'name': 'blue', 'port': [" GUID "]}", GUEST(0));
    assert_true(result_says("unreachable", "does not answer"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(a_path_has_each_ends_lid_and_a_hop_limit),
        SA_TEST(a_guest_is_found_by_its_lid_and_only_by_that),
        SA_TEST(a_guest_has_neither_its_hosts_partitions_nor_a_siblings),
        SA_TEST(a_guest_cannot_change_what_another_guid_of_its_port_holds),
        SA_TEST(a_source_gid_that_is_not_behind_the_lid_gets_no_answer),
        SA_TEST(a_guest_that_loses_a_partition_loses_its_paths_and_groups),
        SA_TEST(those_who_share_a_partition_hear_of_a_guest_going_and_coming),
        SA_TEST(a_guests_traps_of_bad_keys_reach_no_subscriber),
        SA_TEST(an_alias_keeps_its_guid_until_it_is_given_up),
        TENANT_TEST(a_tenants_command_ends_once_the_guest_and_its_switch_port_follow),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
