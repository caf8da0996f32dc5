/* Reads a fabric as a tree, as far as it is one: its levels, their widths, the order of hosts. */
#pragma once

#include "smd/route/net.h"

struct shape {
    uint16_t *level; /* by node; see levels.h */
    /* By node: how many switches of its level a leaf can climb to; and of the level below. */
    uint32_t *divider, *divider_below;
    /*
     * By target: its port's place when hosts, or else other ports, are counted leaf by leaf. Hosts
     * are counted as if every leaf were full, so that a position stays as others come and go.
     */
    uint32_t *position;
    /* The same for new tables: where that would leave many gaps, only those present are counted. */
    uint32_t *number;
    uint32_t hosts_expected; /* those that are there, or all the positions of an empty tree */
    bool layered;            /* every link joins two levels */
};

/* Levels follow the cabling, in `every_link`: a spine whose links are avoided is still a spine. */
struct shape shape_find(const struct net *net, const struct net *every_link);

/* By node: the nearer it is to all hosts, the higher. */
uint16_t *shape_centrality(const struct net *net);
