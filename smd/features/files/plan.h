/* The rule by which a start, a reload and an apply treat a node's files: see configuration.md. */
#pragma once

#include "smd/control/command.h"

enum insistence {
    AS_EDITED, /* a start or a reload */
    AS_ASKED,  /* config apply */
    BY_FORCE,
};

/* Each set has a bit for each part. */
struct config_plan {
    const struct config *config;
    enum insistence insistence;
    unsigned taken;
    unsigned clashing;
    unsigned stale, baseless; /* these stay as the cluster has them */

    /*
     * The cluster's policy with the parts that are taken or clash. All that it holds is borrowed,
     * and whole enough only for policy_encode and policy_may_replace.
     */
    struct policy merged;
};

void plan_make(struct config_plan *plan, const struct call *call, const struct config *config,
               enum insistence insistence);

/* Whether no file that it would apply has gone, or become empty. */
bool plan_has_sound_files(const struct config_plan *plan, const struct call *call,
                          struct error *error);

/* Why it must not be carried out, for the caller to free: that, or a clash. NULL if it may be. */
char *plan_refusal(const struct config_plan *plan, const struct call *call);

/* A line for each file that is left out. */
json_t *plan_remarks(const struct config_plan *plan);
