/* What taking a live fabric over can break or weaken, by the names that `accept_hazards` takes. */
#pragma once

#include "base/base.h"

/* These numbers are stored. */
enum hazard {
    HAZARD_PKEY_GAIN,
    HAZARD_PKEY_LOSS,
    HAZARD_LID_CHANGE,
    HAZARD_PREFIX_CHANGE,
    HAZARD_LINK_RESET,
    HAZARD_ROUTE_CHANGE,
    HAZARD_ADAPTIVE_ROUTING,
    HAZARD_VIRTUAL_PORTS,
    HAZARD_M_KEY,
    HAZARD_PROTECTION_LOSS,
    HAZARD_TWO_MASTERS,
    HAZARD_UNREAD,
    HAZARD_GROUP_CHANGE,
    HAZARD_COUNT,
};

/* A bit, 1 << enum hazard, for each. */
typedef uint32_t hazard_set;

/* Ends with NULL. */
extern const char *const hazard_names[HAZARD_COUNT + 1];

/* For a key whose value is a hazard_set. */
extern const struct key_type type_hazards;
