/* A fingerprint of each thing that hosts rely on, to compare before and after a drill. */
#pragma once

#include "smd/core/fabric.h"

enum census_kind {
    CENSUS_LIDS,
    CENSUS_GROUPS,
    CENSUS_MEMBERSHIPS,
    CENSUS_SERVICES,
    CENSUS_TABLES,
    CENSUS_KINDS,
};

struct fingerprints {
    uint64_t *list;
    size_t count, capacity;
};

struct census {
    struct fingerprints kinds[CENSUS_KINDS];
};

struct census census_take(const struct fabric *fabric);
void census_free(struct census *census);

/* How many things of a kind that were there before are now gone or different. */
size_t census_changed(const struct census *before, const struct census *after,
                      enum census_kind kind);

const char *census_kind_name(enum census_kind kind);
