/* What the election tells the replica to be, and may ask of it in each role. */
#pragma once

#include "base/base.h"

struct replica;

/* Each of these ends the one before, and with it any lease that we hold. */
void replica_lead(struct replica *replica, usec_t now, bool under_lease);
void replica_follow(struct replica *replica, usec_t now, size_t slot);
void replica_leave(struct replica *replica);

/* As master: */
void replica_await_former_members(struct replica *replica); /* one may hold a lease */
bool replica_awaits_former_members(const struct replica *replica, usec_t now);
void replica_hold_commits(struct replica *replica, bool hold);
void replica_serve_from_memory(struct replica *replica, bool allowed); /* if the disk has failed */
bool replica_peer_has_lease(const struct replica *replica, size_t slot, usec_t now);
bool replica_peer_has_everything(const struct replica *replica, size_t slot);

/* As standby: */
/* While true, `apply` has had only part of a snapshot: neither answer from the state nor lead. */
bool replica_is_installing(const struct replica *replica);
usec_t replica_lease_end(const struct replica *replica);
void replica_decline_lease(struct replica *replica, bool decline);
bool replica_is_waited_for(const struct replica *replica);
