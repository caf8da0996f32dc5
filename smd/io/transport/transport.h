/*
 * The network between nodes: ZeroMQ with CURVE. A node receives on one socket, and sends on a
 * connection of its own to each peer. No call blocks.
 */
#pragma once

#include "base/job.h"
#include "replica/link.h"
#include "smd/io/transport/address.h"
#include "smd/io/transport/keys.h"

struct transport_node {
    const char *name;
    const char *host; /* a name or an address */
    uint16_t port;
};

/* The callbacks come from transport_step, and may call transport_send. */
struct transport_env {
    struct job_runner lookups; /* of peers' host names */
    void *context;
    void (*on_message)(void *context, usec_t now, struct bytes message);
    void (*on_link)(void *context, usec_t now, const char *peer, enum link_event event);
};

/* Listens at this node's own address. Returns NULL, with an error, if it cannot. */
struct transport *transport_new(const struct address *address, const struct cluster_key *key,
                                const struct transport_env *env, struct error *error);
void transport_free(struct transport *transport);

/* Members stay connected if they share a pair. Holders of a pair that is gone are cut off. */
void transport_set_key(struct transport *transport, const struct cluster_key *key);

/* The other nodes, from whose addresses alone connections are accepted. Connections to those that
 * have not changed stay up. */
void transport_set_peers(struct transport *transport, const struct transport_node *peers,
                         size_t count);

/* Takes the message. Drops it if it is too large, or the peer is down or far behind in reading. */
void transport_send(struct transport *transport, const char *peer, struct bytes message);

/* Readable when transport_step has work. */
int transport_fd(const struct transport *transport);

/* Returns when it next needs a call, readable or not. */
usec_t transport_step(struct transport *transport, usec_t now, bool readable);
