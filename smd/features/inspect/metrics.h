/* The metrics of the fabric's nodes, ports and links. */
#pragma once

#include "smd/control/metrics.h"

void inspect_metrics(struct metrics *page);
