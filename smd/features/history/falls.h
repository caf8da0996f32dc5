/* Counts the falls of links, which leave no trace in the topology if the link is soon back. */
#pragma once

#include "smd/features/history/told.h"

#define FALLS_KEPT_MS ((int64_t)24 * 3600 * 1000)

/* The sweep has seen the link go down. */
void falls_see(struct port *port);

/* Whether one of the node's ports has as many falls within a day as are kept. */
bool falls_are_constant(const struct control *control, const State__ToldNode *known);

/* On the master: notes a slice of those in the nodes' records. Returns whether that was all. */
bool falls_note(struct control *control);
