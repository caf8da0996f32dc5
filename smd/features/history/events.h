/* The cluster's history: the latest log lines of note, from every node. */
#pragma once

#include "base/cluster_limits.h"
#include "base/log.h"
#include "smd/core/fabric.h"

#define EVENTS_MAX 1024
#define EVENT_TEXT_MAX 400

struct event {
    uint64_t number;
    uint64_t nonce;
    int64_t time_ms;
    enum log_level level;
    char node[NODE_NAME_MAX + 1];
    char text[EVENT_TEXT_MAX + 1];
};

/* The number of the newest, or 0. */
uint64_t events_last(const struct fabric *fabric);

/* NULL if it is no longer kept. Valid until the next change. */
const struct event *events_at(const struct fabric *fabric, uint64_t number);

bool events_contain(const struct fabric *fabric, uint64_t nonce);

/* On the master: numbers the event and stores it, unless the history has it already. */
void events_add(struct fabric *fabric, const struct event *event);

/* Between an event and its message, which borrows its texts. Reading refuses a malformed one. */
struct State__Event;
void event_to_message(const struct event *event, struct State__Event *message);
bool event_from_message(struct event *event, const struct State__Event *message);

#define TABLE_EVENTS 4
extern const struct table events_table;
