/* What a takeover would write, added up from each Set and what the device holds now. */
#pragma once

#include "base/finding.h"
#include "smd/topology/topology.h"

/* In the order of the report. */
enum change {
    CHANGE_LID_GIVEN,
    CHANGE_LID_CHANGED,
    CHANGE_LINK_RESET,
    CHANGE_PORT_ACTIVATED,
    CHANGE_PKEY_GAINED,
    CHANGE_PKEY_LOST,
    CHANGE_QOS_TABLE,
    CHANGE_UNICAST_BLOCK,
    CHANGE_MULTICAST_BLOCK,
    CHANGE_PORT_SETTINGS,
    CHANGE_SWITCH_SETTINGS,
    CHANGE_REREGISTRATION,
    CHANGE_COUNT,
};

#define FORECAST_ATTRIBUTES 9

/* Starts as zeros. */
struct forecast {
    struct finding changes[CHANGE_COUNT];
    uint64_t sets[FORECAST_ATTRIBUTES]; /* in the order of `forecast_attributes` */
};

extern const struct forecast_attribute {
    uint16_t id;
    const char *name;
} forecast_attributes[FORECAST_ATTRIBUTES];

/* A Set to the device of the end port `end`. */
struct write {
    const struct policy *policy;
    const struct port *end;
    uint16_t attribute;
    uint32_t modifier;
    const uint8_t *data, *before;
};

/* Adds the write, and works out what the attribute would then read. */
void forecast_add(struct forecast *forecast, const struct write *write, uint8_t *after);
