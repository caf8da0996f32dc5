/* Policies that tests make from text, and put in force. */
#pragma once

#include "smd/core/policy_change.h"

/* As strict as files are. Any text may be NULL. Aborts, saying why, on a mistake. */
struct policy *policy_from_text(const char *settings, const char *partitions, const char *qos);

/* As another node would load it. */
struct policy *policy_copy(const struct policy *policy);

/* As fabric_policy_change, in nobody's name. */
bool fabric_policy_replace(struct fabric *fabric, const struct policy *policy);
