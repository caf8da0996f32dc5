/* What operators have ordered of each node. It is replicated, so it outlasts the node's restart. */
#pragma once

#include "smd/core/fabric.h"

bool operations_is_drained(const struct fabric *fabric, const char *node);

/* On the master. */
void operations_set_drained(struct fabric *fabric, const char *node, bool drained);

#define TABLE_OPERATIONS 5
extern const struct table operations_table;
