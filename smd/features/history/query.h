/* The daemon's part of `smctl events`. */
#pragma once

#include "smd/control/command.h"

/* Without --since or --after, it gives this many events of hosts, and as many others. */
#define EVENTS_LISTED_MAX 1024

/* It searches from the newest event back, and then sends what it found from the oldest on. */
struct event_query {
    int64_t since_ms;
    uint64_t last, first; /* the numbers that can be meant */
    uint64_t searched;    /* down to this number; 0 once that is over */
    size_t room[2];       /* for others, and for hosts */
    bool more;
    uint64_t *found;
    size_t count, capacity;
};

void events_run(struct call *call);
void events_release(void *state);

/* Whether that kind tells of a host that came or went. */
bool kind_is_of_hosts(const char *kind);
