/*
 * Where each end port was last seen, so that an operator can ask about one that has left the
 * fabric. Each member learns this from its replica, and from the history.
 */
#pragma once

#include <uthash.h>

#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

struct last_seen_port {
    uint64_t port_guid, node_guid;
    uint8_t description[NODE_DESCRIPTION_SIZE];
    uint8_t number;
    /* The other end of its cable. 0 for a switch's own port. */
    uint64_t peer_guid;
    uint8_t peer_number;
    UT_hash_handle hh;
};

struct last_seen {
    struct fabric *fabric;
    struct fabric_watcher watcher;
    struct last_seen_port *ports; /* hh.next leads to one that was seen later */
};

struct last_seen *last_seen_new(struct fabric *fabric);
void last_seen_free(struct last_seen *last_seen);

/* Adds a port that left before this process started. One that it has seen stays as it is. */
void last_seen_recall(struct last_seen *last_seen, const struct last_seen_port *port);

/* NULL if it was never seen. */
struct last_seen_port *last_seen_of(const struct last_seen *last_seen, uint64_t port_guid);

struct name seen_port_name(const struct fabric *fabric, const struct last_seen_port *seen);

/* The port that it was cabled to, or NULL if that has left too. */
const struct port *seen_port_peer(const struct fabric *fabric, const struct last_seen_port *seen);
