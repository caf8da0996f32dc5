/* The feature's state, which lasts for a tenure. */
#pragma once

#include "smd/features/partitions/records.h"
#include "smd/features/tenants/follow.h"

struct tenants_state {
    struct follow follow;
    bool clashes_are_known;
};

static inline struct tenants_state *tenants_state(const struct sm *sm)
{
    return sm->state[FEATURE_TENANTS];
}

/* Whether it has records that grant nothing. */
static inline bool tenant_has_removals(const struct tenant *tenant)
{
    return !tenant_exists(tenant) || tenant->members.count > tenant->member_count;
}
