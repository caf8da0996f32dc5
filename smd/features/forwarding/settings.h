/* The keys and the files that steer routing. */
#pragma once

#include "smd/config/keys.h"
#include "smd/config/policy.h"
#include "smd/route/graph.h"

/* To be tried in order. Names that smd lacks have become ROUTE_AUTO. Empty means ROUTE_AUTO. */
struct engine_list {
    enum route_engine engines[ROUTE_ENGINE_COUNT];
    size_t count;
    bool no_fallback; /* if none of them succeeds, do not go on to ROUTE_AUTO */
};

struct forwarding_settings {
    struct engine_list routing_engine;
    bool use_mfttop;
};

static inline const struct forwarding_settings *forwarding_settings(const struct policy *policy)
{
    return policy->settings[FEATURE_FORWARDING];
}

extern const struct key forwarding_keys[];

/* root_guid_file and lfts_file. */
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
