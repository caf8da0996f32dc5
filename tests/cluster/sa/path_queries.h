/* Paths between hosts of the SA's cluster, asked for with a selector. */
#pragma once

#include "tests/cluster/sa/sa_cluster.h"

#define NO_PATH 0

/* The code that the path has when the request holds this constraint, or NO_PATH. */
unsigned granted(struct question question, struct client *client, ib_field field,
                 unsigned component, unsigned constraint);
unsigned rate(size_t from, size_t to, unsigned constraint);
unsigned best_rate(size_t from, size_t to);
struct model *tree_of(struct link_mode mode);
