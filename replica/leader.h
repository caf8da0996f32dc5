/*
 * The master's side. It feeds each standby (a merge if needed, a snapshot if needed, then deltas),
 * commits what they have, and grants them leases.
 */
#pragma once

#include "replica/state.h"

void feed_clear(struct feed *feed);

void feed_on_merge(struct replica *replica, struct member *member, const Wire__Part *part);
void feed_flush(struct replica *replica, struct member *member);

void leader_on_follow(struct replica *replica, usec_t now, struct member *member,
                      const Wire__Heartbeat *heartbeat);
/* `lead->sent` is the caller's storage, and is set to NULL unless deltas are streaming. */
void leader_describe(struct replica *replica, usec_t now, struct member *member, Wire__Lead *lead);

void leader_update(struct replica *replica, usec_t now);
usec_t leader_deadline(struct replica *replica, usec_t now);

/* The member is about to be removed. */
void leader_forget(struct replica *replica, struct member *member);
void leader_end(struct replica *replica);
