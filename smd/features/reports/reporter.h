/*
 * Tells subscribers of notices. A notice is a record from when it arises until every subscriber
 * has answered or been given up on, so one may be reported twice across a failover, but not lost.
 */
#pragma once

#include "smd/sa/access.h"
#include "smd/sa/state.h"

struct reporter *reporter_new(struct sa *sa);
void reporter_free(struct reporter *reporter);

/* Forgets all progress: at the start or the end of a tenure. */
void reporter_reset(struct reporter *reporter);

/* One of traps 64 to 67, about the holder of these P_Keys. */
void reporter_announce(struct reporter *reporter, uint16_t number, const uint8_t *gid,
                       struct pkeys pkeys);

/* A trap from the fabric. */
void reporter_forward(struct reporter *reporter, uint16_t source_lid, const uint8_t *trap);

void reporter_response(struct reporter *reporter, const struct mad_in *mad);

/* The port is alive, so its Reports are worth retrying again. */
void reporter_heard_from(struct reporter *reporter, const struct port *port);

usec_t reporter_step(struct reporter *reporter, usec_t now);

/* Traps of bad keys carry keys, and go only to those who know the SA_Key. */
static inline bool trap_is_secret(uint16_t number)
{
    return number >= TRAP_BAD_M_KEY && number <= TRAP_BAD_SWITCH_P_KEY;
}
