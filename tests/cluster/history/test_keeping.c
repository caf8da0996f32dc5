/* Which events the history keeps, and which `smctl events` gives. */
#include "smd/features/history/archive.h"
#include "smd/features/history/recorder.h"
#include "tests/cluster/history/history_cluster.h"
#include "tests/support/policies.h"

static void record(size_t machine, enum log_level level, const char *line)
{
    machine_enter(&bed->machines[machine]);
    history_record(bed->machines[machine].control, machine_now(&bed->machines[machine]),
                   testbed_now(bed) / MSEC, level, line);
}

static json_t *events_for(const char *arguments)
{
    return json_object_get(succeed("events", "%s", arguments), "events");
}

static void a_flood_of_lines_is_summed_up_and_hides_no_alarm(void **state UNUSED)
{
    history_start(1, "");
    for (unsigned i = 0; i < 100; i++) {
        record(1, LEVEL_WARNING, "refused a request");
        record(1, LEVEL_WARNING, "alarm port-silent: a host does not answer");
    }
    record(1, LEVEL_WARNING, "alarm store-failed: the store cannot be written");
    testbed_run(bed, SECOND);
    assert_int_equal(json_array_size(events_for("{}")), 42);
    assert_int_equal(json_array_size(events_for("{'filter': 'kind=alarm,store-failed'}")), 1);

    testbed_run(bed, 61 * SECOND);
    assert_says(events_for("{'filter': 'refused'}"), 20, "the first of 80 lines");
    assert_says(events_for("{'filter': 'port-silent'}"), 20, "the first of 80 alike");
}

static void add(const char *kind, enum shelf shelf, uint64_t guid)
{
    State__Event event =
        event_new(bed->machines->control, testbed_now(bed) / MSEC, LEVEL_NOTICE, (char *)kind);

    machine_enter(bed->machines);
    event.kind = (char *)kind;
    event.guids = &guid;
    event.n_guids = 1;
    events_add(machine_fabric(bed->machines), shelf, event);
}

static void a_list_is_of_the_latest_unless_a_time_is_given(void **state UNUSED)
{
    history_start(1, "");
    add("link.down", SHELF_LINKS, 1);
    testbed_run(bed, 10 * SECOND);
    for (unsigned i = 0; i < 1100; i++)
        add("link.up", SHELF_LINKS, 1);
    add("host.gone", SHELF_HOSTS, 2);
    for (unsigned i = 0; i < 1100; i++)
        add(i % 2 ? "host.back" : "host.gone", SHELF_HOSTS, 3);
    testbed_run(bed, SECOND);

    assert_int_equal(json_array_size(events_for("{}")), 2 * 1024);
    assert_true(flag_of(errand.result, "more"));
    assert_int_equal(json_array_size(events_for("{'filter': 'link.down'}")), 1);
    assert_int_equal(json_array_size(events_for("{'since': '5s'}")), 2201);

    long long before = 0;
    const json_t *events = events_for("{'since': '1d'}");
    FOR_EACH_ITEM (event, events) {
        assert_true(number_of(event, "number") > before);
        before = number_of(event, "number");
    }
    assert_int_equal(before, number_of(errand.result, "last"));

    /* Only the host that has not come back is printed. */
    char *text = printed("{}"), *gone = strstr(text, "host.gone");
    assert_true(gone && !strstr(gone + 1, "host.gone") && !strstr(text, "host.back") &&
                strstr(text, "1100 events of hosts"));
    free(text);

    errand_start(&errand, bed->machines, "events", "{'since': 'soon'}");
    assert_false(errand_finish(&errand));
}

static void what_each_side_of_a_split_saw_is_kept_once(void **state UNUSED)
{
    history_start(1, "");
    record(0, LEVEL_NOTICE, "seen before");
    testbed_run(bed, SECOND);
    network_isolate(&bed->machines[1], NETWORK_DROP);
    model_cut(uplink(1, 0));
    model_cut(uplink(1, 1));
    assert_within(bed, 30 * SECOND, testbed_master_count(bed) == 2);
    record(0, LEVEL_NOTICE, "seen by a");
    record(1, LEVEL_NOTICE, "seen by b");
    testbed_run(bed, TOLD);
    network_isolate(&bed->machines[1], NETWORK_SOUND);
    model_mend(uplink(1, 0));
    model_mend(uplink(1, 1));
    assert_settles(bed);
    assert_int_equal(json_array_size(events_for("{'filter': 'seen b'}")), 3);
}

/* The site of docs/operators/health.md, whose hosts go down twice in each reboot. */
#define HOSTS 2500
#define EVENTS_IN_30_DAYS (HOSTS * 4 * 30 / 7)

static void add_churn(struct fabric *fabric, int64_t first, int64_t count)
{
    uint64_t guids[4] = {0};
    State__Event event = STATE__EVENT__INIT;

    event.node = "mgmt1";
    event.kind = "host.gone";
    event.level = LEVEL_NOTICE;
    event.text = "adapter gone, 4 at once: \"gpu0001 mlx5_0\", \"gpu0001 mlx5_1\", "
                 "\"gpu0001 mlx5_2\" and \"gpu0001 mlx5_3\"";
    event.guids = guids;
    event.n_guids = COUNT_OF(guids);
    for (int64_t i = first; i < first + count; i++) {
        event.nonce = (uint64_t)i;
        event.time_ms = INT64_C(1800000000000) + i;
        events_add(fabric, SHELF_HOSTS, event);
    }
}

static void a_month_of_reboots_fits_and_more_push_out_only_each_other(void **state UNUSED)
{
    struct policy *policy = policy_from_text(NULL, NULL, NULL);
    struct fabric *fabric = fabric_new(policy);
    State__Event event = STATE__EVENT__INIT;
    size_t count = 0;

    event.node = event.text = "switch";
    events_add(fabric, SHELF_INCIDENTS, event);
    add_churn(fabric, 1, EVENTS_IN_30_DAYS);
    assert_int_equal(events_kept_since(fabric), 0);
    add_churn(fabric, EVENTS_IN_30_DAYS + 1, 6000);
    assert_true(events_kept_since(fabric) > 0);
    for (const State__Event *each = events_before(fabric, UINT64_MAX); each;
         each = events_before(fabric, each->number))
        count++;
    assert_in_range(count, EVENTS_IN_30_DAYS, EVENTS_IN_30_DAYS + 5999);
    assert_string_equal(events_before(fabric, 2)->text, "switch");
    fabric_free(fabric);
    policy_free(policy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HISTORY_TEST(a_flood_of_lines_is_summed_up_and_hides_no_alarm),
        HISTORY_TEST(a_list_is_of_the_latest_unless_a_time_is_given),
        HISTORY_TEST(what_each_side_of_a_split_saw_is_kept_once),
        cmocka_unit_test(a_month_of_reboots_fits_and_more_push_out_only_each_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
