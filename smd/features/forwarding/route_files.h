/* The files that steer routing: root_guid_file and lfts_file. */
#pragma once

#include "smd/config/policy.h"
#include "smd/route/engines.h"

#define PART_ROOTS 4
#define PART_ROUTES 5
extern const struct policy_file roots_file, routes_file;

/* Of nodes or ports. */
static inline const struct guid_list *policy_root_guids(const struct policy *policy)
{
    return policy->parsed[PART_ROOTS];
}

/* In the file's order. */
static inline const struct route_dump *policy_routes(const struct policy *policy)
{
    return policy->parsed[PART_ROUTES];
}
