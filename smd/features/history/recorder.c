#include "smd/features/history/recorder.h"

#include <stdio.h>

#include "base/message.h"
#include "smd/features/history/archive.h"
#include "smd/features/history/state.h"

#define PENDING_MAX 256
#define RELAYED_MAX 64
#define PAUSE_MIN (10 * MSEC)
#define PAUSE_MAX SECOND
#define PERIOD (60 * SECOND)
#define ALARM "alarm "

/* The length of "alarm NAME" at the start of the line, or 0. */
static int alarm_length(const char *line)
{
    size_t length = strlen(ALARM);

    return strncmp(line, ALARM, length) == 0 ? (int)(length + strcspn(line + length, ": ")) : 0;
}

const char *event_kind(const State__Event *event)
{
    if (event->kind)
        return event->kind;
    if (alarm_length(event->text))
        return event->level == LEVEL_NOTICE ? "alarm.over" : "alarm.raised";
    return event->routine ? "partition" : "log";
}

State__Event event_new(struct control *control, int64_t time_ms, enum log_level level, char *text)
{
    State__Event event = STATE__EVENT__INIT;

    event.nonce = random_next(&control->env.seed);
    event.time_ms = time_ms;
    event.level = level;
    event.text = text;
    event.node = control->name;
    return event;
}

void history_write(struct control *control, int64_t time_ms, const char *line)
{
    char text[EVENT_TEXT_MAX + 1];
    State__Event event = event_new(control, time_ms, LEVEL_NOTICE, text);

    snprintf(text, sizeof(text), "%s", line);
    event.has_routine = event.routine = true;
    events_add(control->fabric, SHELF_TENANTS, event);
}

void recorder_queue(struct control *control, usec_t now, const State__Event *event)
{
    struct recorder *recorder = &history_of(control)->recorder;
    struct bytes packed = message_pack(&event->base);

    recorder->pending = grow(recorder->pending, &recorder->capacity, recorder->count + 1,
                             sizeof(*recorder->pending));
    recorder->pending[recorder->count++] = state__event__unpack(NULL, packed.size, packed.data);
    recorder->due = now;
    recorder->pause = PAUSE_MIN;
    bytes_free(packed);
}

/* Each alarm has its own allowance, so that a storm of one hides no other. */
static struct allowance *allowance_for(struct recorder *recorder, enum log_level level,
                                       const char *line)
{
    struct allowance wanted = {.level = level, .period_end = LONG_AGO};

    snprintf(wanted.alarm, sizeof(wanted.alarm), "%.*s", alarm_length(line), line);
    for (size_t i = 0; i < recorder->allowance_count; i++)
        if (recorder->allowances[i].level == level &&
            strcmp(recorder->allowances[i].alarm, wanted.alarm) == 0)
            return &recorder->allowances[i];
    if (recorder->allowance_count < ALLOWANCES_MAX)
        recorder->allowances[recorder->allowance_count++] = wanted;
    return &recorder->allowances[recorder->allowance_count - 1];
}

/* How many lines a period may have. Hosts can cause warnings and alarms at will. */
static unsigned allowed(const struct allowance *allowance)
{
    return allowance->level == LEVEL_NOTICE && !allowance->alarm[0] ? 200 : 20;
}

/* Each of these alarms only repeats an incident, and does so again after every takeover. */
static bool repeats_incident(const char *line)
{
    static const char *const alarms[] = {ALARM "switch-missing", ALARM "link-missing",
                                         ALARM "link-slow"};

    for (size_t i = 0; i < COUNT_OF(alarms); i++)
        if (strlen(alarms[i]) == (size_t)alarm_length(line) &&
            strncmp(line, alarms[i], strlen(alarms[i])) == 0)
            return true;
    return false;
}

void history_record(struct control *control, usec_t now, int64_t time_ms, enum log_level level,
                    const char *line)
{
    if (level > LEVEL_NOTICE || repeats_incident(line))
        return;

    struct recorder *recorder = &history_of(control)->recorder;
    struct allowance *allowance = allowance_for(recorder, level, line);
    char text[EVENT_TEXT_MAX + 1];

    if (now >= allowance->period_end && !allowance->held_back) {
        allowance->period_end = now + PERIOD;
        allowance->used = 0;
    }
    if (allowance->used < allowed(allowance) && recorder->count < PENDING_MAX) {
        State__Event event = event_new(control, time_ms, level, text);

        allowance->used++;
        snprintf(text, sizeof(text), "%s", line);
        recorder_queue(control, now, &event);
    } else if (allowance->held_back++ == 0) {
        allowance->first_held_ms = time_ms;
        snprintf(allowance->first_held, sizeof(allowance->first_held), "%s", line);
    }
}

static void sum_up(struct control *control, usec_t now, struct allowance *allowance)
{
    char text[EVENT_TEXT_MAX + 1];
    State__Event event = event_new(control, allowance->first_held_ms, allowance->level, text);

    snprintf(text, sizeof(text), "%s (the first of %u %s that only this node's log lists)",
             allowance->first_held, allowance->held_back, allowance->alarm[0] ? "alike" : "lines");
    recorder_queue(control, now, &event);
    allowance->held_back = 0;
}

/* Ends the periods that are over. Returns when the next sum is due. */
static usec_t review_allowances(struct control *control, usec_t now)
{
    struct recorder *recorder = &history_of(control)->recorder;
    usec_t next = NEVER;

    for (size_t i = recorder->allowance_count; i-- > 0;) {
        struct allowance *allowance = &recorder->allowances[i];

        if (now < allowance->period_end) {
            next = allowance->held_back ? MIN(next, allowance->period_end) : next;
            continue;
        }
        if (allowance->held_back && recorder->count < PENDING_MAX)
            sum_up(control, now, allowance);
        if (!allowance->held_back)
            *allowance = recorder->allowances[--recorder->allowance_count];
    }
    return next;
}

static enum shelf shelf_for(const State__Event *event)
{
    if (event->timeline)
        return SHELF_INCIDENTS;
    return event->level < LEVEL_NOTICE || alarm_length(event->text) ? SHELF_WARNINGS
                                                                    : SHELF_NOTICES;
}

/* The master stores the events that the history does not have yet. */
void recorder_receive(struct control *control, const Control__Relayed *relayed)
{
    for (size_t i = 0; i < MIN(relayed->n_events, RELAYED_MAX); i++)
        if (manager_may_write(control->env.manager) &&
            !ring_has(control->fabric, relayed->events[i]->nonce))
            events_add(control->fabric, shelf_for(relayed->events[i]), *relayed->events[i]);
}

static void submit(struct control *control, const struct node_status *master)
{
    const struct recorder *recorder = &history_of(control)->recorder;
    State__Event *events[RELAYED_MAX]; /* apart, as whatever is logged meanwhile moves the queue */
    Control__Relayed relayed = CONTROL__RELAYED__INIT;

    relayed.n_events = MIN(recorder->count, RELAYED_MAX);
    relayed.events = memcpy(events, recorder->pending, relayed.n_events * sizeof(*events));
    if (master->self)
        recorder_receive(control, &relayed);
    else
        manager_send(control->env.manager, master->name, CHANNEL_COMMAND, &relayed.base);
}

static void drop_stored(struct control *control)
{
    struct recorder *recorder = &history_of(control)->recorder;
    size_t kept = 0;

    for (size_t i = 0; i < recorder->count; i++)
        if (i < RELAYED_MAX && ring_has(control->fabric, recorder->pending[i]->nonce))
            state__event__free_unpacked(recorder->pending[i], NULL);
        else
            recorder->pending[kept++] = recorder->pending[i];
    recorder->count = kept;
}

usec_t recorder_step(struct control *control, usec_t now)
{
    struct recorder *recorder = &history_of(control)->recorder;
    usec_t next = review_allowances(control, now);
    struct manager_status status;

    if (recorder->count && now >= recorder->due) {
        recorder->due = now + recorder->pause;
        recorder->pause = MIN(2 * recorder->pause, PAUSE_MAX);
        drop_stored(control);
        manager_status(control->env.manager, now, &status);
        if (recorder->count && status.master)
            submit(control, status.master);
    }
    return recorder->count ? MIN(next, recorder->due) : next;
}

void recorder_close(struct control *control)
{
    struct recorder *recorder = &history_of(control)->recorder;

    for (size_t i = 0; i < recorder->count; i++)
        state__event__free_unpacked(recorder->pending[i], NULL);
    free(recorder->pending);
}
