/* This node's figures, in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "smd/manager/manager.h"

/* What only the daemon knows. */
struct process_figures {
    usec_t longest_turn;
    uint64_t long_turns;
    uint64_t log_lines_dropped;
};

void metrics_write(FILE *out, const struct manager *manager, const struct process_figures *process,
                   usec_t now);
