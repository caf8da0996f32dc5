/*
 * Our own connection to one peer. Private to the transport.
 *
 * ZeroMQ does not say why an attempt to connect failed, and a takeover needs to know that it was
 * refused. So each attempt starts with a plain TCP connection, and ZeroMQ never reconnects.
 */
#pragma once

#include "base/log.h"
#include "smd/io/transport/socket.h"

enum peer_state {
    PEER_UNUSED,
    PEER_WAITING,
    PEER_CONNECTING,
    PEER_GREETING,
    PEER_UP,
};

/* Starts as zeros, and must outlive ZeroMQ's context and the lookups. */
struct peer {
    struct network *network;
    enum peer_state state;
    usec_t deadline; /* of the state */
    usec_t pause;    /* before the next attempt */

    char name[NODE_NAME_MAX + 1];
    char host[NI_MAXHOST];
    uint16_t port;
    struct address address;
    usec_t next_lookup; /* NEVER while one runs */

    int tcp; /* that plain connection, or -1 */
    struct watched_socket dealer;
    struct watched_socket former; /* in use until one that has the new key replaces it */
    unsigned key_choice;          /* which pairs the next greeting tries */
    unsigned greetings_cut;       /* in a row */
    _Atomic size_t queued;        /* bytes that ZeroMQ still holds */
    usec_t next_complaint;
};

void peer_start(struct peer *peer, struct network *network, const struct transport_node *node);
void peer_stop(struct peer *peer);

/* After a change of key: connects anew, and only then ends the present connection. */
void peer_renew(struct peer *peer);

/* Cuts short the wait for the next attempt. */
void peer_hurry(struct peer *peer);

void peer_send(struct peer *peer, struct bytes message); /* takes it */

/* Reads its events, and acts on its deadline. */
void peer_step(struct peer *peer, usec_t now);
