/* Parses a stored policy beside the owner's thread, which a large one would hold for too long. */
#pragma once

#include "base/job.h"
#include "proto/policy.pb-c.h"
#include "smd/config/policy.h"

#define BRIEF_SIZE_MAX ((size_t)64 << 10) /* of what is parsed in a slice or so */

/* `found` may be NULL. */
bool parsing_is_brief(const struct policy_source *source, const char *found);

/* The parsing takes `source` and `record`. */
struct parsing_order {
    struct policy_source source;
    struct bytes record; /* or else a packed State__Policy, with any found text that it holds */

    /* Optional: for policy_use_found, if the policy has room. */
    const char *found;

    /* Optional. The new policy then has a `summary` of the changes from this one. */
    const struct policy *replaced;
    uint64_t replaced_id;
};

/* One that is brief, or that has no runner, is over when this returns. */
struct parsing *parsing_start(const struct job_runner *jobs, const struct parsing_order *order);

bool parsing_is_over(const struct parsing *parsing);

/* Once it is over: the policy, for policy_free(); or NULL, with a reason. */
struct policy *parsing_result(const struct parsing *parsing, struct error *error);

/* At any time: that policy, borrowed, if there is one yet. NULL is allowed. */
const struct policy *parsing_policy(const struct parsing *parsing);

/* Once it has a policy: the order's `record`, unpacked. */
const State__Policy *parsing_record(const struct parsing *parsing);

/* At any time. NULL is allowed. */
void parsing_free(struct parsing *parsing);

/* As policy_free(). A large policy is many small blocks, and a job frees them. */
void parsed_policy_free(const struct job_runner *jobs, struct policy *policy);
