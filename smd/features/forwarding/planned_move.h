/*
 * With master_sm_lid, hosts wait until that LID is routed to the new master. So a standby keeps the
 * writes for that worked out, at the cost of a second copy of the tables.
 */
#pragma once

#include "smd/features/forwarding/plan.h"
#include "smd/topology/view.h"

/* Starts as zeros. */
struct planned_move {
    struct draft draft;
    struct plan *plan; /* or NULL */
    uint64_t version;  /* of the state that these are for */
    bool judged;       /* that state has its plan, or allows none */
};

/* On a standby: does a slice of the work, if the state allows a plan. False if more is left. */
bool planned_move_update(struct planned_move *move, const struct forward_env *env,
                         struct view *view);

/* Whether there is a plan, and nothing that it rests on has changed. */
bool planned_move_is_current(const struct planned_move *move, const struct fabric *fabric);

void planned_move_discard(struct planned_move *move);
