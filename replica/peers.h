/* The other members, each in a slot, as their heartbeats and connections describe them. */
#pragma once

#include "replica/history.h"
#include "replica/link.h"

struct replica;

struct peer {
    char name[NODE_NAME_MAX + 1];
    bool alive; /* connected, and heard within the timeout */
    enum link_event link;
    usec_t link_changed_at;
    usec_t heard_at;
    usec_t stamp;     /* its own clock at that heartbeat */
    usec_t echoed;    /* our clock at the latest heartbeat that it had from us */
    uint64_t leads;   /* its epoch, if it is master */
    uint64_t follows; /* our epoch, if it follows us */
    struct position position;
    uint64_t digest;
    uint32_t format; /* the newest that it can apply, by its last word; 0 if none is known */
    struct bytes note;
    uint64_t note_version; /* differs whenever the note does */
};

const struct peer *replica_peer(const struct replica *replica, size_t slot); /* NULL if free */
uint32_t replica_peer_slots(const struct replica *replica); /* a bit for each that is in use */
int replica_slot_of(const struct replica *replica, const char *name); /* -1 if unknown */

void replica_on_link(struct replica *replica, usec_t now, const char *peer, enum link_event event);
