/* The keys of routing. */
#pragma once

#include "smd/config/keys.h"
#include "smd/route/engines.h"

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
