/* A new policy on its way from a node's files, or from the history, to being in force. */
#pragma once

#include "smd/core/policy_change.h"
#include "smd/features/files/plan.h"

#define CHANGE_TIMEOUT (600 * SECOND)

/* Attaches the plan's policy. The argument `warnings` gets the files' own, and the plan's. */
void config_attach_plan(struct call *call, const struct config_plan *plan);

/* A policy that a call is having parsed, which may take rounds. Starts as zeros. */
struct candidate {
    struct parsing *parsing;
    struct policy *policy;
};

/*
 * Returns whether the candidate has its policy: that which is being parsed, or else the attached
 * one. Fails the call if it is damaged, or if the attached one could not replace the cluster's.
 */
bool candidate_await(struct call *call, struct candidate *candidate);
bool candidate_await_attached(struct call *call, struct candidate *candidate);
void candidate_clear(struct candidate *candidate);

/* A new generation on the master. Starts as zeros. */
struct change {
    struct candidate candidate;
    bool archived, started;
    unsigned parts;
    bool made;
    uint64_t generation;
    uint64_t mark;
};

void change_start(struct call *call, struct change *change, const struct policy_author *author);

/* Ends the stage once the generation is committed, and in the fabric. */
void change_await(struct call *call, const struct change *change);
json_t *change_result(const struct call *call, const struct change *change);
void show_change(const struct cli *cli, const json_t *result);
