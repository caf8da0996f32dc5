/* What is made of the counters: rates, verdicts, alarms and metrics. */
#include "smd/features/counters/metrics.h"
#include "smd/features/counters/state.h"
#include "tests/cluster/counters/watched.h"
#include "tests/model/build.h"

static void a_link_that_keeps_erring_has_one_alarm_until_it_is_calm(void **state UNUSED)
{
    struct watched *watched = watched_new(3, PERIOD);
    struct model_port *port = watched->uplink;
    const struct node_status *master = &watched->bed->machines->status.nodes[0];

    watched_start(watched);
    watched_count(watched, port, MODEL_SYMBOL_ERRORS, 500, 1);
    assert_state(watched, port, "errors");
    assert_null(watched_alarm(watched));

    watched_count(watched, port, MODEL_SYMBOL_ERRORS, 500, 1);
    assert_non_null(strstr(watched_alarm(watched)->text, port->node->description));
    assert_non_null(strstr(watched_alarm(watched)->text, port->peer->node->description));
    watched_count(watched, port->peer, MODEL_UNCORRECTABLE_BLOCKS, 9, 2);
    assert_state(watched, port->peer, "erring");
    assert_int_equal(machine_fabric(testbed_master(watched->bed))->alarms.count, 1);

    /* Neither samples nor a verdict that stands are logged. */
    testbed_run(watched->bed, SECOND);
    uint64_t sequence = master->sequence;
    for (unsigned i = 0; i < 4; i++) {
        model_count(port->peer, MODEL_LINK_RECOVERIES, 1);
        watched_count(watched, port, MODEL_RECEIVE_ERRORS, 50, 1);
        testbed_run(watched->bed, 5 * SECOND);
    }
    assert_int_equal(master->sequence, sequence);
    assert_within(watched->bed, MEMORY * SECOND, !watched_alarm(watched));
    assert_state(watched, port, "old-errors");
    assert_int_equal(verdicts_stored(machine_fabric(&watched->bed->machines[1]))->count, 0);
    watched_free(watched);
}

static void thresholds_go_by_the_speed_of_the_link(void **state UNUSED)
{
    struct watched *watched = watched_new(2, "perfmgr_sweep_time_s 60\n");
    struct model_port *slow = watched->host, *fast = watched->uplink;

    model_port_support(slow, (struct link_mode){SPEED_SDR, 4});
    watched_start(watched);
    testbed_run(watched->bed, 15 * SECOND);
    for (unsigned i = 0; i < 4; i++) {
        model_count(i % 2 ? slow : fast, MODEL_SYMBOL_ERRORS, 5);
        model_count((i % 2 ? slow : fast)->peer, MODEL_TRANSMIT_WAITS, 600000000);
        testbed_run(watched->bed, i % 2 ? 60 * SECOND : 0);
    }
    assert_state(watched, slow, "erring");
    assert_state(watched, fast, "errors");
    assert_state(watched, slow->peer, "congested");
    assert_state(watched, fast->peer, "waiting");
    watched_free(watched);
}

static void the_worst_come_first_on_every_member(void **state UNUSED)
{
    struct watched *watched = watched_new(3, PERIOD);
    struct model_port *worst_first[] = {watched->host, watched->uplink, watched->host->peer,
                                        watched->uplink->peer};

    watched_start(watched);
    model_count(worst_first[0], MODEL_SYMBOL_ERRORS, 900);
    model_count(worst_first[1], MODEL_SYMBOL_ERRORS, 30);
    model_count(worst_first[2], MODEL_TRANSMIT_WAITS, 9000000000);
    watched_count(watched, worst_first[3], MODEL_TRANSMIT_WAITS, 300000000, 1);
    for (size_t member = 0; member < 3; member++) {
        struct machine *machine = &watched->bed->machines[member];
        const json_t *rows =
            json_object_get(watched_ask(watched, machine, "counters", "{}"), "counters");

        assert_int_equal(json_array_size(rows), COUNT_OF(worst_first));
        FOR_EACH_ITEM (row, rows) {
            assert_int_equal(hex_of(row, "guid"), worst_first[row_index]->node->guid);
            assert_int_equal(number_of(row, "peer_port"), worst_first[row_index]->peer->number);
        }
        assert_int_equal(
            json_array_size(json_object_get(watched_summary(watched, machine), "links")), 2);
    }
    assert_string_equal(text_of(watched->errand.result, "health"), "healthy");
    errand_start(&watched->errand, watched->bed->machines, "counters", "{'filter': 'stat=ok'}");
    assert_false(errand_finish(&watched->errand));
    watched_free(watched);
}

#define BUSY_HOSTS 280

/* For two seconds all hosts wait, and the last few `times` as much as the others. */
static void crowd(struct watched *watched, double times)
{
    for (unsigned second = 0; second < 2; second++) {
        for (unsigned i = 0; i < BUSY_HOSTS; i++)
            model_count(model_host_port(watched->bed->model, i), MODEL_TRANSMIT_WAITS,
                        (uint64_t)(i < BUSY_HOSTS - 3 ? 1e9 : times * (1e9 + i * 1e5)));
        testbed_run(watched->bed, SECOND);
    }
}

static bool is_congested(struct watched *watched, unsigned host)
{
    const struct model_port *port = model_host_port(watched->bed->model, host);

    return verdict_find(verdicts_stored(machine_fabric(watched->bed->machines)), port->node->guid,
                        port->number);
}

static void the_most_congested_have_the_verdicts_and_are_named_first(void **state UNUSED)
{
    struct watched *watched = xcalloc(1, sizeof(*watched));
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 10, BUSY_HOSTS / 10);
    watched->bed = testbed_new(model, 2, PERIOD);
    watched_start(watched);
    crowd(watched, 0.5);
    assert_false(is_congested(watched, BUSY_HOSTS - 1));
    crowd(watched, 2.5); /* over both spells, half as much again as the others */
    assert_false(is_congested(watched, BUSY_HOSTS - 1));
    crowd(watched, 20);
    assert_true(is_congested(watched, BUSY_HOSTS - 1));
    for (size_t member = 0; member < 2; member++) {
        const json_t *links =
            json_object_get(watched_summary(watched, &watched->bed->machines[member]), "links");

        assert_int_equal(json_array_size(links), CONGESTED_MAX);
        for (unsigned i = 0; i < 3; i++)
            assert_int_equal(hex_of(json_array_get(links, i), "guid"),
                             model_host_port(model, BUSY_HOSTS - 1 - i)->node->guid);
    }
    watched_free(watched);
}

static void clearing_and_reboots_are_no_errors_and_hide_none(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);
    struct model_port *port = watched->uplink->peer;

    model_count(port, MODEL_SYMBOL_ERRORS, 90);
    model_count(port, MODEL_TRANSMIT_WAITS, 1ULL << 50);
    watched_start(watched);
    model_clear_counts(port);
    testbed_run(watched->bed, SECOND);
    assert_state(watched, port, "ok");

    for (unsigned errors = 80; errors >= 70; errors -= 10) {
        model_clear_counts(port);
        watched_count(watched, port, MODEL_SYMBOL_ERRORS, errors, 1);
    }
    assert_int_equal(count_in(watched_row(watched, port), "rising", "symbol_errors"), 150);
    assert_within(watched->bed, 2 * MEMORY * SECOND, !watched_alarm(watched));

    for (unsigned reboots = 0; reboots < 2; reboots++) {
        model_reboot(port->node);
        model_count(port->peer, MODEL_SYMBOL_ERRORS, 5000);
        assert_throughout(watched->bed, 3 * SECOND, !watched_alarm(watched));
    }
    assert_int_equal(count_in(watched_row(watched, port->peer), "rising", "link_downs"), 2);
    watched_free(watched);
}

static void a_link_that_keeps_falling_is_erring(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);

    watched_start(watched);
    watched_count(watched, watched->host, MODEL_LINK_DOWNS, 1, 4);
    assert_null(watched_alarm(watched));
    watched_count(watched, watched->host, MODEL_LINK_DOWNS, 1, 1);
    assert_non_null(strstr(watched_alarm(watched)->text, "link_downs"));
    watched_free(watched);
}

static void assert_none_in_trouble(struct watched *watched)
{
    static const char *const keys[] = {"erring", "rising", "congested", "saturated"};
    const json_t *summary = watched_summary(watched, watched->bed->machines);

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_int_equal(number_of(summary, keys[i]), 0);
}

static void a_busy_site_whose_hosts_reboot_is_not_in_trouble(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);
    struct model_port *edge = watched->host->peer, *spine = watched->uplink->peer;

    model_pma(spine->node)->kind = MODEL_PMA_WIDE_TRAFFIC;
    watched_start(watched);
    model_count(watched->uplink, MODEL_SYMBOL_ERRORS, 1);
    for (unsigned i = 0; i < MEMORY - 1; i++) {
        model_count(edge, MODEL_LINK_DOWNS, 1);
        model_count(edge, MODEL_SYMBOL_ERRORS, 5000);
        model_count(edge, MODEL_TRANSMIT_DISCARDS, 300);
        model_count(watched->uplink, MODEL_CORRECTED_BLOCKS, 1000000);
        model_count(watched->uplink, MODEL_TRANSMIT_WAITS, 20000000);
        watched_count(watched, spine, MODEL_RELAY_ERRORS, 20000, 1);
        assert_none_in_trouble(watched);
    }
    assert_state(watched, edge, "host-left");
    assert_state(watched, spine, "ok");
    watched_free(watched);
}

static void errors_that_are_few_but_never_stop_are_erring(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);

    watched_start(watched);
    watched_count(watched, watched->uplink, MODEL_SYMBOL_ERRORS, 1, MEMORY - 1);
    assert_null(watched_alarm(watched));
    watched_count(watched, watched->uplink, MODEL_SYMBOL_ERRORS, 1, 1);
    assert_throughout(watched->bed, 3 * SECOND, watched_alarm(watched));
    assert_within(watched->bed, MEMORY * SECOND, !watched_alarm(watched));
    watched_free(watched);
}

static void status_tells_of_errors_from_before_the_first_pass(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);

    model_count(watched->uplink, MODEL_SYMBOL_ERRORS, 60000);
    watched_start(watched);
    assert_int_equal(number_of(watched_summary(watched, watched->bed->machines), "old_errors"), 1);
    watched_free(watched);
}

static void a_verdict_stands_while_nothing_can_be_seen(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);
    struct model_pma *pma = model_pma(watched->host->node);

    pma->kind = MODEL_PMA_NARROW;
    watched_start(watched);
    watched_count(watched, watched->host, MODEL_SYMBOL_ERRORS, 1000000, 2);
    assert_throughout(watched->bed, 2 * MEMORY * SECOND, watched_alarm(watched));
    pma->kind = MODEL_PMA_SILENT;
    model_clear_counts(watched->host);
    assert_throughout(watched->bed, 2 * MEMORY * SECOND, watched_alarm(watched));
    pma->kind = MODEL_PMA_NARROW;
    assert_within(watched->bed, 2 * MEMORY * SECOND, !watched_alarm(watched));
    watched_free(watched);
}

static size_t count_lines(const struct machine *machine, bool all_ports, const char *start)
{
    struct ports_page progress = {0};
    char *text;
    size_t size, count = 0;
    FILE *out = open_memstream(&text, &size);

    while (all_ports && !counters_write_ports(out, machine->manager, &progress))
        ;
    if (!all_ports)
        metrics_write(out, machine->manager, machine_now(machine));
    fclose(out);
    for (const char *at = text; (at = strstr(at + 1, start));)
        count += at[-1] == '\n';
    free(text);
    return count;
}

static void metrics_cover_switches_and_troubled_ports_and_the_rest_on_request(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);
    const struct machine *master = watched->bed->machines, *reader = master + 1;

    watched_start(watched);
    watched_count(watched, watched->uplink, MODEL_SYMBOL_ERRORS, 500, 2);
    assert_int_equal(count_lines(master, false, "smd_link_erring{name=\""), 1);
    assert_int_equal(count_lines(master, false, "smd_switch_errors_total"), 0);
    assert_int_equal(count_lines(reader, false, "smd_link_erring"), 0);
    assert_int_equal(count_lines(reader, false, "smd_switch_errors_total"), 5);
    assert_int_equal(count_lines(reader, false, "smd_port_errors_total"), 1);
    assert_int_equal(count_lines(reader, true, "smd_port_errors_total"), 30);
    assert_int_equal(passes_sums(&counters_of(manager_sm(reader->manager))->passes,
                                 topology_node(machine_fabric(reader)->topology,
                                               watched->uplink->node->guid))[SUM_ERRORS],
                     1000);
    assert_int_equal(count_lines(reader, true, "# TYPE"), SUM_COUNT);
    watched_free(watched);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_that_keeps_erring_has_one_alarm_until_it_is_calm),
        cmocka_unit_test(thresholds_go_by_the_speed_of_the_link),
        cmocka_unit_test(the_worst_come_first_on_every_member),
        cmocka_unit_test(the_most_congested_have_the_verdicts_and_are_named_first),
        cmocka_unit_test(clearing_and_reboots_are_no_errors_and_hide_none),
        cmocka_unit_test(a_link_that_keeps_falling_is_erring),
        cmocka_unit_test(a_busy_site_whose_hosts_reboot_is_not_in_trouble),
        cmocka_unit_test(errors_that_are_few_but_never_stop_are_erring),
        cmocka_unit_test(status_tells_of_errors_from_before_the_first_pass),
        cmocka_unit_test(a_verdict_stands_while_nothing_can_be_seen),
        cmocka_unit_test(metrics_cover_switches_and_troubled_ports_and_the_rest_on_request),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
