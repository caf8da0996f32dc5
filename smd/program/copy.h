/*
 * The view as a copy of the published topology, which a standby keeps ready for its takeover. What
 * returns bool works in slices until it is done.
 */
#pragma once

#include "smd/program/state.h"

/* A published node has changed. */
void copy_note_change(struct sweep *sweep, uint64_t guid);
/* On a standby, from time to time: follows the topology, and plans once that is at rest. */
bool copy_get_ready(struct sweep *sweep);
/* If a load is owed: finishes the copy, and marks what the last master left unfinished. */
bool copy_load(struct sweep *sweep);

/* The published nodes that the view lacks: lists them, and then acts on each. */
void missing_list(struct sweep *sweep);
bool missing_take(struct sweep *sweep, void (*action)(struct sweep *, const struct node *));
