/* How the master brings one standby up to date: a merge if needed, a snapshot if needed, deltas. */
#pragma once

#include "replica/state.h"

/* Starts the session that the heartbeat asks for. False if its history is malformed. */
bool feed_start(struct replica *replica, struct member *member, const Wire__Heartbeat *heartbeat);
void feed_clear(struct feed *feed);

void feed_on_merge(struct replica *replica, struct member *member, const Wire__Part *part);
void feed_merge(struct replica *replica);
void feed_flush(struct replica *replica, struct member *member);
