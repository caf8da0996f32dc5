/* Counts the falls of links, which leave no trace in the topology if the link is soon back. */
#pragma once

#include "smd/features/history/told.h"

#define FALLS_KEPT_MS ((int64_t)24 * 3600 * 1000)

/* The sweep has seen the link go down. */
void falls_see(struct port *port);

/* On the master: notes a slice of those in the nodes' records. Returns whether that was all. */
bool falls_note(struct control *control);
