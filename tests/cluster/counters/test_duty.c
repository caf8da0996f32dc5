/* Who reads the counters, and when. */
#include "smd/features/counters/duty.h"
#include "tests/cluster/counters/watched.h"

static unsigned count_gets(const struct watched *watched)
{
    unsigned gets = 0;

    for (size_t i = 0; i < watched->bed->model->node_count; i++)
        gets += model_pma(watched->bed->model->nodes[i])->gets;
    return gets;
}

static void assert_read_by(struct watched *watched, const struct machine *machine)
{
    const struct model_pma *pma = model_pma(watched->uplink->node);

    assert_within(watched->bed, 10 * SECOND, pma->last_asker == machine->port);
    assert_throughout(watched->bed, 3 * SECOND, pma->last_asker == machine->port);
    assert_string_equal(text_of(watched_summary(watched, watched->bed->machines), "reader"),
                        machine->name);
}

static void the_duty_moves_to_the_next_standby_and_then_to_the_master(void **state UNUSED)
{
    struct watched *watched = watched_new(3, PERIOD);
    struct machine *machines = watched->bed->machines;

    model_pma(watched->host->node)->kind = MODEL_PMA_NARROW;
    watched_start(watched);
    watched_count(watched, watched->host, MODEL_SYMBOL_ERRORS, 1000000, 2);
    assert_read_by(watched, &machines[2]);
    machine_kill(&machines[2]);
    assert_read_by(watched, &machines[1]);
    network_isolate(&machines[1], NETWORK_DROP);
    assert_read_by(watched, &machines[0]);

    /* No later reader saw that counter rise. */
    assert_throughout(watched->bed, 2 * MEMORY * SECOND, watched_alarm(watched));
    assert_false(testbed_logged(watched->bed, "link-erring is over"));
    network_isolate(&machines[1], NETWORK_SOUND);
    assert_read_by(watched, &machines[1]);
    watched_free(watched);
}

static void deafen(struct watched *watched, const struct machine *machine)
{
    for (size_t i = 0; i < watched->bed->model->node_count; i++)
        model_pma(watched->bed->model->nodes[i])->deaf_to = machine ? machine->port : NULL;
}

static void a_member_that_cannot_read_loses_the_duty_for_a_while(void **state UNUSED)
{
    struct watched *watched = watched_new(3, PERIOD);
    struct machine *machines = watched->bed->machines;

    watched_start(watched);
    deafen(watched, &machines[2]);
    assert_read_by(watched, &machines[1]);
    assert_int_equal(number_of(watched_summary(watched, &machines[2]), "unread"), 0);

    deafen(watched, NULL);
    assert_within(watched->bed, 130 * SECOND,
                  model_pma(watched->uplink->node)->last_asker == machines[2].port);
    assert_read_by(watched, &machines[2]);
    watched_free(watched);
}

static void a_standby_keeps_the_duty_if_no_member_can_read(void **state UNUSED)
{
    struct watched *watched = watched_new(3, PERIOD);

    for (size_t i = 0; i < watched->bed->model->node_count; i++)
        model_pma(watched->bed->model->nodes[i])->kind = MODEL_PMA_REFUSING;
    watched_start(watched);
    testbed_run(watched->bed, 10 * SECOND);
    assert_read_by(watched, &watched->bed->machines[2]);
    watched_free(watched);
}

static void a_release_without_counters_never_has_the_duty(void **state UNUSED)
{
    struct manager_status status = {
        .nodes = {{.self = true, .state = SM_MASTER, .format = 1},
                  {.reachable = true,
                   .state = SM_STANDBY,
                   .in_sync = true,
                   .eligible = true,
                   .format = 1}},
        .node_count = 2,
        .master = status.nodes,
    };

    assert_null(duty_reader(NULL, &status));
    status.nodes[0].format = 2;
    assert_ptr_equal(duty_reader(NULL, &status), &status.nodes[0]);
    status.nodes[1].format = 2;
    assert_ptr_equal(duty_reader(NULL, &status), &status.nodes[1]);
}

static void a_takeover_keeps_the_alarm_and_stops_the_pass(void **state UNUSED)
{
    struct watched *watched = watched_new(3, "");
    struct testbed *bed = watched->bed;
    struct model_pma *pma = model_pma(watched->uplink->node);

    watched_start(watched);
    watched_count(watched, watched->host, MODEL_SYMBOL_ERRORS, 100, 60);
    assert_non_null(watched_alarm(watched));

    unsigned gets = pma->gets;
    pma->delay = 150 * MSEC;
    assert_within(bed, 30 * SECOND, pma->gets > gets);
    machine_kill(bed->machines);
    assert_within(bed, SECOND, testbed_master(bed) && watched_alarm(watched));
    testbed_run(bed, pma->delay);
    gets = count_gets(watched);
    assert_throughout(bed, 9 * SECOND, count_gets(watched) == gets);
    assert_within(bed, 30 * SECOND, count_gets(watched) > gets);
    watched_free(watched);
}

static void verdicts_work_without_their_table(void **state UNUSED)
{
    struct watched *watched = watched_new(3, PERIOD "record_format_max 1\n");

    watched_start(watched);
    watched_count(watched, watched->uplink, MODEL_SYMBOL_ERRORS, 100, 2);
    assert_non_null(watched_alarm(watched));
    assert_int_equal(verdicts_stored(machine_fabric(watched->bed->machines))->count, 0);
    machine_kill(watched->bed->machines);
    assert_within(watched->bed, SECOND, testbed_master(watched->bed) && watched_alarm(watched));
    watched_free(watched);
}

static void nothing_is_read_while_no_member_is_master(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);

    watched->bed->machines[0].inactive = watched->bed->machines[1].inactive = true;
    testbed_start_all(watched->bed);
    watched_summary(watched, watched->bed->machines);
    assert_throughout(watched->bed, 15 * SECOND, count_gets(watched) == 0);
    assert_true(
        json_is_null(json_object_get(watched_summary(watched, watched->bed->machines), "age_ms")));
    watched_free(watched);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_duty_moves_to_the_next_standby_and_then_to_the_master),
        cmocka_unit_test(a_member_that_cannot_read_loses_the_duty_for_a_while),
        cmocka_unit_test(a_standby_keeps_the_duty_if_no_member_can_read),
        cmocka_unit_test(a_release_without_counters_never_has_the_duty),
        cmocka_unit_test(a_takeover_keeps_the_alarm_and_stops_the_pass),
        cmocka_unit_test(verdicts_work_without_their_table),
        cmocka_unit_test(nothing_is_read_while_no_member_is_master),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
