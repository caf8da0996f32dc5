/* Parses a stored policy beside the owner's thread, which a large one would hold for too long. */
#pragma once

#include "base/job.h"
#include "smd/policy/policy.h"

/* Whether parsing it takes no more than a slice or so. `found` may be NULL. */
bool parsing_is_brief(const struct policy_source *source, const char *found);

struct parsing_order {
    struct policy_source source;
    const char *found; /* for policy_use_found */

    /* Optional. The new policy then has a `summary` of the changes from this one. */
    const struct policy *replaced;
    uint64_t replaced_id;
};

/* It copies the texts. One that is brief, or that has no runner, is over when this returns. */
struct parsing *parsing_start(const struct job_runner *jobs, const struct parsing_order *order);

bool parsing_is_over(const struct parsing *parsing);

/* Once it is over: the policy, for policy_free(); or NULL, with a reason. */
struct policy *parsing_result(const struct parsing *parsing, struct error *error);

/* At any time. NULL is allowed. */
void parsing_free(struct parsing *parsing);
