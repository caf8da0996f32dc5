/* This node's figures, in Prometheus's text format. Every name gets the prefix "smd_". */
#pragma once

#include <stdio.h>

#include "smd/manager/manager.h"

/* The page that is being written, and what it is about. */
struct metrics {
    FILE *out;
    const struct manager *manager;
    const struct fabric *fabric;
    const struct manager_status *status;
};

void metric_gauge(struct metrics *page, const char *name, const char *help, double value);
void metric_counter(struct metrics *page, const char *name, const char *help, uint64_t value);

/* A metric with labels is declared, and then has samples. A label's value may be any text. */
void metric_declare(struct metrics *page, const char *type, const char *name, const char *help);
void metric_sample(struct metrics *page, const char *name, const char *const *labels, double value);

/* Each label's name, and then its value. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The metrics of the core and of every feature. */
void metrics_write(FILE *out, const struct manager *manager, usec_t now);
