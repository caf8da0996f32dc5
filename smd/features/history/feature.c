/* Keeps the log lines of note from every node in a replicated history, for `smctl events`. */
#include "smd/features/history/feature.h"

#include "base/compare.h"
#include "proto/operations.pb-c.h"
#include "smd/control/list.h"

#define TABLE_EVENTS 4
#define KEY_SLOT IB_FIELD(0, 16)
#define KEY_SIZE 2
#define EVENT_TEXT_MAX 400
#define PENDING_EVENTS_MAX 64
#define PAUSE_MIN (10 * MSEC)
#define PAUSE_MAX SECOND
#define PERIOD (60 * SECOND)
#define FOLLOW_INTERVAL (200 * MSEC)

/* This node's lines, until the history has them. */
struct recorder {
    struct line {
        uint64_t nonce;
        int64_t time_ms;
        enum log_level level;
        char text[EVENT_TEXT_MAX + 1];
    } pending[PENDING_EVENTS_MAX];
    size_t count;
    usec_t due, pause;
    usec_t period_end[LEVEL_NOTICE + 1];
    unsigned used[LEVEL_NOTICE + 1];
};

/* An event is in the slot of its number modulo EVENTS_MAX. */
static State__Event **slots_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_EVENTS];
}

static bool is_valid(const State__Event *event)
{
    return event->level <= LEVEL_NOTICE && event->number <= INT64_MAX &&
           strlen(event->node) <= NODE_NAME_MAX && strlen(event->text) <= EVENT_TEXT_MAX;
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Event *event = (const State__Event *)value;
    uint64_t slot = ib_get(key, KEY_SLOT);

    if (slot >= EVENTS_MAX || (event && (!is_valid(event) || event->number % EVENTS_MAX != slot)))
        return false;
    state__event__free_unpacked(slots_in(fabric)[slot], NULL);
    slots_in(fabric)[slot] = value ? record_take(value) : NULL;
    return true;
}

static void open_events(struct fabric *fabric)
{
    fabric->parts[TABLE_EVENTS] = xcalloc(EVENTS_MAX, sizeof(State__Event *));
}

static void close_events(struct fabric *fabric)
{
    for (size_t i = 0; i < EVENTS_MAX; i++)
        state__event__free_unpacked(slots_in(fabric)[i], NULL);
    free(slots_in(fabric));
}

static const struct table events_table = {
    .id = TABLE_EVENTS,
    .name = "events",
    .message = &state__event__descriptor,
    .key_size = KEY_SIZE,
    .open = open_events,
    .close = close_events,
    .apply = apply,
};

uint64_t events_last(const struct fabric *fabric)
{
    uint64_t last = 0;

    for (size_t i = 0; i < EVENTS_MAX; i++)
        if (slots_in(fabric)[i])
            last = MAX(last, slots_in(fabric)[i]->number);
    return last;
}

static bool is_stored(const struct fabric *fabric, uint64_t nonce)
{
    for (size_t i = 0; i < EVENTS_MAX; i++)
        if (slots_in(fabric)[i] && slots_in(fabric)[i]->nonce == nonce)
            return true;
    return false;
}

/* In a period. Hosts can cause warnings at will, and must not push all else out of the history. */
static const unsigned allowed[] = {[LEVEL_ERROR] = 20, [LEVEL_WARNING] = 20, [LEVEL_NOTICE] = 200};

void history_record(struct control *control, usec_t now, int64_t time_ms, enum log_level level,
                    const char *line)
{
    struct recorder *recorder = control->state[FEATURE_HISTORY];

    if (level > LEVEL_NOTICE || recorder->count == PENDING_EVENTS_MAX)
        return;
    if (now >= recorder->period_end[level]) {
        recorder->period_end[level] = now + PERIOD;
        recorder->used[level] = 0;
    }
    if (recorder->used[level] == allowed[level])
        return;
    recorder->used[level]++;

    struct line *event = &recorder->pending[recorder->count++];
    *event = (struct line){random_next(&control->env.seed), time_ms, level, ""};
    snprintf(event->text, sizeof(event->text), "%s", line);
    recorder->due = now;
    recorder->pause = PAUSE_MIN;
}

/*
 * The lowest new number whose slot is empty, or else holds the oldest event. While routine events
 * have their half, that is the oldest of those.
 */
static uint64_t next_number(const struct fabric *fabric, bool is_routine)
{
    uint64_t first = events_last(fabric) + 1;
    const State__Event *oldest = NULL, *oldest_routine = NULL;
    size_t routine = is_routine;

    for (size_t i = 0; i < EVENTS_MAX; i++) {
        const State__Event *event = slots_in(fabric)[(first + i) % EVENTS_MAX];

        if (!event)
            return first + i;
        if (!oldest || event->number < oldest->number)
            oldest = event;
        if (event->routine && (!oldest_routine || event->number < oldest_routine->number))
            oldest_routine = event;
        routine += event->routine;
    }
    if (oldest_routine && routine > EVENTS_MAX / 2)
        oldest = oldest_routine;
    return first + (oldest->number - first) % EVENTS_MAX;
}

static_assert((EVENTS_MAX & (EVENTS_MAX - 1)) == 0, "the difference above wraps round");

/* The master numbers and stores the events that the history does not have yet. */
static void receive(struct control *control, const Control__Relayed *relayed)
{
    for (size_t i = 0; i < MIN(relayed->n_events, PENDING_EVENTS_MAX); i++) {
        State__Event event = *relayed->events[i];
        uint8_t key[KEY_SIZE] = {0};

        event.base.n_unknown_fields = 0;
        event.number = next_number(control->fabric, event.routine);
        ib_set(key, KEY_SLOT, event.number % EVENTS_MAX);
        if (manager_may_write(control->env.manager) && is_valid(&event) &&
            !is_stored(control->fabric, event.nonce))
            fabric_put(control->fabric, &events_table, key, &event.base);
    }
}

void history_write(struct control *control, int64_t time_ms, const char *line)
{
    State__Event event = STATE__EVENT__INIT, *list = &event;
    char text[EVENT_TEXT_MAX + 1];

    snprintf(text, sizeof(text), "%s", line);
    event.nonce = random_next(&control->env.seed);
    event.time_ms = time_ms;
    event.level = LEVEL_NOTICE;
    event.text = text;
    event.node = control->name;
    event.has_routine = event.routine = true;
    receive(control, &(Control__Relayed){.n_events = 1, .events = &list});
}

static void submit(struct control *control, struct recorder *recorder,
                   const struct node_status *master)
{
    State__Event events[PENDING_EVENTS_MAX], *list[PENDING_EVENTS_MAX];
    Control__Relayed relayed = CONTROL__RELAYED__INIT;

    for (size_t i = 0; i < recorder->count; i++) {
        state__event__init(list[i] = &events[i]);
        events[i].nonce = recorder->pending[i].nonce;
        events[i].time_ms = recorder->pending[i].time_ms;
        events[i].level = recorder->pending[i].level;
        events[i].text = recorder->pending[i].text;
        events[i].node = control->name;
    }
    relayed.events = list;
    relayed.n_events = recorder->count;
    if (master->self)
        receive(control, &relayed);
    else
        manager_send(control->env.manager, master->name, CHANNEL_COMMAND, &relayed.base);
}

static usec_t step(struct control *control, usec_t now)
{
    struct recorder *recorder = control->state[FEATURE_HISTORY];
    struct manager_status status;
    size_t kept = 0;

    if (recorder->count && now >= recorder->due) {
        recorder->due = now + recorder->pause;
        recorder->pause = MIN(2 * recorder->pause, PAUSE_MAX);
        for (size_t i = 0; i < recorder->count; i++)
            if (!is_stored(control->fabric, recorder->pending[i].nonce))
                recorder->pending[kept++] = recorder->pending[i];
        recorder->count = kept;
        manager_status(control->env.manager, now, &status);
        if (recorder->count && status.master)
            submit(control, recorder, status.master);
    }
    return recorder->count ? recorder->due : NEVER;
}

static void event_columns(struct row *row, const void *item)
{
    const State__Event *event = item;

    COLUMN(row, "number", NULL, json_integer((json_int_t)event->number));
    COLUMN(row, "time_ms", NULL, json_integer(event->time_ms));
    COLUMN(row, "node", NULL, json_text(event->node));
    COLUMN(row, "level", NULL, json_text(level_name(event->level)));
    COLUMN(row, "text", NULL, json_text(event->text));
}

static int by_number(const void *left, const void *right)
{
    const State__Event *const *a = left, *const *b = right;

    return COMPARE((*a)->number, (*b)->number);
}

static void run(struct call *call)
{
    uint64_t last = events_last(call->fabric);
    const State__Event *news[EVENTS_MAX];
    size_t count = 0;
    uint64_t after = (uint64_t)number_of(call->arguments, "after");
    json_t *rows = json_array();

    list_check_filter(call, event_columns);
    for (size_t i = 0; i < EVENTS_MAX; i++)
        if (slots_in(call->fabric)[i] && slots_in(call->fabric)[i]->number > after)
            news[count++] = slots_in(call->fabric)[i];
    qsort(news, count, sizeof(*news), by_number);
    for (size_t i = 0; i < count; i++)
        filter_add(call, rows, list_row(call, event_columns, news[i]));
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
    .changes_nothing = true,
};

static const struct control_feature control = {
    .commands = LIST_OF(command, &events_command),
    .state_size = sizeof(struct recorder),
    .step = step,
    .receive = receive,
};

const struct feature history_feature = {
    .tables = LIST_OF(table, &events_table),
    .control = &control,
};
