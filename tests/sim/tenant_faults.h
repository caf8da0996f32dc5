/*
 * Commands change a tenant while the faults go on, and what they acknowledged must hold: at each
 * takeover that is not in doubt, and in the ports once all histories have merged.
 */
#pragma once

#include "tests/sim/faults.h"

extern const struct fault tenant_faults[];

/* Before a schedule starts, and after its testbed is freed. */
void tenant_faults_open(struct testbed *bed);
void tenant_faults_close(void);

/* Once every fault is healed. */
bool tenant_faults_judge(struct testbed *bed, struct error *why);
