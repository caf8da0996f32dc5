/* Lists of P_Keys, and who can talk to whom by them. */
#pragma once

#include "smd/ib/mad.h"

#define PARTITIONS_MAX 4096

struct pkeys {
    const uint16_t *list;
    size_t count;
};

/* The P_Keys that one port should hold, in the order of the partitions. */
struct pkey_set {
    size_t count;    /* at least 1: every port is in the default partition */
    uint16_t index0; /* the P_Key that `indx0` puts first, or 0 */
    uint16_t pkeys[2 * PARTITIONS_MAX];
};

/* Whether the holders of two P_Keys can talk: one partition, in which one is a full member. */
static inline bool pkeys_match(uint16_t a, uint16_t b)
{
    return !((a ^ b) & ~PKEY_FULL) && (a | b) & PKEY_FULL;
}

/* The entry for that partition, the full one if there are both; or 0. */
uint16_t pkeys_find(struct pkeys pkeys, uint16_t pkey);

/* A table in a form that takes no search, since one may have thousands of entries. */
struct pkey_map {
    uint64_t held[(UINT16_MAX + 1) / 64];
};

void pkey_map_fill(struct pkey_map *map, struct pkeys pkeys);
uint16_t pkey_map_find(const struct pkey_map *map, uint16_t pkey); /* as pkeys_find */

/* The first entry of `a` with which it can talk to `b`, or 0. */
uint16_t pkeys_common(struct pkeys a, struct pkeys b);
