#include "smd/features/history/recorder.h"

#include <stdio.h>

#define PAUSE_MIN (10 * MSEC)
#define PAUSE_MAX SECOND
#define PERIOD (60 * SECOND)

/* In a period. Hosts can cause warnings at will, and must not push all else out of the history. */
static const unsigned allowed[] = {[LEVEL_ERROR] = 20, [LEVEL_WARNING] = 20, [LEVEL_NOTICE] = 200};

static bool is_allowed(struct allowance *allowance, usec_t now, unsigned limit)
{
    if (now >= allowance->period_end)
        *allowance = (struct allowance){now + PERIOD, 0};
    if (allowance->used == limit)
        return false;
    allowance->used++;
    return true;
}

void history_record(struct control *control, usec_t now, int64_t time_ms, enum log_level level,
                    const char *line)
{
    struct recorder *recorder = control->state[FEATURE_HISTORY];

    if (level > LEVEL_NOTICE || recorder->count == PENDING_EVENTS_MAX ||
        !is_allowed(&recorder->allowances[level], now, allowed[level]))
        return;

    struct event *event = &recorder->pending[recorder->count++];
    *event = (struct event){
        .nonce = random_next(&control->env.seed), .time_ms = time_ms, .level = level};
    snprintf(event->text, sizeof(event->text), "%s", line);
    recorder->due = now;
    recorder->pause = PAUSE_MIN;
}

void recorder_receive(struct control *control, const Control__Relayed *relayed)
{
    struct event event;

    for (size_t i = 0; i < MIN(relayed->n_events, PENDING_EVENTS_MAX); i++)
        if (manager_may_write(control->env.manager) &&
            event_from_message(&event, relayed->events[i]))
            events_add(control->fabric, &event);
}

static void forget_stored(struct control *control, struct recorder *recorder)
{
    size_t kept = 0;

    for (size_t i = 0; i < recorder->count; i++)
        if (!events_contain(control->fabric, recorder->pending[i].nonce))
            recorder->pending[kept++] = recorder->pending[i];
    recorder->count = kept;
}

static void submit(struct control *control, struct recorder *recorder,
                   const struct manager_status *status)
{
    State__Event messages[PENDING_EVENTS_MAX], *list[PENDING_EVENTS_MAX];
    Control__Relayed relayed = CONTROL__RELAYED__INIT;

    for (size_t i = 0; i < recorder->count; i++) {
        memcpy(recorder->pending[i].node, status->self->name, sizeof(status->self->name));
        event_to_message(&recorder->pending[i], list[i] = &messages[i]);
    }
    relayed.events = list;
    relayed.n_events = recorder->count;
    if (status->master == status->self)
        recorder_receive(control, &relayed);
    else
        manager_send(control->env.manager, status->master->name, CHANNEL_COMMAND, &relayed.base);
}

usec_t recorder_step(struct control *control, usec_t now)
{
    struct recorder *recorder = control->state[FEATURE_HISTORY];
    struct manager_status status;

    if (recorder->count && now >= recorder->due) {
        recorder->due = now + recorder->pause;
        recorder->pause = MIN(2 * recorder->pause, PAUSE_MAX);
        forget_stored(control, recorder);
        manager_status(control->env.manager, now, &status);
        if (recorder->count && status.master)
            submit(control, recorder, &status);
    }
    return recorder->count ? recorder->due : NEVER;
}
