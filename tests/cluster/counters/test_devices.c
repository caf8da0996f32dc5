/* Reading the counters of every kind of device. */
#include "smd/control/render.h"
#include "tests/cluster/counters/watched.h"
#include "tests/support/policies.h"

static void each_counter_is_read_from_its_own_place(void **state UNUSED)
{
    static const char *const names[MODEL_COUNTS] = {
        "transmit_bytes",
        "receive_bytes",
        "transmit_packets",
        "receive_packets",
        "symbol_errors",
        "link_recoveries",
        "link_downs",
        "receive_errors",
        "remote_errors",
        "relay_errors",
        "transmit_discards",
        "transmit_constraint_errors",
        "receive_constraint_errors",
        "integrity_errors",
        "buffer_overruns",
        "vl15_drops",
        "transmit_waits",
        "corrected_blocks",
        "uncorrectable_blocks",
    };
    static const unsigned offered[] = {
        [MODEL_PMA_CURRENT] = MODEL_COUNTS,
        [MODEL_PMA_FEC_BY_LANE] = MODEL_COUNTS,
        [MODEL_PMA_WIDE_TRAFFIC] = MODEL_CORRECTED_BLOCKS,
        [MODEL_PMA_NARROW] = MODEL_TRANSMIT_WAITS,
        [MODEL_PMA_BOASTING] = MODEL_CORRECTED_BLOCKS,
    };
    struct watched *watched = watched_new(2, PERIOD);

    watched_start(watched);
    model_clear_counts(watched->uplink);
    for (unsigned count = 0; count < MODEL_COUNTS; count++)
        model_count(watched->uplink, count, 20 - count);
    for (unsigned kind = 0; kind < COUNT_OF(offered); kind++) {
        model_pma(watched->uplink->node)->kind = kind;
        testbed_run(watched->bed, SECOND);

        const json_t *row = watched_row(watched, watched->uplink);
        assert_int_equal(json_object_size(json_object_get(row, "totals")), offered[kind]);
        for (unsigned count = 0; count < offered[kind]; count++)
            assert_int_equal(count_in(row, "totals", names[count]),
                             (20 - count) * (count <= MODEL_RECEIVE_WORDS ? 4 : 1));
    }
    watched_free(watched);
}

static void wide_counters_do_not_saturate_where_narrow_ones_do(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);
    struct model_port *old = watched->host;

    model_pma(old->node)->kind = MODEL_PMA_WIDE_TRAFFIC;
    for (size_t i = 0; i < 2; i++) {
        model_count(i ? old : old->peer, MODEL_SYMBOL_ERRORS, 70000);
        model_count(i ? old : old->peer, MODEL_TRANSMIT_WORDS, 1ULL << 40);
    }
    watched_start(watched);

    const json_t *row = watched_row(watched, old);
    assert_string_equal(text_of(row, "state"), "saturated");
    assert_string_equal(joined(row, "saturated").text, "symbol_errors");
    assert_int_equal(count_in(row, "totals", "transmit_bytes"), 1ULL << 42);
    row = watched_row(watched, old->peer);
    assert_string_equal(text_of(row, "state"), "old-errors");
    assert_int_equal(count_in(row, "totals", "symbol_errors"), 70000);
    assert_int_equal(number_of(watched_summary(watched, watched->bed->machines), "saturated"), 1);
    assert_null(watched_alarm(watched));
    watched_free(watched);
}

static void assert_unread(struct watched *watched, const struct model_port *port, const char *why)
{
    testbed_run(watched->bed, 3 * SECOND);

    const json_t *row = watched_row(watched, port);
    assert_string_equal(text_of(row, "state"), "unread");
    assert_non_null(strstr(text_of(row, "unread"), why));
    assert_int_equal(number_of(watched_summary(watched, watched->bed->machines), "unread"), 1);
}

static void a_port_that_cannot_be_read_is_never_called_sound(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);
    struct model_pma *pma = model_pma(watched->host->node);

    watched_start(watched);
    assert_state(watched, watched->host, "ok");
    pma->kind = MODEL_PMA_SILENT;
    assert_unread(watched, watched->host, "does not answer");
    pma->kind = MODEL_PMA_REFUSING;
    assert_unread(watched, watched->host, "refuses");
    *pma = (struct model_pma){.delay = SECOND};
    assert_unread(watched, watched->host, "does not answer");
    pma->delay = 100 * MSEC;
    testbed_run(watched->bed, 3 * SECOND);
    assert_state(watched, watched->host, "ok");
    watched_free(watched);
}

static void redirection_is_followed_where_it_can_be(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD);
    struct model_pma *pma = model_pma(watched->host->node);

    watched_start(watched);
    pma->redirect.qp = 77;
    pma->redirect.qkey = 0x80010000;
    pma->redirect.lid = model_lid(watched->host);
    pma->redirect.pkey = 0xffff;
    pma->redirect.sl = 3;
    watched_count(watched, watched->host, MODEL_RECEIVE_ERRORS, 5, 1);
    assert_int_equal(count_in(watched_row(watched, watched->host), "rising", "receive_errors"), 5);
    assert_int_equal(pma->last_sl, 3);

    pma->redirect.pkey = 0x8123;
    testbed_run(watched->bed, SECOND);
    assert_non_null(strstr(text_of(watched_row(watched, watched->host), "unread"), "redirects"));
    watched_free(watched);
}

static void limited_members_are_read_at_the_managers_level(void **state UNUSED)
{
    struct watched *watched = watched_new(3, "");

    for (size_t i = 0; i < 3; i++) {
        policy_free(watched->bed->machines[i].policy);
        watched->bed->machines[i].policy = policy_from_text(
            PERIOD "sm_sl 2\n",
            "Default=0x7fff, ipoib: ALL=limited, ALL_CAS=full;\nblue=0x10, indx0: ALL_CAS=full;",
            NULL);
    }
    watched_start(watched);

    const json_t *summary = watched_summary(watched, watched->bed->machines);
    assert_int_equal(model_pkey(watched->bed->machines[2].port, 0), 0x8010);
    assert_int_equal(number_of(summary, "ports"), 30);
    assert_int_equal(number_of(summary, "unread"), 0);
    assert_int_equal(model_pma(watched->uplink->node)->last_sl, 2);
    watched_free(watched);
}

static const json_t *first_hop(struct watched *watched, const char *end)
{
    char arguments[64];

    snprintf(arguments, sizeof(arguments), "{'src': '%u', 'dst': '%u'}", model_lid(watched->host),
             model_lid(watched->bed->machines->port));

    const json_t *path = watched_ask(watched, &watched->bed->machines[1], "path", arguments);
    return json_object_get(json_array_get(json_object_get(path, "hops"), 0), end);
}

static void count_an_error(struct machine *machine)
{
    model_count(((struct watched *)machine->bed->context)->host, MODEL_RECEIVE_ERRORS, 1);
}

static void path_reads_afresh_though_nothing_is_watched(void **state UNUSED)
{
    struct watched *watched = watched_new(2, PERIOD "perfmgr FALSE\n");

    watched_start(watched);
    assert_int_equal(model_pma(watched->host->node)->gets, 0);
    assert_false(flag_of(watched_summary(watched, watched->bed->machines), "enabled"));
    assert_string_equal(text_of(first_hop(watched, "to_counters"), "state"), "ok");

    model_count(watched->host->peer, MODEL_SYMBOL_ERRORS, 60000);
    assert_non_null(
        strstr(text_of(first_hop(watched, "to_counters"), "trouble"), "60000 symbol_errors"));

    watched->bed->context = watched;
    watched->bed->after_step = count_an_error;
    assert_string_equal(text_of(first_hop(watched, "from_counters"), "state"), "errors");

    model_pma(watched->host->node)->kind = MODEL_PMA_SILENT;
    assert_non_null(
        strstr(text_of(first_hop(watched, "from_counters"), "not_examined"), "does not answer"));
    watched_free(watched);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_counter_is_read_from_its_own_place),
        cmocka_unit_test(wide_counters_do_not_saturate_where_narrow_ones_do),
        cmocka_unit_test(a_port_that_cannot_be_read_is_never_called_sound),
        cmocka_unit_test(redirection_is_followed_where_it_can_be),
        cmocka_unit_test(limited_members_are_read_at_the_managers_level),
        cmocka_unit_test(path_reads_afresh_though_nothing_is_watched),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
