/*
 * A compact copy of the switches and their links, made as it is used. A walk through the topology
 * itself misses the cache at every hop. The copy is good until the topology or a table changes.
 */
#pragma once

#include "base/guid_table.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/sa/directory.h"

struct exit {
    struct vertex *next;      /* NULL unless it leads to a switch */
    struct capacity capacity; /* zeros until the exit is first used */
};

/* A switch. */
struct vertex {
    const struct node *node;

    /* For a search. */
    uint64_t reached_in;
    struct vertex *queue_next, *came_from;
    uint8_t came_by;

    /* For bottlenecks.c. */
    bool in_scan;
    struct vertex *scan_next;

    uint8_t port_count;
    struct lft lft;
    struct exit exits[];
};

struct switch_graph {
    const struct fabric *fabric;
    struct guid_table index;
    uint64_t searches;
};

void switch_graph_clear(struct switch_graph *graph);

/* NULL for NULL. */
struct vertex *vertex_of(struct switch_graph *graph, const struct node *node);
const struct exit *exit_of(struct switch_graph *graph, struct vertex *vertex, unsigned number);

/* The exit that its table gives the LID, or NULL if that leads to no switch. */
const struct exit *exit_toward(struct switch_graph *graph, struct vertex *vertex, uint16_t lid);
