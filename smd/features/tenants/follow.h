/* On the master: groups and services follow the tenants' records. */
#pragma once

#include "base/sorted.h"
#include "smd/core/sm.h"

/* Starts as zeros. Each array has a bit for each P_Key. */
struct follow {
    uint64_t noted[(PKEY_BASE + 1) / 64], current[(PKEY_BASE + 1) / 64];
    bool any_noted;
    enum {
        FOLLOW_IDLE,
        FOLLOW_NAMING,
        FOLLOW_GROUPS,
        FOLLOW_SERVICES
    } stage;
    unsigned next_pkey;
    uint8_t next_key[32]; /* of a group or a service */
    uint64_t passes;      /* that have ended */
};

/* The partition has changed, or has lost a member. */
void follow_note(struct follow *follow, uint16_t pkey);

/* What `passes` will be once all that was noted so far is done. */
uint64_t follow_goal(const struct follow *follow);

/* Does a slice of the work. Returns whether any is left. */
bool follow_step(struct follow *follow, struct sm *sm);
