/*
 * Where each end port was last seen, so that an operator can ask about one that has left the
 * fabric. Every node notes this from its replica, in memory: it outlives a failover, not a restart.
 */
#pragma once

#include "smd/core/fabric.h"
#include "smd/topology/topology.h"

struct sighting {
    uint64_t port_guid, node_guid;
    uint8_t description[NODE_DESCRIPTION_SIZE];
    uint8_t number;
    /* The other end of its cable. 0 for a switch's own port. */
    uint64_t peer_guid;
    uint8_t peer_number;
};

struct sightings *sightings_new(struct fabric *fabric);
void sightings_free(struct sightings *sightings);

/* All three return NULL if there is none. The order is that in which they were last seen. */
const struct sighting *sightings_of(const struct sightings *sightings, uint64_t port_guid);
const struct sighting *sightings_first(const struct sightings *sightings);
const struct sighting *sightings_next(const struct sighting *sighting);

struct name sighting_name(const struct fabric *fabric, const struct sighting *sighting);

/* The port that it was cabled to, or NULL if that has left too. */
const struct port *sighting_peer(const struct fabric *fabric, const struct sighting *sighting);
