/* Ports in order of their trouble. */
#pragma once

#include "smd/features/counters/trend.h"

struct ranked {
    uint64_t guid; /* of the node */
    double score;  /* within the condition */
    uint8_t number;
    enum condition condition;
};

/* Starts as zeros. The owner frees the list. */
struct ranking {
    struct ranked *list;
    size_t count, capacity;
};

struct ranked ranked_of(const struct port *port, const struct trend *trend,
                        enum condition condition);
void ranking_add(struct ranking *ranking, struct ranked port);

/* Adds the port unless `most` are known to be worse. Cut the ranking to `most` at the end. */
void ranking_offer(struct ranking *ranking, struct ranked port, size_t most);

/* Sorts, and drops all but the first `count`. */
void ranking_cut(struct ranking *ranking, size_t count);

/* Worst first. */
void ranking_sort(struct ranking *ranking);
