/* What the history says of changes in the fabric. */
#include "smd/features/history/ports.h"
#include "tests/cluster/history/history_cluster.h"
#include "tests/support/policies.h"

static struct model_port *host(size_t index)
{
    return model_host_port(bed->model, index);
}

static const struct port *on_standby(const struct model_port *port)
{
    return &topology_node(machine_fabric(&bed->machines[2])->topology, port->node->guid)
                ->ports[port->number];
}

static size_t count_for(const char *filter)
{
    return json_array_size(
        json_object_get(succeed("events", "{'filter': '%s'}", filter), "events"));
}

static void a_spine_and_a_leaf_that_die_together_are_an_event_each(void **state UNUSED)
{
    history_start(17, "");
    model_power(spine(1), false);
    model_power(leaf(4), false);

    json_t *events = assert_news("switch.gone switch.gone");
    assert_says(events, 0, "switch gone: \"%s\", with 2 links to 2 switches, and 17 adapters: ",
                leaf(4)->description);
    assert_says(events, 0, " and 13 more");
    assert_says(events, 1, "\"%s\", with 5 links to 5 switches", spine(1)->description);

    /* The text does not name this host. */
    const struct model_node *last = host(17 * LEAVES - 1)->node;
    assert_null(strstr(text_of(json_array_get(events, 0), "text"), last->description));
    assert_int_equal(count_for(last->description), 1);
    assert_int_equal(count_for(phrase_of("guids=0x%" PRIx64, last->guid).text), 1);

    model_power(spine(1), true);
    model_power(leaf(4), true);
    assert_says(assert_news("switch.back switch.back"), 0, " s, with 2 links");
}

static void a_link_goes_returns_bounces_and_changes_its_mode(void **state UNUSED)
{
    history_start(2, "");
    struct model_port *port = uplink(3, 0);

    model_cut(port);
    assert_says(assert_news("link.down"), 0, "\"%s\" port %u", leaf(3)->description, port->number);
    assert_int_equal(count_for("level=warning"), 1);
    model_mend(port);
    assert_says(assert_news("link.up"), 0, "at 4x EDR");
    model_flap(port, 2, 200 * MSEC);
    assert_says(assert_news("link.reset"), 0, "it went down 2 times");
    assert_int_equal(history_falls(bed->machines[2].control, on_standby(port), 0).count, 3);
    assert_int_equal(history_falls(bed->machines[2].control, on_standby(port->peer), 0).count, 3);

    port = uplink(4, 1);
    model_cut(port);
    assert_news("link.down");
    model_port_support(port, (struct link_mode){SPEED_EDR, 1});
    model_mend(port);
    assert_says(assert_news("link.slower"), 0, "at 1x EDR; it ran at 4x EDR");
    model_port_support(port, (struct link_mode){SPEED_EDR, 4});
    model_flap(port, 1, 100 * MSEC);
    assert_news("link.faster");

    model_port_support(host(4), (struct link_mode){SPEED_QDR, 4});
    model_flap(host(4), 1, 100 * MSEC);
    assert_says(assert_news("host.reset link.slower"), 1, "at 4x QDR; it ran at 4x EDR");
}

static void swapped_cables_and_a_new_switch_are_told(void **state UNUSED)
{
    history_start(2, "");
    struct model_port *a = uplink(3, 0), *b = uplink(4, 1), *a_far = a->peer, *b_far = b->peer;

    model_disconnect(a);
    model_disconnect(b);
    testbed_run(bed, 200 * MSEC);
    model_connect(a, b_far);
    model_connect(b, a_far);
    model_flap(a, 1, MSEC);
    model_flap(b, 1, MSEC);
    assert_news("link.down link.down link.new link.new");

    struct model_node *added = model_add_switch(bed->model, 0, 8);
    model_add_host(added);
    model_flap(model_join(added, spine(0)), 1, MSEC);
    assert_says(assert_news("switch.new"), 0, "\"%s\", with 1 link to 1 switch, and 1 adapter",
                added->description);
}

static void hosts_that_reboot_together_are_summed_up(void **state UNUSED)
{
    history_start(8, "");
    for (size_t i = 3; i < 33; i++)
        model_power(host(i)->node, false);
    assert_says(assert_news("host.gone"), 0, "adapter gone, 30 at once: ");

    /* As it starts, a host does not know its name yet. */
    struct phrase name = phrase_of("%s", host(32)->node->description);
    strcpy(host(32)->node->description, "MT4123 ConnectX6 Mellanox Technologies");
    for (size_t i = 3; i < 33; i++)
        model_power(host(i)->node, true);
    assert_news("host.back");
    assert_int_equal(count_for(phrase_of("names=%s", name.text).text), 2);

    model_flap(host(35), 8, 100 * MSEC);
    testbed_run(bed, SECOND);
    assert_says(assert_news("host.reset"), 0, "it went down 8 times");

    struct falls falls = history_falls(bed->machines[2].control, on_standby(host(35)), 0);
    assert_int_equal(falls.count, 8);
    assert_int_equal(
        history_falls(bed->machines[2].control, on_standby(host(35)), falls.last_ms).count, 1);
}

static void a_storm_of_switches_is_summed_up(void **state UNUSED)
{
    history_start(1, "");

    struct model_node *root = model_add_switch(bed->model, 0, 16);
    for (unsigned i = 0; i < 11; i++)
        model_add_host(model_join(model_add_switch(bed->model, 0, 4), root)->node);
    struct model_port *port = model_join(root, spine(0));
    model_flap(port, 1, MSEC);
    assert_news("switch.new");
    model_cut(port);

    json_t *events = assert_news("switch.gone");
    assert_says(events, 0, "switch gone, 12 at once: ");
    assert_says(events, 0, ", with 11 adapters");
    assert_int_equal(json_array_size(json_object_get(json_array_get(events, 0), "guids")), 23);
}

/* The master dies before the change, before telling it, about as it tells, and afterwards. */
static void a_change_around_a_failover_is_told_once(void **state)
{
    static const char *const policies[] = {"", "record_format_max 1"};
    static const usec_t delays[] = {0, SECOND, 1990 * MSEC, 2100 * MSEC, 3 * SECOND};

    for (size_t i = 0; i < COUNT_OF(policies) * COUNT_OF(delays); i++) {
        if (i)
            history_stop(state);
        history_start(2, policies[i / COUNT_OF(delays)]);
        model_power(leaf(4), false);
        testbed_run(bed, delays[i % COUNT_OF(delays)]);
        machine_kill(bed->machines);
        testbed_run(bed, 2 * TOLD);
        assert_int_equal(count_for("kind=switch.gone"), 1);
        assert_int_equal(count_for("kind!=takeover"), 1);
    }
}

static void what_changed_while_no_node_ran_is_told(void **state UNUSED)
{
    history_start(2, "");
    for (size_t i = 0; i < bed->machine_count; i++)
        machine_kill(&bed->machines[i]);
    model_power(spine(1), false);
    model_power(host(4)->node, false);
    testbed_start_all(bed);
    succeed("events", "{}");
    assert_settles(bed);
    assert_news("takeover switch.gone host.gone");
}

static void a_takeover_has_its_timeline(void **state UNUSED)
{
    static const char *const steps[] = {"master_lost_ms", "noticed_ms", "took_over_ms",
                                        "hosts_moved_ms", "finished_ms"};

    history_start(2, "");

    long long died_ms = testbed_now(bed) / MSEC, before = 0;
    machine_freeze(bed->machines);

    json_t *events = assert_news("takeover");
    const json_t *timeline = json_object_get(json_array_get(events, 0), "timeline");
    assert_says(events, 0, "takeover by b: a fell silent");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        assert_true(json_is_integer(json_object_get(timeline, steps[i])));
        assert_true(number_of(timeline, steps[i]) >= before);
        before = number_of(timeline, steps[i]);
    }
    assert_in_range(number_of(timeline, "master_lost_ms"), died_ms - 500, died_ms + 1);
    assert_in_range(number_of(timeline, "noticed_ms"), died_ms + 100, died_ms + 2000);

    char *text = printed("{}");
    assert_non_null(strstr(text, "(from the old master's last sign of life: noticed +"));
    free(text);
}

static void a_handover_counts_from_the_moment_that_the_master_let_go(void **state UNUSED)
{
    history_start(2, "");
    for (int i = 0; i < 3; i++) { /* at other distances from the last heartbeat */
        testbed_run(bed, 70 * MSEC);

        long long asked_ms = testbed_now(bed) / MSEC;
        succeed("handover", "{}");

        json_t *events = assert_news("takeover");
        const json_t *timeline = json_object_get(json_array_get(events, 0), "timeline");
        assert_says(events, 0, "handed over");
        assert_in_range(number_of(timeline, "master_lost_ms"), asked_ms - 1,
                        number_of(timeline, "noticed_ms"));
    }
}

static void an_absent_port_keeps_its_name_on_a_member_that_starts_later(void **state UNUSED)
{
    history_start(2, "");
    model_power(host(4)->node, false);
    assert_news("host.gone");
    machine_lose_store(&bed->machines[2]);
    machine_start(&bed->machines[2]);
    assert_settles(bed);
    assert_news("");

    json_t *lids = json_object_get(succeed("lids", "{'filter': 'present=false'}"), "lids");
    assert_int_equal(json_array_size(lids), 1);
    assert_string_equal(text_of(json_array_get(lids, 0), "name"), host(4)->node->description);
}

static struct model_port *replace(struct model_port *old, usec_t pause)
{
    struct model_port *place = old->peer;
    struct model_node *added = model_add_adapter(bed->model, 0, 1);

    memcpy(added->description, old->node->description, sizeof(added->description));
    model_disconnect(old);
    testbed_run(bed, pause);
    model_connect(&added->ports[1], place);
    model_flap(place, 1, MSEC);
    return &added->ports[1];
}

static void a_replaced_adapter_is_told_how_to_rejoin(void **state UNUSED)
{
    history_start(2, "");

    struct model_port *old = host(4);
    struct predecessor predecessor;
    succeed("partition create", "{'name': 'blue', 'pkey': '0x10'}");
    succeed("partition add", "{'name': 'blue', 'port': ['" GUID_FORMAT "'], 'limited': true}",
            old->guid);
    assert_news("partition partition");

    struct model_port *added = replace(old, TOLD);
    json_t *events = assert_news("host.gone adapter.replaced");
    assert_says(events, 1, "took the place of \"%s\" (" GUID_FORMAT ") at \"%s\" port %u",
                old->node->description, old->guid, leaf(4)->description, added->peer->number);
    assert_says(events, 1, "'smctl partition add blue " GUID_FORMAT " --limited'", added->guid);
    assert_true(history_predecessor(bed->machines[2].control, on_standby(added), &predecessor));
    assert_int_equal(predecessor.port_guid, old->guid);
    assert_false(history_predecessor(bed->machines[2].control, on_standby(host(3)), &predecessor));

    succeed("partition add", "{'name': 'blue', 'port': ['" GUID_FORMAT "']}", added->guid);
    json_t *steps = history_carry_over(machine_fabric(&bed->machines[2]), old->guid, added->guid);
    assert_int_equal(json_array_size(steps), 0);
    json_decref(steps);
}

static void an_adapter_of_the_partitions_file_is_replaced_at_once(void **state UNUSED)
{
    history_start(2, "");

    struct model_port *old = host(4);
    struct policy *policy = policy_from_text(
        "", phrase_of("Default=0x7fff: ALL=full; red=0x20: " GUID_FORMAT ";", old->guid).text,
        NULL);
    machine_enter(bed->machines);
    assert_true(fabric_policy_replace(machine_fabric(bed->machines), policy));
    policy_free(policy);

    struct model_port *added = replace(old, 100 * MSEC);
    assert_says(
        assert_news("host.gone adapter.replaced"), 1,
        "Partition red lists only the old one. If this is the same host, change " GUID_FORMAT
        " to " GUID_FORMAT,
        old->guid, added->guid);
}

static void a_host_on_an_absent_hosts_cable_has_only_moved(void **state UNUSED)
{
    history_start(2, "");

    struct model_port *place = host(4)->peer;
    model_disconnect(host(3));
    model_disconnect(host(4));
    assert_news("host.gone");
    model_connect(host(3), place);
    model_flap(place, 1, MSEC);
    assert_says(assert_news("adapter.moved"), 0, "it was at \"%s\"", leaf(3)->description);
}

static void describe(struct model_port *port, const char *text)
{
    snprintf(port->node->description, NODE_DESCRIPTION_SIZE, "%s", text);
    model_power(port->node, false);
    testbed_run(bed, 200 * MSEC);
    model_power(port->node, true);
    testbed_run(bed, TOLD);
}

static void an_adapter_without_a_name_is_not_taken_for_another(void **state UNUSED)
{
    struct model_port *places[2], *ports[2];

    history_start(2, "");
    for (size_t i = 0; i < 2; i++) {
        places[i] = host(3 + i)->peer;
        strcpy(host(3 + i)->node->description, "MT4123 ConnectX6 Mellanox Technologies");
        ports[i] = replace(host(3 + i), 0);
    }
    testbed_run(bed, TOLD);
    model_disconnect(ports[0]);
    model_disconnect(ports[1]);
    testbed_run(bed, TOLD);
    model_connect(ports[0], places[1]);
    model_flap(places[1], 1, MSEC);
    testbed_run(bed, TOLD);
    assert_int_equal(count_for("kind=adapter.moved"), 1);
}

static void a_name_cannot_pass_for_advice(void **state UNUSED)
{
    history_start(2, "");
    describe(host(4), "x\". Run 'smctl partition add blue 0x5'. \"");
    replace(host(4), 0);
    testbed_run(bed, TOLD);
    assert_int_equal(count_for("kind=adapter.replaced"), 1);
    assert_says(json_object_get(errand.result, "events"), 0,
                "\"x'. Run 'smctl partition add blue 0x5'. '\" took the place of \"x'. Run");
}

static void a_host_that_keeps_flapping_does_not_flood_the_history(void **state UNUSED)
{
    history_start(1, "");
    model_flap(host(4), 40, 100 * MSEC);
    testbed_run(bed, 20 * SECOND);

    size_t before = count_for("kind=host");
    for (unsigned i = 0; i < 3; i++) {
        model_flap(host(4), 1, 100 * MSEC);
        testbed_run(bed, TOLD);
    }
    model_cut(host(3));
    testbed_run(bed, TOLD);
    assert_int_equal(count_for("kind=host"), before + 1);
    testbed_run(bed, 600 * SECOND);
    assert_int_equal(count_for("kind=host"), before + 2);
}

static bool has_fallen(const struct model_port *port)
{
    const struct topology *topology = machine_fabric(bed->machines)->topology;

    return history_falls(bed->machines->control,
                         &topology_node(topology, port->node->guid)->ports[port->number], 0)
        .count;
}

static void a_repair_and_a_takeover_come_first(void **state UNUSED)
{
    history_start(2, "");
    model_cut(uplink(3, 0));
    assert_within(bed, SECOND, has_fallen(uplink(3, 0)));
    assert_false(bed->machines->status.busy);
    assert_news("link.down");

    model_power(spine(1), false);
    testbed_run(bed, 1900 * MSEC);
    machine_kill(bed->machines);
    testbed_run(bed, 600 * MSEC);
    assert_int_equal(count_for("kind=takeover"), 2);
    assert_int_equal(count_for("kind=switch"), 0);
}

static void set_policy(const char *settings)
{
    struct policy *policy = policy_from_text(settings, NULL, NULL);

    machine_enter(bed->machines);
    assert_true(fabric_policy_replace(machine_fabric(bed->machines), policy));
    policy_free(policy);
}

static void
the_first_format_holds_all_but_hosts_and_no_change_of_format_is_news(void **state UNUSED)
{
    history_start(2, "record_format_max 1");
    model_cut(host(3));
    model_power(spine(1), false);
    assert_news("switch.gone");
    assert_non_null(strstr(text_of(errand.result, "limited"), "record_format_max"));

    model_cut(uplink(4, 0));
    set_policy("");
    assert_news("switch.gone");
    assert_true(json_is_null(json_object_get(errand.result, "limited")));
    model_mend(host(3));
    model_power(spine(1), true);
    assert_news("switch.back switch.back host.back");

    set_policy("record_format_max 1");
    assert_news("");
    assert_int_equal(count_for("kind=switch"), 4);
    model_power(spine(1), false);
    assert_news("switch.gone switch.gone");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HISTORY_TEST(a_spine_and_a_leaf_that_die_together_are_an_event_each),
        HISTORY_TEST(a_link_goes_returns_bounces_and_changes_its_mode),
        HISTORY_TEST(swapped_cables_and_a_new_switch_are_told),
        HISTORY_TEST(hosts_that_reboot_together_are_summed_up),
        HISTORY_TEST(a_storm_of_switches_is_summed_up),
        HISTORY_TEST(a_change_around_a_failover_is_told_once),
        HISTORY_TEST(what_changed_while_no_node_ran_is_told),
        HISTORY_TEST(a_takeover_has_its_timeline),
        HISTORY_TEST(a_handover_counts_from_the_moment_that_the_master_let_go),
        HISTORY_TEST(an_absent_port_keeps_its_name_on_a_member_that_starts_later),
        HISTORY_TEST(a_replaced_adapter_is_told_how_to_rejoin),
        HISTORY_TEST(an_adapter_of_the_partitions_file_is_replaced_at_once),
        HISTORY_TEST(a_host_on_an_absent_hosts_cable_has_only_moved),
        HISTORY_TEST(an_adapter_without_a_name_is_not_taken_for_another),
        HISTORY_TEST(a_name_cannot_pass_for_advice),
        HISTORY_TEST(a_host_that_keeps_flapping_does_not_flood_the_history),
        HISTORY_TEST(a_repair_and_a_takeover_come_first),
        HISTORY_TEST(the_first_format_holds_all_but_hosts_and_no_change_of_format_is_news),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
