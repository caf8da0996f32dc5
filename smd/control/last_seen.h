/*
 * Where each end port was last seen, so that an operator can ask about one that has left the
 * fabric. Each member learns this from its replica, so it outlives a failover, not a restart.
 */
#pragma once

#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

struct seen_port {
    uint64_t port_guid, node_guid;
    uint8_t description[NODE_DESCRIPTION_SIZE];
    uint8_t number;
    /* The other end of its cable. 0 for a switch's own port. */
    uint64_t peer_guid;
    uint8_t peer_number;
};

struct last_seen *last_seen_new(struct fabric *fabric);
void last_seen_free(struct last_seen *last_seen);

/* All three return NULL if there is none. The order is that in which they were last seen. */
const struct seen_port *last_seen_of(const struct last_seen *last_seen, uint64_t port_guid);
const struct seen_port *last_seen_first(const struct last_seen *last_seen);
const struct seen_port *last_seen_next(const struct seen_port *seen);

struct name seen_port_name(const struct fabric *fabric, const struct seen_port *seen);

/* The port that it was cabled to, or NULL if that has left too. */
const struct port *seen_port_peer(const struct fabric *fabric, const struct seen_port *seen);
