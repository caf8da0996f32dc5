/* Who may see and reach whom: P_Keys, as the ports hold or are being given them, and GIDs. */
#pragma once

#include "smd/config/policy.h"
#include "smd/core/fabric.h"
#include "smd/features/partitions/partitions.h"
#include "smd/ib/sa_wire.h"
#include "smd/topology/topology.h"

struct pkeys {
    const uint16_t *list;
    size_t count;
};

/* Below, `room` is for the result to point into. It needs no initial value. */

/*
 * What the policy grants the end port with this GUID; one that has left the topology is taken for
 * an adapter's. The SA asks the policy about P_Keys only through these two.
 */
struct pkeys pkeys_granted(const struct fabric *fabric, uint64_t port_guid, struct pkey_set *room);
bool port_is_granted(const struct fabric *fabric, uint64_t port_guid, uint16_t pkey);

/* What the port's end port holds. While its table is unknown, that is what it is granted. */
struct pkeys pkeys_of(const struct fabric *fabric, const struct port *port, struct pkey_set *room);

/* Those of them that the switch port which faces it lets through. */
struct pkeys pkeys_passed(const struct fabric *fabric, const struct port *port,
                          struct pkey_set *room);

/* The entry for that partition, the full one if there are both; or 0. */
uint16_t pkeys_find(struct pkeys pkeys, uint16_t pkey);

/* A table in a form that takes no search, since one may have thousands of entries. */
struct pkey_map {
    uint64_t held[(UINT16_MAX + 1) / 64];
};

/* One of the first entries usually serves, so a map is made only after this many searches. */
#define PKEY_SEARCHES_MAX 4

void pkey_map_fill(struct pkey_map *map, struct pkeys pkeys);
uint16_t pkey_map_find(const struct pkey_map *map, uint16_t pkey); /* as pkeys_find */

/* The first entry of `a` with which it can talk to `b`, or 0. */
uint16_t pkeys_common(struct pkeys a, struct pkeys b);

bool port_holds(const struct fabric *fabric, const struct port *port, uint16_t pkey);
bool port_can_use(const struct fabric *fabric, const struct port *port, uint16_t pkey);
bool ports_share_pkey(const struct fabric *fabric, const struct port *a, const struct port *b);

/* Whether the SA_Key is a secret at all, or the default, which every host knows. */
bool sa_key_is_secret(const struct policy *policy);

/* Whether a packet from this port may have that source in its GRH. */
bool port_may_send_as(const struct fabric *fabric, const struct port *port, const uint8_t *gid);

/* The end port with this GUID, or this alias. */
const struct port *port_by_any_guid(const struct fabric *fabric, uint64_t guid);

/* Whether a GID has the subnet's prefix, or the default one. */
bool gid_is_local(const struct fabric *fabric, const uint8_t *gid);

/* NULL unless the GID is local and known. */
const struct port *port_by_gid(const struct fabric *fabric, const uint8_t *gid);

/* `description` is room for the text that the result points to. */
struct policy_port port_for_policy(const struct fabric *fabric, const struct port *port,
                                   char description[NODE_DESCRIPTION_SIZE + 1]);

struct gid_text {
    char text[46];
};
struct gid_text gid_text(const uint8_t *gid);
