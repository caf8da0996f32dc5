/* New unicast tables and the writes that lead to them, worked out beside the owner's thread. */
#pragma once

#include "smd/features/forwarding/switches.h"
#include "smd/route/route.h"

struct planned_switch {
    /* What it holds now: the wanted table, which `hold` keeps still, or the plan's own copy. */
    struct lft previous;
    struct lft_store *hold;
    uint64_t hashes[LFT_CHUNKS_MAX]; /* of the chunks of `previous`, or 0 where not known */
    uint64_t forced[LFT_CHUNKS_MAX]; /* blocks of which `previous` may be wrong */

    struct lft_record record;        /* `unsettled` is every block still to write */
    uint64_t simple[LFT_CHUNKS_MAX]; /* those that get their final contents in the first wave */
    size_t next, end;                /* the other writes, in `result.writes`, by wave */
    uint64_t *cuts; /* NULL, or a bit for each LID that it must drop to break a loop */
    bool failed_to_cut;
};

enum plan_kind {
    PLAN_REPAIR,    /* keep every route that still works */
    PLAN_REBALANCE, /* start afresh */
    PLAN_MOVE_LID,  /* change only master_sm_lid's route */
};

struct plan {
    struct job job;
    enum {
        PLAN_RUNNING,
        PLAN_ABANDONED, /* and still running */
        PLAN_FINISHED,
    } state;

    enum plan_kind kind;
    usec_t started;
    struct fabric_map *map;
    struct policy *policy; /* held, since the options point into it */
    struct route_options options;
    struct route_tables room;
    uint64_t settings_hash;
    struct route_graph graph; /* the map's, with previous tables */
    struct planned_switch *switches;

    struct route_result result;
    struct lft_store *store; /* owns `result.tables` once the plan has finished */
};

/* The switch's new table, once the plan has finished. */
static inline struct lft plan_table(const struct plan *plan, uint32_t at)
{
    return (struct lft){route_table(&plan->result.tables, at), plan->switches[at].record.lid_count};
}

/* Differs when the policy's routing settings do. */
uint64_t plan_settings_hash(const struct policy *policy);

/*
 * Between plans, a slice at a time: gets the memory for the next one's tables from the kernel,
 * which would otherwise take a repair longer than its routing does. Returns whether that is done.
 */
bool plan_make_room(struct switches *switches);

/* Starts the job. What is known of the switches' contents moves into the plan. */
struct plan *plan_start(struct switches *switches, enum plan_kind kind);

/* On a standby: starts a PLAN_MOVE_LID, for switches that hold just what the log says. */
struct plan *plan_start_ahead(const struct forward_env *env, struct fabric_map *map);

/* Moves it back, for a plan that is not carried out. */
void plan_give_back(struct plan *plan, struct switches *switches);

/* If the job still runs, the plan is freed when it ends. */
void plan_free(struct plan *plan);
