/* What `explain` and `path` say of hosts with several adapters, and of trouble that is watched. */
#include "smd/control/json.h"
#include "tests/model/build.h"
#include "tests/model/pma.h"
#include "tests/support/errands.h"
#include "tests/support/expect.h"

#define RAILS 4

static struct errand errand;

/* Each leaf has a machine or a plain host, and then one adapter of gpu1 and one of gpu2. */
static struct model_port *rail(const struct model *model, unsigned gpu, unsigned index)
{
    return model_host_port(model, gpu * RAILS + index);
}

static struct model *rails(void)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, RAILS, 3);
    for (unsigned gpu = 1; gpu <= 2; gpu++)
        for (unsigned i = 0; i < RAILS; i++)
            snprintf(rail(model, gpu, i)->node->description, NODE_DESCRIPTION_SIZE, "gpu%u mlx5_%u",
                     gpu, i);
    return model;
}

static struct testbed *start(struct model *model)
{
    struct testbed *bed = testbed_new(model, 2, "");

    testbed_start_all(bed);
    assert_settles(bed);
    return bed;
}

static void finish(struct testbed *bed)
{
    testbed_free(bed);
    errand_clear(&errand);
}

static const json_t *explain(struct testbed *bed, const char *name)
{
    errand_start(&errand, testbed_master(bed), "explain", "{'port': '%s'}", name);
    if (!errand_finish(&errand))
        testbed_fail(bed, errand.failure.text);
    return errand.result;
}

static void assert_found(const json_t *result, const char *kind, const char *text)
{
    FOR_EACH_ITEM (finding, json_object_get(result, "findings"))
        if (strcmp(text_of(finding, "kind"), kind) == 0 && strstr(text_of(finding, "text"), text))
            return;
    fail_msg("no %s with \"%s\" in %s", kind, text, json_dumps(result, 0));
}

static void assert_clean(const json_t *result)
{
    if (json_array_size(json_object_get(result, "findings")) ||
        !json_array_size(json_object_get(result, "not_examined")))
        fail_msg("%s", json_dumps(result, 0));
}

static void a_host_is_explained_with_every_adapter_even_one_that_left(void **state UNUSED)
{
    struct testbed *bed = start(rails());

    assert_clean(explain(bed, "gpu1"));
    model_cut(rail(bed->model, 1, 2));
    assert_settles(bed);

    const json_t *adapters = json_object_get(explain(bed, "gpu1"), "adapters");
    assert_int_equal(json_array_size(adapters), RAILS);
    assert_string_equal(text_of(json_array_get(adapters, 3), "name"), "gpu1 mlx5_3");
    assert_clean(json_array_get(adapters, 1));
    assert_found(json_array_get(adapters, 2), "departed", "gpu1 mlx5_2 has left");
    assert_null(json_object_get(explain(bed, "gpu1 mlx5_1"), "adapters"));

    model_power(rail(bed->model, 1, 3)->peer->node, false);
    assert_settles(bed);
    assert_found(explain(bed, "gpu1"), "departed", "gpu1 mlx5_3 has left the fabric, and so has");
    finish(bed);
}

static void two_hosts_get_a_path_on_each_rail(void **state UNUSED)
{
    struct testbed *bed = start(rails());

    errand_start(&errand, bed->machines, "path", "{'src': 'gpu1', 'dst': 'gpu2'}");
    assert_true(errand_finish(&errand));
    assert_int_equal(json_array_size(json_object_get(errand.result, "paths")), RAILS);
    FOR_EACH_ITEM (path, json_object_get(errand.result, "paths"))
        assert_int_equal(json_array_size(json_object_get(path, "hops")), 2);

    model_cut(rail(bed->model, 2, 1));
    assert_settles(bed);
    errand_start(&errand, bed->machines, "path", "{'src': 'gpu1', 'dst': 'gpu2'}");
    assert_true(errand_finish(&errand));
    assert_string_equal(
        json_string_value(json_array_get(json_object_get(errand.result, "absent"), 0)),
        "gpu2 mlx5_1 port 1");
    assert_int_equal(json_array_size(json_object_get(errand.result, "paths")), RAILS - 1);
    FOR_EACH_ITEM (path, json_object_get(errand.result, "paths"))
        assert_int_equal(json_array_size(json_object_get(path, "hops")), 2);
    finish(bed);
}

static void adapters_that_share_a_factory_name_are_not_one_host(void **state UNUSED)
{
    struct model *model = rails();

    for (unsigned i = 0; i < RAILS; i++)
        strcpy(rail(model, 1, i)->node->description, "MT4123 ConnectX6 Mellanox Technologies");

    struct testbed *bed = start(model);
    errand_start(&errand, bed->machines, "explain", "{'port': 'MT4123'}");
    assert_true(!errand_finish(&errand) && strstr(errand.failure.text, "ambiguous"));
    finish(bed);
}

static void a_drain_is_told_at_the_switch_and_at_its_neighbours(void **state UNUSED)
{
    struct testbed *bed = start(rails());
    const struct model_node *leaf = model_switch(bed->model, 1);

    errand_start(&errand, bed->machines, "switch drain", "{'switch': '%s', 'reason': 'fans'}",
                 leaf->description);
    assert_true(errand_finish(&errand));
    assert_found(explain(bed, leaf->description), "drained", "fans");
    assert_found(explain(bed, "gpu1 mlx5_1"), "drained", leaf->description);
    assert_found(explain(bed, model_switch(bed->model, RAILS)->description), "drained", "Port 2: ");
    assert_clean(explain(bed, "gpu1 mlx5_0"));
    finish(bed);
}

static void a_refused_join_names_the_width_that_one_cable_can_have(void **state UNUSED)
{
    struct model *model = rails();
    struct model_port *host = rail(model, 1, 0), *peer = host->peer;

    model_disconnect(host);
    model_port_support(host, (struct link_mode){SPEED_SDR, 12});
    model_port_support(peer, (struct link_mode){SPEED_SDR, 12});
    ib_set(host->info, PI_WIDTH_ENABLED, 1);
    model_connect(host, peer);

    struct testbed *bed = testbed_new(model, 2, "force_link_width 0\n");
    testbed_start_all(bed);
    assert_within(bed, 5 * SECOND, testbed_logged(bed, "refused to join"));
    assert_found(explain(bed, "gpu1 mlx5_0"), "degraded", "both ends support 4x");
    assert_found(errand.result, "join-refused", "capability of 4x");
    finish(bed);
}

static void dead_uplinks_are_told_of_the_leaf_its_hosts_and_the_spine(void **state UNUSED)
{
    struct testbed *bed = start(rails());
    struct model_node *spine = model_switch(bed->model, RAILS), *leaf = model_switch(bed->model, 2);

    assert_clean(explain(bed, leaf->description));
    testbed_run(bed, 15 * SECOND);
    model_cut(&spine->ports[3]);
    assert_settles(bed);
    assert_found(explain(bed, leaf->description), "cabling", spine->description);
    assert_found(explain(bed, "gpu1 mlx5_2"), "uplinks", "on 1 of its 2 links");
    assert_clean(explain(bed, "gpu1 mlx5_1"));

    model_power(spine, false);
    assert_settles(bed);
    assert_found(explain(bed, spine->description), "cabling", "missing");
    assert_string_equal(text_of(errand.result, "state"), "down");
    assert_found(explain(bed, "gpu1 mlx5_1"), "uplinks", spine->description);
    finish(bed);
}

static void a_host_link_that_flapped_is_told_even_by_a_successor(void **state UNUSED)
{
    struct testbed *bed = start(rails());

    assert_clean(explain(bed, "gpu1 mlx5_2"));
    testbed_run(bed, 15 * SECOND);
    model_flap(rail(bed->model, 1, 2), 8, SECOND);
    model_flap(rail(bed->model, 1, 3), 1, SECOND);
    testbed_run(bed, 40 * SECOND);
    machine_kill(testbed_master(bed));
    assert_settles(bed);
    assert_found(explain(bed, "gpu1 mlx5_2"), "flapping", "8 times");
    assert_found(explain(bed, model_switch(bed->model, 2)->description), "flapping", "gpu1 mlx5_2");
    assert_clean(explain(bed, "gpu1 mlx5_3"));
    assert_int_equal(json_array_size(json_object_get(errand.result, "notes")), 1);
    finish(bed);
}

static void a_new_adapter_is_told_how_to_get_the_old_ones_tenant(void **state UNUSED)
{
    struct testbed *bed = start(rails());
    struct model_port *old = rail(bed->model, 1, 2), *socket = old->peer;
    struct model_node *new = model_add_adapter(bed->model, 0, 1);
    static const char change[] = "{'pkey': 16, 'create': true, 'add': ['" GUID_FORMAT "']}";

    errand_start(&errand, bed->machines, "partition change", change, old->guid);
    assert_true(errand_finish(&errand));
    testbed_run(bed, 15 * SECOND);
    model_disconnect(old);
    testbed_run(bed, 15 * SECOND);
    snprintf(new->description, NODE_DESCRIPTION_SIZE, "%s", old->node->description);
    model_connect(&new->ports[1], socket);
    testbed_run(bed, 15 * SECOND);
    assert_found(explain(bed, "gpu1 mlx5_2"), "replaced", "took the place of \"gpu1 mlx5_2\" (");
    assert_found(errand.result, "replaced", "smctl partition add");
    assert_int_equal(json_array_size(json_object_get(explain(bed, "gpu1"), "adapters")), RAILS);

    errand_start(&errand, bed->machines, "partition change", change, new->ports[1].guid);
    assert_true(errand_finish(&errand));
    assert_clean(explain(bed, "gpu1 mlx5_2"));
    finish(bed);
}

static void errors_at_either_end_are_read_afresh_and_a_gap_is_admitted(void **state UNUSED)
{
    struct testbed *bed = testbed_new(rails(), 2, "perfmgr FALSE\n");
    struct model_port *host = rail(bed->model, 1, 2);

    testbed_start_all(bed);
    assert_settles(bed);
    assert_clean(explain(bed, "gpu1 mlx5_2"));
    model_count(host->peer, MODEL_SYMBOL_ERRORS, 60000);
    assert_found(explain(bed, "gpu1 mlx5_2"), "counters", "60000 symbol");
    assert_found(explain(bed, host->peer->node->description), "counters", "gpu1 mlx5_2");

    model_pma(host->peer->node)->kind = MODEL_PMA_SILENT;
    const json_t *gaps =
        json_object_get(explain(bed, host->peer->node->description), "not_examined");
    assert_non_null(strstr(json_string_value(json_array_get(gaps, 0)), "were not read"));
    assert_non_null(strstr(json_string_value(json_array_get(gaps, 1)), "4 more ports"));
    assert_true(json_is_false(json_object_get(errand.result, "complete")));
    finish(bed);
}

static void a_host_is_told_that_its_switch_is_silent(void **state UNUSED)
{
    struct testbed *bed = start(rails());
    struct model_node *leaf = rail(bed->model, 1, 2)->peer->node;

    testbed_run(bed, 15 * SECOND);
    assert_true(flag_of(explain(bed, "gpu1 mlx5_2"), "complete"));
    leaf->silent = true;
    assert_within(bed, 60 * SECOND,
                  alarm_is_raised(&machine_fabric(testbed_master(bed))->alarms, "port-silent"));
    assert_found(explain(bed, "gpu1 mlx5_2"), "alarm", leaf->description);
    finish(bed);
}

static void flaps_are_not_examined_while_no_history_is_kept(void **state UNUSED)
{
    struct testbed *bed = testbed_new(rails(), 2, "record_format_max 1\n");

    testbed_start_all(bed);
    assert_settles(bed);

    char *gaps = json_dumps(json_object_get(explain(bed, "gpu1 mlx5_2"), "not_examined"), 0);
    assert_non_null(strstr(gaps, "Flaps"));
    free(gaps);
    finish(bed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_host_is_explained_with_every_adapter_even_one_that_left),
        cmocka_unit_test(two_hosts_get_a_path_on_each_rail),
        cmocka_unit_test(adapters_that_share_a_factory_name_are_not_one_host),
        cmocka_unit_test(a_drain_is_told_at_the_switch_and_at_its_neighbours),
        cmocka_unit_test(a_refused_join_names_the_width_that_one_cable_can_have),
        cmocka_unit_test(dead_uplinks_are_told_of_the_leaf_its_hosts_and_the_spine),
        cmocka_unit_test(a_host_link_that_flapped_is_told_even_by_a_successor),
        cmocka_unit_test(a_new_adapter_is_told_how_to_get_the_old_ones_tenant),
        cmocka_unit_test(a_host_is_told_that_its_switch_is_silent),
        cmocka_unit_test(flaps_are_not_examined_while_no_history_is_kept),
        cmocka_unit_test(errors_at_either_end_are_read_afresh_and_a_gap_is_admitted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
