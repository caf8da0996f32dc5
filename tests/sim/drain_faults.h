/* Operators drain and undrain switches while the faults go on. */
#pragma once

#include "tests/sim/faults.h"

extern const struct fault drain_faults[];

/* Once every fault is healed: nothing crosses a switch that is drained, if it has a way round. */
bool drain_faults_judge(struct testbed *bed, struct error *why);

/* After the testbed is freed. */
void drain_faults_close(void);
