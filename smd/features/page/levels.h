/* The level of each switch, as the fabric should be cabled. So no fault moves one on the map. */
#pragma once

#include "smd/control/json.h"
#include "smd/core/fabric.h"

/* By GUID, for the switches that are present and those that are missing. */
json_t *describe_levels(const struct fabric *fabric);
