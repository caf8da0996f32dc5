/*
 * Tells subscribers of notices. A notice is a record from when it arises until every subscriber
 * has answered or been given up on, so one may be reported twice across a failover, but not lost.
 */
#pragma once

#include "smd/core/sm.h"
#include "smd/topology/topology.h"

/* For one tenure. */
struct reporter *reporter_new(struct sm *sm);
void reporter_free(struct reporter *reporter);

/* The port is alive, so its Reports are worth retrying again. */
void reporter_heard_from(struct reporter *reporter, uint16_t lid);

usec_t reporter_step(struct reporter *reporter, usec_t now);
