#include "smd/features/history/command.h"

#include "smd/features/history/moment.h"
#include "smd/features/history/query.h"

#define FOLLOW_INTERVAL (200 * MSEC)
#define VERSION_WITH_SINCE 2
/* Any more would hide the rest of the history. */
#define HOST_EVENTS_SHOWN_MAX 20

static void show_timeline(const struct cli *cli, const json_t *timeline)
{
    static const char *const steps[][2] = {
        {"noticed_ms", "noticed"},
        {"took_over_ms", "took over"},
        {"hosts_moved_ms", "hosts moved"},
        {"finished_ms", "finished"},
    };
    bool had_master = json_is_integer(json_object_get(timeline, "master_lost_ms"));
    double start =
        json_number_value(json_object_get(timeline, had_master ? "master_lost_ms" : "noticed_ms"));
    const char *separator =
        had_master ? " (from the old master's last sign of life:" : " (from finding no master:";

    for (size_t i = !had_master; i < COUNT_OF(steps); i++) {
        const json_t *time = json_object_get(timeline, steps[i][0]);

        if (!json_is_integer(time))
            continue;
        print(cli, "%s %s +%.0f ms", separator, steps[i][1], json_number_value(time) - start);
        separator = ",";
    }
    print(cli, "%s", json_is_object(timeline) ? ")" : "");
}

static void show_event(const struct cli *cli, const json_t *event)
{
    long long ms = number_of(event, "time_ms");
    const char *level = text_of(event, "level");

    print(cli, "%s.%03lld  %s  ", cli->local_time(ms).text, ms % 1000, text_of(event, "node"));
    if (strcmp(level, "notice") != 0)
        print_in(cli, strcmp(level, "error") == 0 ? BAD : WARN, "%s: ", level);
    print_in(cli, strcmp(text_of(event, "kind"), "alarm.over") == 0 ? GOOD : PLAIN, "%s",
             text_of(event, "text"));
    show_timeline(cli, json_object_get(event, "timeline"));
    print(cli, "\n");
}

/* Marks the hosts' events that changed nothing in the end, and returns how many there are. */
static size_t mark_passing(json_t *events)
{
    json_t *returned = json_object();
    size_t count = 0;

    for (size_t i = json_array_size(events); i-- > 0;) {
        json_t *event = json_array_get(events, i);
        const char *kind = text_of(event, "kind");
        bool passing = kind_is_of_hosts(kind) && strcmp(kind, "host.new") != 0;

        FOR_EACH_ITEM (guid, json_object_get(event, "guids")) {
            if (strstr(kind, ".back") || strcmp(kind, "adapter.moved") == 0)
                json_object_set_new(returned, json_string_value(guid), json_true());
            if (strcmp(kind, "host.gone") == 0 &&
                !json_object_get(returned, json_string_value(guid)))
                passing = false;
        }
        put_flag(event, "passing", passing);
        count += passing;
    }
    json_decref(returned);
    return count;
}

/* After settle_since. */
static long long since_ms(const struct cli *cli)
{
    return strtoll(cli_text(cli, "since") + strlen("@"), NULL, 10) * 1000;
}

static void show_limits(const struct cli *cli, const json_t *result)
{
    const char *since = cli_text(cli, "since");
    long long kept_ms = number_of(result, "kept_since_ms");

    if (flag_of(result, "more"))
        print(cli, "Older events are shown with --since.\n");
    if (since && kept_ms > since_ms(cli))
        print(cli, "The history is full: some events before %s have been dropped.\n",
              cli->local_time(kept_ms).text);
    if (since && json_is_string(json_object_get(result, "limited")))
        print(cli, "Only the last 1,024 events are kept, and none of hosts: %s.\n",
              text_of(result, "limited"));
}

static void show(const struct cli *cli, const json_t *result)
{
    json_t *events = json_object_get(result, "events");

    if (!json_array_size(events) && !cli->streaming)
        print(cli, "No events%s.\n",
              cli_text(cli, "since")
                  ? phrase_of(" since %s", cli->local_time(since_ms(cli)).text).text
                  : "");
    /* Events are numbered as they reach the master, which may be long after they happen. */
    sort_rows(events, "time_ms");

    size_t passing = cli_text(cli, "filter") ? 0 : mark_passing(events);
    FOR_EACH_ITEM (event, events)
        if (passing <= HOST_EVENTS_SHOWN_MAX || !flag_of(event, "passing"))
            show_event(cli, event);
    if (passing > HOST_EVENTS_SHOWN_MAX)
        print(cli, "The filter kind=host shows %zu events of hosts that went and came back.\n",
              passing);
    if (!cli->streaming)
        show_limits(cli, result);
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
    /* What is new is wanted, even from a node whose clock is behind. */
    json_object_del(cli->arguments, "since");
    json_decref(result);
}

/* Only smctl knows the operator's time zone. */
static bool settle_since(struct cli *cli, struct error *error)
{
    const char *since = cli_text(cli, "since");
    int64_t time_ms;

    if (!since)
        return true;
    if (!moment_parse(since, cli->wall_clock_ms(), cli->local_time, &time_ms, error))
        return false;
    put_text(cli->arguments, "since", phrase_of("@%" PRId64, time_ms / 1000).text);
    return true;
}

static json_t *ask(struct cli *cli)
{
    cli->version = cli_text(cli, "since") || cli_text(cli, "after") ? VERSION_WITH_SINCE : 0;
    return cli_ask_own(cli);
}

static int dialogue(struct cli *cli)
{
    struct error error;

    if (!settle_since(cli, &error)) {
        cli_fail(cli, "%s", error.text);
        return EXIT_USAGE;
    }
    cli->streaming = cli_flag(cli, "follow");

    json_t *result = ask(cli);
    if (!result || !cli->streaming)
        return cli_print(cli, result);
    print_news(cli, result);
    cli->quiet = true; /* from here on it waits for a daemon that is away */
    while (cli->pause(FOLLOW_INTERVAL))
        if ((result = ask(cli)))
            print_news(cli, result);
    return EXIT_FAILURE;
}

const struct command events_command = {
    .name = "events",
    .topic = TOPIC_CLUSTER,
    .usage = "[FILTER] [--since TIME] [--after NUMBER] [--follow]",
    .summary = "show what has changed in the fabric and the cluster",
    .help =
        "The history survives failovers. It shows the last 1,024 events, or all since TIME: 30m,\n"
        "2h, 1d, yesterday, 2026-01-31 or \"2026-01-31 14:00\". FILTER keeps those that contain "
        "it,\n"
        "or that concern the node with that name or GUID. --after keeps those with a higher\n"
        "number. --follow waits for more; with --json it prints one event a line.\n\n"
        "  smctl events --since 1d\n"
        "  smctl events gpu17 --since 30d\n"
        "  smctl events kind=takeover\n"
        "  smctl events level=warning --follow\n",
    .dialogue = dialogue,
    .show = show,
    .run = events_run,
    .reads_replica = true,
    .changes_nothing = true,
    .daemon_takes_values = true,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct event_query),
    .release = events_release,
};
