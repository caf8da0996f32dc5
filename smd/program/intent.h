/*
 * What a round waits for between publishing and writing. Standbys must know what it will write, and
 * if it writes to ports, promises such as LIDs must be on disk too. Routes promise nothing, so
 * their repair goes ahead of a disk that is late.
 */
#pragma once

#include "smd/program/state.h"

/* The round has published all that it means to write. */
void intent_mark(struct sweep *sweep);
bool intent_is_safe_or_late(struct sweep *sweep);
bool intent_lets_routes_go_ahead(const struct sweep *sweep);
/* Returns true once the round may write, or must be broken off. */
bool intent_await(struct sweep *sweep);
