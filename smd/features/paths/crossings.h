/*
 * A compact copy of the switches and their links, made as it is used. A walk through the topology
 * itself misses the cache at every hop. It is good until the topology or a table changes.
 */
#pragma once

#include "base/guid_table.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/topology/capacity.h"

struct exit {
    struct crossing *next;    /* NULL unless it leads to a switch */
    struct capacity capacity; /* zeros until the exit is first used */
};

/* A switch. */
struct crossing {
    const struct node *node;

    /* For a search. */
    uint64_t reached_in;
    struct crossing *queue_next, *came_from;
    uint8_t came_by;

    bool in_survey;
    struct crossing *survey_next;

    uint8_t port_count;
    struct lft lft;
    struct exit exits[];
};

struct crossings {
    const struct fabric *fabric;
    struct guid_table index;
    uint64_t searches;
};

void crossings_forget(struct crossings *crossings);

/* NULL for NULL. */
struct crossing *crossing_of(struct crossings *crossings, const struct node *node);
const struct exit *exit_of(struct crossings *crossings, struct crossing *crossing, unsigned number);

/* The exit that its table gives the LID, or NULL if that leads to no switch. */
const struct exit *exit_toward(struct crossings *crossings, struct crossing *crossing,
                               uint16_t lid);

static inline const struct node *switch_of(const struct port *port)
{
    return port && port->node->type == NODE_SWITCH ? port->node : NULL;
}
