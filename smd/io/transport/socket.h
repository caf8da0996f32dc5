/* What the transport's listener and its connections share. Private to the transport. */
#pragma once

#include "smd/io/transport/address.h"
#include "smd/io/transport/transport.h"

/*
 * The kernel ends a connection that has had no answer for this long. Left alone it would back off
 * for minutes, and stay silent long after the network had healed.
 */
#define UNANSWERED_MS 1500

struct network {
    void *zmq;
    int epoll;
    struct cluster_key key;
    struct address self;
    struct transport_env env;
    uint64_t monitors_made;
    bool addresses_changed; /* of the peers, since the gate was told */
};

/* A ZeroMQ socket, and another on which it reports. Starts as zeros. */
struct watched_socket {
    void *socket;
    void *monitor;
};

/* Opens both, with the options that every connection has. The monitor joins the epoll set. */
bool watched_open(struct watched_socket *watched, struct network *network, int type, int events);
void watched_close(struct watched_socket *watched, const struct network *network);

/* Takes the next event. False if there is none. */
bool watched_next_event(const struct watched_socket *watched, uint16_t *event, uint32_t *value);

/* Whether the time has come for the next warning of some kind. If so, it sets the next. */
bool may_complain(usec_t *next, usec_t now);

void socket_set(void *socket, int option, int value);

/* The descriptor signals only a change, so whoever reads must go on until nothing is left. */
void network_watch(const struct network *network, void *socket);
