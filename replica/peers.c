#include "replica/peers.h"

#include "replica/state.h"

const struct peer *replica_peer(const struct replica *replica, size_t slot)
{
    return slot < CLUSTER_NODES_MAX && replica->slots >> slot & 1 ? &replica->members[slot].peer
                                                                  : NULL;
}

uint32_t replica_peer_slots(const struct replica *replica)
{
    return replica->slots;
}

int replica_slot_of(const struct replica *replica, const char *name)
{
    for (int slot = 0; replica->slots >> slot; slot++)
        if (replica->slots >> slot & 1 && strcmp(replica->members[slot].peer.name, name) == 0)
            return slot;
    return -1;
}

void replica_on_link(struct replica *replica, usec_t now, const char *peer, enum link_event event)
{
    int slot = replica_slot_of(replica, peer);
    if (slot < 0)
        return;

    struct member *member = &replica->members[slot];
    /* Each attempt that is refused or denied also ends in a closing, which says less. */
    if (event == member->peer.link || (event == LINK_CLOSED && member->peer.link != LINK_UP))
        return;
    member->peer.link = event;
    member->peer.link_changed_at = now;
    member->heartbeat_due |= event == LINK_UP;
}
