/* The qos-ulps section: each line is short for a level and the rule that selects it. */
#pragma once

#include "smd/features/qos/levels.h"

void qos_read_ulp(struct reader *reader, struct qos_levels *qos, char *line);
