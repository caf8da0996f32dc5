/*
 * The paths to a member: one, or two if both nodes have a second address. Every message goes by
 * each, and the first copy to arrive counts. So the rest of the replica sees one connection, on
 * which a message may be lost, but never comes twice or out of order.
 */
#pragma once

#include "replica/history.h"
#include "replica/link.h"

struct member;
struct replica;

void replica_set_path_count(struct replica *replica, const char *peer, unsigned count);

/* Whether this node's end of the path is in band: it fails with what the cluster manages. */
void replica_set_in_band(struct replica *replica, unsigned path, bool in_band);
bool replica_has_in_band_path(const struct replica *replica);

void replica_on_link(struct replica *replica, usec_t now, const char *peer, unsigned path,
                     enum link_event event);

/* For a new member. */
void paths_begin(const struct replica *replica, struct member *member);

/* Returns false for a message that must be passed over. */
bool paths_admit(const struct replica *replica, usec_t now, struct member *member, unsigned path,
                 const Wire__Envelope *envelope);

/* Judges whether the member is alive, and what its paths say of it. */
void paths_update(const struct replica *replica, usec_t now, struct member *member);
