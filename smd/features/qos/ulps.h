/* The qos-ulps section: each line is short for a level and the rule that selects it. */
#pragma once

#include "smd/features/qos/syntax.h"

void qos_read_ulp(struct parser *parser, char *line);
