/* On the master: one change of one tenant, which is made whole or not at all. */
#pragma once

#include "smd/features/partitions/partitions.h"

#define TENANTS_MAX 8192
#define TENANT_MEMBERS_MAX 262144 /* with the removals that are still remembered */
#define CHANGE_MEMBERS_MAX 8192
#define UNCHANGED (-1)

struct member_change {
    uint64_t guid;
    const char *host; /* the name that stood for the GUID, or NULL */
    bool remove, limited, index0;
};

struct tenant_change {
    uint16_t pkey;
    const char *name; /* that it must have, or NULL */
    bool create;
    bool replace; /* its present members go */
    bool vanish;  /* it goes if its last member does */
    bool delete;
    int ipoib, mtu, rate, sl; /* each may be UNCHANGED */
    struct member_change *members;
    size_t count;

    const char *by;
    uint64_t time_ms; /* since 1970, or 0 */
};

#define TENANT_CHANGE_INIT                                                                         \
    {                                                                                              \
        .ipoib = UNCHANGED, .mtu = UNCHANGED, .rate = UNCHANGED, .sl = UNCHANGED                   \
    }

/* Why a change did not succeed. After all but the last, nothing has changed. */
enum change_failure {
    CHANGE_OK,
    CHANGE_INVALID,
    CHANGE_NOT_FOUND,
    CHANGE_CONFLICT,
    CHANGE_UNAVAILABLE,
    CHANGE_NOT_IN_FORCE,
};

/* What a change did. A repeat does nothing. */
struct change_effect {
    bool existed, configured;
    size_t added, removed;    /* the first includes members whose membership is new */
    struct guid_list touched; /* whose ports it concerns, even if it is a repeat; for free() */
};

/* `effect` starts as zeros. */
enum change_failure tenant_change_make(struct fabric *fabric, const struct tenant_change *change,
                                       struct change_effect *effect, struct error *error);
