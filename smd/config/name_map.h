/* The node name map: a site's own names for nodes. */
#pragma once

#include "smd/config/policy.h"

#define PART_NAMES 3
extern const struct policy_file name_map_file;

/* Sorted by GUID. */
struct name_map {
    struct node_name {
        uint64_t guid;
        char *name;
    } * entries;
    size_t count;
};

static inline const struct name_map *policy_names(const struct policy *policy)
{
    return policy->parsed[PART_NAMES];
}

/* Whether many nodes share this name, as all unmanaged switches of one model do. */
bool is_factory_name(const char *name);

/* The name map's name for a node, or else `description`. */
const char *policy_node_name(const struct policy *policy, uint64_t node_guid,
                             const char *description);
