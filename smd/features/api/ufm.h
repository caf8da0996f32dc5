/* The calls of NVIDIA's UFM that orchestrators use for partitions. /ufmRestV3 is the same tree. */
#pragma once

#include "smd/features/api/route.h"

/* Up to one that has no pattern. */
extern const struct route ufm_routes[];
