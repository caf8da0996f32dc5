/* A standby's side: its session with the master, and its lease. */
#pragma once

#include "replica/state.h"

void follower_begin(struct replica *replica, usec_t now, size_t slot);
void follower_end(struct replica *replica);
void follower_free(struct follower *follower);

void follower_on_lead(struct replica *replica, usec_t now, const Wire__Heartbeat *heartbeat);
void follower_on_delta(struct replica *replica, usec_t now, struct bytes packed); /* takes it */
void follower_on_snapshot(struct replica *replica, usec_t now, const Wire__Part *part);
void follower_update(struct replica *replica, usec_t now);

/* The caller frees `follow->history`. */
void follower_describe(struct replica *replica, usec_t now, Wire__Follow *follow);
