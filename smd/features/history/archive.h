/*
 * The long history. Events stand on shelves, each with its own bound, so that a flood of one sort
 * pushes out no other. A record is a page of them, since a record costs far more than its bytes.
 */
#pragma once

#include "smd/features/history/ring.h"

/* These numbers are part of the store format. */
enum shelf {
    SHELF_INCIDENTS, /* switches, takeovers and replaced adapters */
    SHELF_LINKS,     /* between switches */
    SHELF_NOTICES,
    SHELF_WARNINGS, /* with errors and alarms; hosts can cause these */
    SHELF_TENANTS,
    SHELF_HOSTS,
    SHELF_COUNT,
};

/* The newest event of the archive or the ring whose number is lower, or NULL. */
const State__Event *events_before(const struct fabric *fabric, uint64_t number);

/* The number of the newest, or 0. */
uint64_t events_last(const struct fabric *fabric);

/* No event with a lower number is from that time or later. */
uint64_t events_first_since(const struct fabric *fabric, int64_t time_ms);

/* The time from which on no shelf has dropped an event. 0 while none is full. */
int64_t events_kept_since(const struct fabric *fabric);

/* On the master: numbers and stores the event, unless it is malformed. */
void events_add(struct fabric *fabric, enum shelf shelf, State__Event event);

#define TABLE_ARCHIVE 112
extern const struct table archive_table;
