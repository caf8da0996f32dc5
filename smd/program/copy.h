/* From the replica to the view. The functions that return bool work in slices until they are done.
 */
#pragma once

#include "smd/program/state.h"

/* A published node has changed. */
void copy_note_change(struct sweep *sweep, uint64_t guid);
/* Makes the view a copy of the published topology. */
bool copy_step(struct sweep *sweep);
/* If a load is owed: finishes the copy, and marks what the last master left unfinished. */
bool copy_load(struct sweep *sweep);

/* Lists the published nodes that the view lacks; acts on those that are still published. */
void copy_list_missing(struct sweep *sweep);
bool copy_take_missing(struct sweep *sweep, void (*action)(struct sweep *, const struct node *));
