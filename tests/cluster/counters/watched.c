#include "tests/cluster/counters/watched.h"

#include "tests/model/build.h"

struct watched *watched_new(size_t machines, const char *settings)
{
    struct watched *watched = xcalloc(1, sizeof(*watched));
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 3, 3);
    watched->bed = testbed_new(model, machines, settings);
    watched->host = model_host_port(model, 7);
    watched->uplink = model_switch(model, 0)->ports + 1;
    while (watched->uplink->peer->node->type != NODE_SWITCH)
        watched->uplink++;
    return watched;
}

void watched_start(struct watched *watched)
{
    testbed_start_all(watched->bed);
    assert_settles(watched->bed);
    watched_summary(watched, watched->bed->machines); /* which gives each machine its control */
    testbed_run(watched->bed, 4 * SECOND);
    testbed_run(watched->bed, SECOND / 2 - testbed_now(watched->bed) % SECOND + SECOND);
}

void watched_free(struct watched *watched)
{
    assert_holds(watched->bed, watched->bed->model->violations == 0);
    testbed_free(watched->bed);
    errand_clear(&watched->errand);
    free(watched);
}

json_t *watched_ask(struct watched *watched, struct machine *machine, const char *command,
                    const char *arguments)
{
    errand_start(&watched->errand, machine, command, "%s", arguments);
    if (!errand_finish(&watched->errand))
        testbed_fail(watched->bed, watched->errand.failure.text);
    return watched->errand.result;
}

json_t *watched_summary(struct watched *watched, struct machine *machine)
{
    return json_object_get(watched_ask(watched, machine, "status", "{}"), "counters");
}

json_t *watched_row(struct watched *watched, const struct model_port *port)
{
    json_t *result =
        watched_ask(watched, testbed_master(watched->bed), "counters", "{'all': true}");

    FOR_EACH_ITEM (row, json_object_get(result, "counters"))
        if (hex_of(row, "guid") == port->node->guid && number_of(row, "port") == port->number)
            return row;
    fail_msg("%s port %u is not listed", port->node->description, port->number);
    return NULL;
}

void watched_count(struct watched *watched, struct model_port *port, enum model_count count,
                   uint64_t more, unsigned seconds)
{
    for (unsigned i = 0; i < seconds; i++) {
        model_count(port, count, more);
        testbed_run(watched->bed, SECOND);
    }
}

const struct alarm *watched_alarm(struct watched *watched)
{
    return alarm_first(&machine_fabric(testbed_master(watched->bed))->alarms, "link-erring");
}
