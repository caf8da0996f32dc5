/* Measures the processor time of the owner's turns, and logs the cause of a long one. */
#pragma once

#include "base/activity.h"
#include "base/log.h"

#define TURN_MAX (50 * MSEC)

/* Starts as zeros. */
struct turn_meter {
    usec_t longest;
    uint64_t long_turns;

    usec_t processor_time; /* of the thread, when the turn began */
    struct activity current, slowest;
    usec_t current_since, slowest_length;
    struct log_limit limit;
};

/* On the owner's thread, before its first turn. */
void turn_meter_start(struct turn_meter *meter);

/* The next turn begins with the next activity. */
void turn_meter_end_turn(struct turn_meter *meter);
