/*
 * The latest events, in a table that every release can apply. It is all that a cluster has until
 * it may use the archive, and all that an older node shows.
 */
#pragma once

#include "proto/operations.pb-c.h"
#include "smd/core/fabric.h"

#define RING_SIZE 1024
#define EVENT_TEXT_MAX 400
#define EVENT_GUIDS_MAX 2048

bool event_is_valid(const State__Event *event);

/* The newest event whose number is lower, or NULL. */
const State__Event *ring_before(const struct fabric *fabric, uint64_t number);

bool ring_has(const struct fabric *fabric, uint64_t nonce);

/* The lowest number above `last` that an event may have without pushing out the wrong one. */
uint64_t ring_next_number(const struct fabric *fabric, uint64_t last, bool is_routine);

/* On the master. */
void ring_put(struct fabric *fabric, const State__Event *event);

#define TABLE_EVENTS 4
extern const struct table events_table;
