/* qos-policy.conf, for struct policy_file. */
#pragma once

#include "smd/config/policy.h"

void qos_levels_parse(struct policy *policy, struct reader *reader);
void qos_levels_clear(void *parsed);
