/* The policy's routing settings, copied so that a job can outlive the policy. */
#pragma once

#include "smd/config/policy.h"
#include "smd/route/route.h"

struct route_options engines_copy(const struct policy *policy);
void engines_destroy(struct route_options *options);

/* Differs when the settings do. */
uint64_t engines_hash(const struct policy *policy);
