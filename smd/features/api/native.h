/* /api/v1/: each command that changes nothing, with the JSON that smctl prints for it. */
#pragma once

#include "smd/features/api/route.h"

/* Up to one that has no pattern. */
extern const struct route native_routes[];
