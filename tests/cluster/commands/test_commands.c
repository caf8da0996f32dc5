/* What ibsim cannot show of the commands: unlike ends of a link, stubborn ports, and limits. */
#include "proto/forwarding.pb-c.h"
#include "smd/features/forwarding/lfts.h"
#include "tests/cluster/commands/control_client.h"
#include "tests/model/build.h"

#define CLIENTS 20

static struct model *small_fabric(void)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 3, 2);
    return model;
}

static const char *text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void assert_explained(struct console *console, const struct model_port *port,
                             const char *kind, const char *text)
{
    char *arguments = xasprintf("{\"port\": \"%" PRIu64 "/%u\"}", port->node->guid, port->number);
    json_t *finding, *result = console_ask(console, "explain", arguments);
    size_t i;

    free(arguments);
    json_array_foreach (json_object_get(result, "findings"), i, finding)
        if (strcmp(text_in(finding, "kind"), kind) == 0 && strstr(text_in(finding, "text"), text))
            return;
    fail_msg("no \"%s\" in %s", text, json_dumps(result, 0));
}

static void a_slow_peer_is_not_a_degraded_link(void **state UNUSED)
{
    struct model *model = small_fabric();
    struct model_port *host = model_host_port(model, 3);

    model_port_support(host, (struct link_mode){SPEED_NDR, 4});

    struct console *console = console_new(model);
    assert_explained(console, host, "slow-peer", "supports 4x NDR, but the other end only 4x EDR");
    assert_true(json_is_integer(json_object_get(console_ask(console, "links", NULL), "degraded")));
    assert_int_equal(json_integer_value(json_object_get(console->result, "degraded")), 0);
    console_free(console);
}

static void a_path_names_the_hop_with_the_smallest_mtu(void **state UNUSED)
{
    struct model *model = small_fabric();
    struct model_port *from = model_host_port(model, 0), *to = model_host_port(model, 5);
    json_t *hop;
    size_t i;

    ib_set(to->info, PI_MTU_CAP, 4);

    struct console *console = console_new(model);
    char *arguments =
        xasprintf("{\"src\": \"%u\", \"dst\": \"%u\"}", model_lid(from), model_lid(to));
    json_t *hops = json_object_get(console_ask(console, "path", arguments), "hops");
    assert_int_equal(json_integer_value(json_object_get(console->result, "mtu")), 2048);
    assert_int_equal(json_array_size(hops), 4);
    json_array_foreach (hops, i, hop)
        assert_int_equal(json_is_true(json_object_get(hop, "limits_mtu")), i == 3);
    free(arguments);
    console_free(console);
}

static enum model_fate lose_the_last_hosts_sets(void *bed, const struct model_smp *smp)
{
    const struct model_port *host = model_host_port(((struct testbed *)bed)->model, 5);

    return smp->node == host->node && smp->method == METHOD_SET ? MODEL_LOSE_REQUEST
                                                                : MODEL_DELIVER;
}

static void a_port_that_loses_its_sets_is_explained(void **state UNUSED)
{
    struct model *model = small_fabric();
    struct model_port *host = model_host_port(model, 5);
    struct console *console = console_new(model);

    model->before_smp = lose_the_last_hosts_sets;
    model_reboot(host->node);
    testbed_run(console->bed, 30 * SECOND);
    assert_explained(console, host, "inactive", "not made it active");
    assert_explained(console, host, "alarm", "port-failing");
    assert_explained(console, host->peer, "alarm", "port-failing");
    console_free(console);
}

static void a_link_that_flaps_is_explained(void **state UNUSED)
{
    struct model *model = small_fabric();
    struct model_port *link = &model_host_port(model, 5)->peer->node->ports[1];
    struct console *console = console_new(model);

    while (link->peer->node->type != NODE_SWITCH)
        link++;
    model_flap(link, 20, 200 * MSEC);
    testbed_run(console->bed, 10 * SECOND);
    assert_explained(console, link, "quarantined", "smd put its link in quarantine");
    console_free(console);
}

static void long_lists_take_turns_in_small_parts(void **state UNUSED)
{
    struct model *model = model_new(1);
    size_t ports = 0;

    model_build_fat_tree(model, 8, 16, 8);
    for (size_t i = 0; i < model->node_count; i++)
        ports += model->nodes[i]->port_count;

    struct console *console = console_new(model);
    for (unsigned i = 0; i < CLIENTS; i++)
        console_send(console, "ports", NULL);
    console_step(console);
    while (console->finished < CLIENTS) {
        size_t before = console->parts;

        console_step(console);
        assert_in_range(console->parts, before, before + 1);
    }
    assert_int_equal(console->rows, CLIENTS * ports);
    assert_true(console->parts > 3 * (size_t)CLIENTS && console->longest_reply < 32768);
    console_free(console);
}

static void a_table_whose_bytes_are_on_their_way_is_waited_for(void **state UNUSED)
{
    struct console *console = console_new(small_fabric());
    struct fabric *fabric = machine_fabric(&console->bed->machines[0]);
    uint8_t ports[LIDS_PER_BLOCK] = {0}, key[KEY_GUID_SIZE] = {0};
    struct bytes bytes = {ports, sizeof(ports)};
    struct chunk_id chunk = {model_switch(console->bed->model, 0)->guid, lft_chunk_hash(bytes), 0};
    State__ForwardingTable table = STATE__FORWARDING_TABLE__INIT;

    table.lid_count = LIDS_PER_BLOCK;
    table.n_hashes = 1;
    table.hashes = &chunk.hash;
    ib_set(key, KEY_GUID, chunk.switch_guid);
    machine_enter(&console->bed->machines[0]);
    fabric_put(fabric, &lfts_table, key, &table.base);

    char *arguments = xasprintf("{\"switches\": [\"" GUID_FORMAT "\"]}", chunk.switch_guid);
    console_send(console, "tables", arguments);
    free(arguments);
    for (unsigned i = 0; i < 20; i++)
        console_step(console);
    assert_int_equal(console->parts + console->finished, 0);

    assert_true(forwarding_fill(fabric, chunk, bytes));
    for (unsigned i = 0; i < 20; i++)
        console_step(console);
    assert_int_equal(console->parts, 1);
    assert_int_equal(console->finished, 1);
    console_free(console);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_peer_is_not_a_degraded_link),
        cmocka_unit_test(a_path_names_the_hop_with_the_smallest_mtu),
        cmocka_unit_test(a_port_that_loses_its_sets_is_explained),
        cmocka_unit_test(a_link_that_flaps_is_explained),
        cmocka_unit_test(long_lists_take_turns_in_small_parts),
        cmocka_unit_test(a_table_whose_bytes_are_on_their_way_is_waited_for),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
