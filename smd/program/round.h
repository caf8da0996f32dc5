/* Takes a round through its phases, a slice at a time. */
#pragma once

#include "smd/program/state.h"

void round_start(struct sweep *sweep);
void round_start_for_tables(struct sweep *sweep);
/* Returns whether it stopped only to let others run. */
bool round_step(struct sweep *sweep);

/*
 * What a round waits for, once it has published all that it means to write. Standbys must know of
 * that, and if it writes to ports, promises such as LIDs must be on disk too. Routes promise
 * nothing, so their repair goes ahead of a disk that is late.
 */
void intent_mark(struct sweep *sweep);
bool intent_is_safe_or_late(struct sweep *sweep);
bool intent_lets_routes_go_ahead(const struct sweep *sweep);
/* Returns true once the round may write, or must be broken off. */
bool intent_await(struct sweep *sweep);
