/*
 * Reads the counters of a few links afresh for a running command, on any member, and whatever
 * `perfmgr` says. It reads twice, a moment apart, to see what is rising.
 */
#pragma once

#include "smd/control/call.h"

/* Keep it in the call's state, and free it in the command's `release`. NULL may be freed. */
struct examination *examination_new(void);
void examination_free(struct examination *examination);

/* Before the first step: adds both ends of the port's link, if it has one. */
void examination_add(struct examination *examination, const struct port *port);

/* For each round, until it returns true. The topology may change meanwhile. */
bool examination_step(struct examination *examination, struct call *call);

/*
 * Of one end; null if that was not added. Beside the fields of put_trend it has `trouble` and
 * `not_examined`, each null or a sentence without its full stop.
 */
json_t *examination_result(const struct examination *examination, const struct call *call,
                           const struct port *port);
