/* Passes over every linked port, and the trends that they leave. Only one member has any. */
#pragma once

#include "base/guid_table.h"
#include "smd/features/counters/ranking.h"

/* Starts as zeros. */
struct passes {
    struct guid_table nodes;
    uint64_t finished;
    struct ranking worst; /* of the last pass: some ports that have errors or are congested */
    bool running;

    /* Of the pass that is running. */
    uint64_t guid;   /* of the node to be visited next */
    unsigned number; /* of its port */
    struct ranking worst_so_far;
    struct collector collector;
};

/* NULL if no pass has come to the port. */
const struct trend *passes_trend(const struct passes *passes, const struct port *port);

/* By `enum sum`, over the node's ports, even those that lost their links. NULL if none was read. */
const double *passes_sums(const struct passes *passes, const struct node *node);

void pass_begin(struct passes *passes);

/*
 * Does a slice of work, after which the pass may be over. Returns whether to call again at once. A
 * port that is met for the first time carries on from its verdict.
 */
bool pass_step(struct passes *passes, struct sm *sm, usec_t now, const struct sorted *verdicts);

void pass_stop(struct passes *passes);

/* Also stops. */
void passes_forget(struct passes *passes);

/* NULL if there is no such port, or it has no link. `guid` is the node's. */
const struct port *linked_port(const struct fabric *fabric, uint64_t guid, uint8_t number);

/* Runs the statement that follows for each of a node's ports that has a link. */
#define FOR_EACH_LINKED_PORT(each, of)                                                             \
    for (const struct port *(each) = (of)->ports + 1; (each) <= (of)->ports + (of)->port_count;    \
         (each)++)                                                                                 \
        if ((each)->peer)
