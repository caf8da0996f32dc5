/* Compares the fabric with a plan. This is done in smctl, which does whatever takes long. */
#pragma once

#include "smd/features/cabling/plan.h"

/* Either kind of file (plan_formats.h). Free the plan even if this fails. */
bool cable_plan_read(struct cable_plan *plan, const char *text, struct error *error);

/*
 * `nodes` are those of the command "topology". Gives the result of `smctl cabling check`, or NULL
 * if the plan is ambiguous or contradicts itself.
 */
json_t *cable_plan_check(const struct cable_plan *plan, const json_t *nodes, struct error *error);
