/* Keeps the log lines of note from every node in a replicated history, for `smctl events`. */
#include "smd/control/list.h"
#include "smd/features/history/recorder.h"

#define FOLLOW_INTERVAL (200 * MSEC)

static void event_columns(struct row *row, const void *item)
{
    const struct event *event = item;

    COLUMN(row, "number", NULL, json_integer((json_int_t)event->number));
    COLUMN(row, "time_ms", NULL, json_integer(event->time_ms));
    COLUMN(row, "node", NULL, json_text(event->node));
    COLUMN(row, "level", NULL, json_text(level_name(event->level)));
    COLUMN(row, "text", NULL, json_text(event->text));
}

static void run(struct call *call)
{
    uint64_t last = events_last(call->fabric);
    uint64_t after = (uint64_t)number_of(call->arguments, "after");
    json_t *rows = json_array();

    list_check_filter(call, event_columns);
    for (uint64_t back = MIN(last - MIN(after, last), EVENTS_MAX); back > 0; back--) {
        const struct event *event = events_at(call->fabric, last + 1 - back);

        if (event)
            filter_add(call, rows, list_row(call, event_columns, event));
    }
    call_done(call, json_pack("{s:o, s:I}", "events", rows, "last", (json_int_t)last));
}

static void show_event(const struct cli *cli, const json_t *event)
{
    long long ms = number_of(event, "time_ms");
    const char *level = text_of(event, "level");

    print(cli, "%s.%03lld  %s  ", cli->local_time(ms).text, ms % 1000, text_of(event, "node"));
    if (strcmp(level, "notice") != 0)
        print_in(cli, strcmp(level, "error") == 0 ? BAD : WARN, "%s: ", level);
    print(cli, "%s\n", text_of(event, "text"));
}

static void show(const struct cli *cli, const json_t *result)
{
    json_t *events = json_object_get(result, "events");

    if (!json_array_size(events) && !cli->streaming)
        print(cli, "No events.\n");
    /* Events are numbered as they reach the master, which may be long after they happen. */
    sort_rows(events, "time_ms");
    FOR_EACH_ITEM (event, events)
        show_event(cli, event);
}

/* Takes the result. The next request is for what came after it. */
static void print_news(struct cli *cli, json_t *result)
{
    if (cli->json)
        FOR_EACH_ITEM (event, json_object_get(result, "events"))
            cli_print(cli, json_incref(event));
    else
        show(cli, result);
    json_object_set(cli->arguments, "after", json_object_get(result, "last"));
    json_decref(result);
}

static int dialogue(struct cli *cli)
{
    cli->streaming = cli_flag(cli, "follow");

    json_t *result = cli_ask_own(cli);
    if (!result || !cli->streaming)
        return cli_print(cli, result);
    print_news(cli, result);
    cli->quiet = true; /* from here on it waits for a daemon that is away */
    while (cli->pause(FOLLOW_INTERVAL))
        if ((result = cli_ask_own(cli)))
            print_news(cli, result);
    return EXIT_FAILURE;
}

static const struct command events_command = {
    .name = "events",
    .topic = TOPIC_CLUSTER,
    .usage = "[FILTER] [--follow]",
    .summary = "show the cluster's history, which survives failovers",
    .help =
        "It holds the last 1,024 notices, warnings and errors of all nodes. FILTER keeps those\n"
        "that contain it. --follow waits for more; with --json it prints one event a line.\n\n"
        "  smctl events drill\n"
        "  smctl events level=warning --follow\n",
    .dialogue = dialogue,
    .show = show,
    .run = run,
    .reads_replica = true,
};

static const struct control_feature control = {
    .commands = LIST_OF(command, &events_command),
    .state_size = sizeof(struct recorder),
    .step = recorder_step,
    .receive = recorder_receive,
};

const struct feature history_feature = {
    .tables = LIST_OF(table, &events_table),
    .control = &control,
};
