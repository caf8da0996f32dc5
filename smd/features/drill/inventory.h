/* A fingerprint of each thing that hosts rely on, to compare before and after a drill. */
#pragma once

#include "smd/control/call.h"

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

/*
 * Counts what has changed, by kind. Adds a line to `faults` for each kind that must not. A port
 * whose link has fallen may be routed anew.
 */
json_t *inventory_compare(const struct inventory *before, const struct fabric *fabric,
                          bool link_fell, json_t *faults);
