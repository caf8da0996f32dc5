/* The metrics of this node's role, and of its takeovers. */
#pragma once

#include "smd/control/metrics.h"

void cluster_metrics(struct metrics *page);
