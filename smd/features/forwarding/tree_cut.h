/* The tree that an MLID's groups need. */
#pragma once

#include "smd/features/forwarding/fabric_map.h"
#include "smd/features/forwarding/trees.h"
#include "smd/route/multicast.h"

size_t tree_member_count(const struct fabric *fabric, uint16_t mlid);

/* Leaves out members that are absent, and switches whose tables are too small for the MLID. */
struct tree tree_cut(const struct fabric *fabric, const struct fabric_map *map,
                     struct route_forest *forest, uint16_t mlid);
void tree_destroy(struct tree *tree);
