/* A fingerprint of each thing that hosts rely on, to compare before and after a drill. */
#pragma once

#include "smd/core/fabric.h"

enum inventory_kind {
    INVENTORY_LIDS,
    INVENTORY_GROUPS,
    INVENTORY_MEMBERSHIPS,
    INVENTORY_SERVICES,
    INVENTORY_TABLES,
    INVENTORY_KINDS,
};

struct fingerprints {
    uint64_t *list;
    size_t count, capacity;
};

struct inventory {
    struct fingerprints kinds[INVENTORY_KINDS];
};

struct inventory inventory_take(const struct fabric *fabric);
void inventory_free(struct inventory *inventory);

/* How many things of a kind that were there before are now gone or different. */
size_t inventory_changed(const struct inventory *before, const struct inventory *after,
                         enum inventory_kind kind);

const char *inventory_kind_name(enum inventory_kind kind);
