/* What operators have ordered of each node. Orders are replicated, and outlast restarts. */
#pragma once

#include "smd/core/fabric.h"

bool operations_is_drained(const struct fabric *fabric, const char *node);

/* On the master. */
void operations_set_drained(struct fabric *fabric, const char *node, bool drained);

#define TABLE_OPERATIONS 5
extern const struct table operations_table;
