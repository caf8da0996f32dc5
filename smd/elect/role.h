/* This node's role, as the rest of the node may ask about it. */
#pragma once

#include "replica/replica.h"
#include "smd/elect/sminfo.h"

struct elect;

bool elect_is_master(const struct elect *elect);

/* A master that has stalled, and may have been replaced meanwhile. */
bool elect_is_unconfirmed(const struct elect *elect);

/* A master that is neither handing over nor unsure of its tenure. */
bool elect_takes_writes(const struct elect *elect);

/* The master that this node follows, if it is alive, and what it last said; or NULL. */
const struct peer *elect_leader(const struct elect *elect, const struct standing **standing);

/*
 * What the member in that slot last said, or NULL if it has fallen silent or died. A connection
 * that has ended is no proof of that, while the member answers on the fabric.
 */
const struct standing *elect_living_member(const struct elect *elect, size_t slot);

/* Whether this node could take over at once from an idle master, and needs no survey. */
bool elect_is_at_rest(const struct elect *elect);

/* Whether this node stands by under a foreign manager; and whether the last master was one. */
bool elect_is_under_foreign(const struct elect *elect);
bool elect_succeeds_foreign(const struct elect *elect);

/* Whether this node is not master, and its port has failed for longer than a master would bear. */
bool elect_has_lost_port(const struct elect *elect);

/* Whether some other member is master, or could become it. */
bool elect_has_successor(const struct elect *elect);

/* When the master before the present one was last known to be alive. */
usec_t elect_master_lost_at(const struct elect *elect);
