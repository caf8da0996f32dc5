#include "smd/features/history/events.h"

#include <stdio.h>

#include "proto/operations.pb-c.h"
#include "smd/ib/field.h"

#define KEY_SLOT IB_FIELD(0, 16)
#define KEY_SIZE 2

struct events {
    struct event *slots[EVENTS_MAX];
};

static struct events *events_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_EVENTS];
}

void event_to_message(const struct event *event, State__Event *message)
{
    state__event__init(message);
    message->number = event->number;
    message->nonce = event->nonce;
    message->time_ms = event->time_ms;
    message->level = event->level;
    message->node = (char *)event->node;
    message->text = (char *)event->text;
}

bool event_from_message(struct event *event, const State__Event *message)
{
    if (message->level > LEVEL_NOTICE || message->number > INT64_MAX)
        return false;
    *event =
        (struct event){message->number, message->nonce, message->time_ms, message->level, "", ""};
    snprintf(event->node, sizeof(event->node), "%s", message->node);
    snprintf(event->text, sizeof(event->text), "%s", message->text);
    return true;
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    uint64_t slot = ib_get(key, KEY_SLOT);
    struct event event;

    if (slot >= EVENTS_MAX || (value && (!event_from_message(&event, (const State__Event *)value) ||
                                         event.number % EVENTS_MAX != slot)))
        return false;
    free(events_in(fabric)->slots[slot]);
    events_in(fabric)->slots[slot] = value ? xmemdup(&event, sizeof(event)) : NULL;
    return true;
}

static void open_events(struct fabric *fabric)
{
    fabric->parts[TABLE_EVENTS] = xcalloc(1, sizeof(struct events));
}

static void close_events(struct fabric *fabric)
{
    for (size_t i = 0; i < EVENTS_MAX; i++)
        free(events_in(fabric)->slots[i]);
    free(events_in(fabric));
}

const struct table events_table = {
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
        if (events_in(fabric)->slots[i])
            last = MAX(last, events_in(fabric)->slots[i]->number);
    return last;
}

const struct event *events_at(const struct fabric *fabric, uint64_t number)
{
    const struct event *event = events_in(fabric)->slots[number % EVENTS_MAX];

    return event && event->number == number ? event : NULL;
}

bool events_contain(const struct fabric *fabric, uint64_t nonce)
{
    for (size_t i = 0; i < EVENTS_MAX; i++)
        if (events_in(fabric)->slots[i] && events_in(fabric)->slots[i]->nonce == nonce)
            return true;
    return false;
}

void events_add(struct fabric *fabric, const struct event *event)
{
    uint8_t key[KEY_SIZE] = {0};
    State__Event record;

    event_to_message(event, &record);
    record.number = events_last(fabric) + 1;
    ib_set(key, KEY_SLOT, record.number % EVENTS_MAX);
    if (record.number <= INT64_MAX && !events_contain(fabric, event->nonce))
        fabric_put(fabric, &events_table, key, &record.base);
}
