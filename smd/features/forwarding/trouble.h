/* Keeps account of switches that do not answer or do not take a table, and says so. */
#pragma once

#include "smd/features/forwarding/switches.h"

void trouble_note_silence(struct switches *switches, struct switch_state *state,
                          enum trouble trouble);
/* `how` ends the warning. */
void trouble_note_refusal(struct switches *switches, struct switch_state *state,
                          struct table_state *table, enum uptake uptake, const char *how);
void trouble_blame(struct switches *switches, struct switch_state *state);

/* Unless one is planned already. A switch that answered the latest Set is left alone for longer. */
void trouble_plan_retrial(struct switches *switches, struct switch_state *state, bool answered);

/* Raises an alarm for each switch that failed and lacks its tables, and clears the others. */
void trouble_review(struct switches *switches);

/* A switch joins the map, with the refusals that the log has of it; or it leaves. */
void trouble_inherit(struct switches *switches, struct switch_state *state);
void trouble_forget(struct switches *switches, const struct switch_state *state);
