/*
 * What requests need to know of each GUID that can send or receive. Working it out from the
 * topology's large and scattered ports costs more than all the rest of a PathRecord, so it is kept.
 */
#pragma once

#include "base/guid_table.h"
#include "smd/sa/access.h"
#include "smd/topology/capacity.h"

/* An end port, under its own GUID or a further one. Valid until the directory is cleared. */
struct endport {
    uint64_t guid;
    uint64_t principal; /* see guid_principal */
    const struct port *port;
    const struct node *edge; /* its switch, which may be its own node; or NULL */
    struct pkeys held;
    struct pkeys usable; /* those that its switch port lets through */
    code_set known_rates;
    struct capacity capacity;
    uint8_t hop_limit;
    uint16_t lid, lid_count; /* zeros if it has none */
    uint16_t pkeys[];        /* for the two lists to point into */
};

/* Starts as zeros, but for `fabric`. Entries are made when they are first asked for. */
struct directory {
    const struct fabric *fabric;
    struct guid_table by_guid;
    const struct endport **by_lid;
    size_t lid_capacity;
    struct directory_block *blocks;
};

/* Frees every entry. Needed after any change that access_depends_on. */
void directory_clear(struct directory *directory);

/* Each returns NULL if there is none. Any of a port's LIDs names it. */
const struct endport *directory_by_lid(struct directory *directory, uint16_t lid);
const struct endport *directory_by_guid(struct directory *directory, uint64_t guid);
const struct endport *directory_by_gid(struct directory *directory, const uint8_t *gid);

static inline bool endport_has_lid(const struct endport *endport, uint16_t lid)
{
    return lid >= endport->lid && lid - endport->lid < endport->lid_count;
}

static inline bool endports_share_pkey(const struct endport *a, const struct endport *b)
{
    return a->principal == b->principal || pkeys_common(a->held, b->held);
}

static inline const struct node *switch_of(const struct port *port)
{
    return port && port->node->type == NODE_SWITCH ? port->node : NULL;
}
