#include "tests/cluster/history/history_cluster.h"

#include "smd/control/command.h"

struct testbed *bed;
struct errand errand;
static long long last_seen_event;

void history_start(unsigned hosts_per_leaf, const char *settings)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, SPINES, LEAVES, hosts_per_leaf);
    bed = testbed_new(model, 3, settings);
    testbed_start_all(bed);
    assert_settles(bed);
    last_seen_event = 0;
    succeed("events", "{}");
    assert_news("takeover");
}

int history_stop(void **state UNUSED)
{
    testbed_free(bed);
    errand_clear(&errand);
    return 0;
}

struct model_node *leaf(size_t index)
{
    return model_switch(bed->model, index);
}

struct model_node *spine(size_t index)
{
    return model_switch(bed->model, LEAVES + index);
}

struct model_port *uplink(size_t leaf_index, size_t spine_index)
{
    struct model_port *port = leaf(leaf_index)->ports;

    while (!port->peer || port->peer->node != spine(spine_index))
        port++;
    return port;
}

json_t *errand_result(void)
{
    if (!errand_finish(&errand))
        testbed_fail(bed, errand.failure.text);
    return errand.result;
}

json_t *assert_news(const char *kinds)
{
    char found[1024] = "";

    testbed_run(bed, TOLD);

    json_t *result = succeed("events", "{'after': %lld}", last_seen_event);
    FOR_EACH_ITEM (event, json_object_get(result, "events")) {
        snprintf(found + strlen(found), sizeof(found) - strlen(found), "%s%s", found[0] ? " " : "",
                 text_of(event, "kind"));
    }
    if (strcmp(found, kinds) != 0)
        fail_msg("\"%s\" was expected, and not:\n%s", kinds, printed("{}"));
    last_seen_event = number_of(result, "last");
    return json_object_get(result, "events");
}

void assert_says(const json_t *events, size_t index, const char *format, ...)
{
    const char *text = text_of(json_array_get(events, index), "text");
    char wanted[512];
    va_list args;

    va_start(args, format);
    vsnprintf(wanted, sizeof(wanted), format, args);
    va_end(args);
    if (!strstr(text, wanted))
        fail_msg("%s\nwas expected in\n%s", wanted, text);
}

static struct phrase seconds(int64_t ms)
{
    return phrase_of("%" PRId64, ms / 1000);
}

char *printed(const char *arguments)
{
    char *text;
    size_t size;
    struct cli cli = {.arguments = json_loads(arguments, 0, NULL),
                      .out = open_memstream(&text, &size),
                      .local_time = seconds};

    command_find("events")->show(&cli, errand.result);
    fclose(cli.out);
    json_decref(cli.arguments);
    return text;
}
