/* What a pass found: how it reaches the other members, and becomes records and alarms. */
#pragma once

#include "smd/features/counters/state.h"
#include "smd/manager/access.h"

/* The table's; or, while the cluster may not use that, the latest report's. `sm` may be NULL. */
const struct sorted *verdicts_in_force(const struct fabric *fabric, const struct sm *sm);

/* NULL if it has left the fabric. */
const struct port *verdict_port(const struct fabric *fabric, const struct verdict *verdict);

/* After a pass: sends a report to the other members. Returns it too, for bytes_free. */
struct bytes report_send(struct manager *manager, const struct manager_status *status);

/* A malformed one is ignored. */
void report_take(struct sm *sm, usec_t now, struct bytes message);

/* As if a report had said that nothing is known. */
void report_forget(struct sm *sm);

/* On the master, while it may write: brings the table and the alarms up to date. */
void report_act(struct sm *sm);
