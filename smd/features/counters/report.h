/* What a pass found: how it reaches the other members, and becomes records and alarms. */
#pragma once

#include "smd/features/counters/state.h"
#include "smd/manager/access.h"

/* The table's; or, while the cluster may not use that, the latest report's. `sm` may be NULL. */
const struct sorted *verdicts_in_force(const struct fabric *fabric, const struct sm *sm);

/* NULL if it has left the fabric. */
const struct port *verdict_port(const struct fabric *fabric, const struct verdict *verdict);

/* A release that lacks the table lacks the feature. */
static inline bool has_counters(const struct node_status *node)
{
    return node->format >= verdicts_table.format;
}

/*
 * After a pass: sends a report to the other members, and takes it too. It names as blind the
 * `others`, and this node if that could not read most ports.
 */
void report_send(struct manager *manager, const struct manager_status *status, usec_t now,
                 struct blind others);

/* All of `guids` but one. */
struct blind blind_without(const uint64_t *guids, size_t count, uint64_t guid);

void report_take(struct sm *sm, usec_t now, const State__CounterReport *report);

/* As if a report had said that nothing is known. */
void report_forget(struct sm *sm);

/* On the master, while it may write: brings the table and the alarms up to date. */
void report_act(struct sm *sm);
