/* Settings that are each valid, but harmful together or without effect. */
#pragma once

#include "smd/config/config.h"

/* For a policy from files and flags, once all its settings are known. Never for a stored one. */
bool policy_check_settings(const struct policy *policy, const struct origin *origin);

/* The same, for what depends on the node's own keys or on files that are no part of the policy. */
bool config_check(const struct config *config, const struct origin *origin);
