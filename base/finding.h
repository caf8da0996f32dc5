/* How often something was found, and the first few cases in words. */
#pragma once

#include "base/base.h"

#define FINDING_EXAMPLES 3

/* Starts as zeros. */
struct finding {
    size_t count;
    char examples[FINDING_EXAMPLES][320];
};

PRINTF_LIKE(2, 3) void finding_add(struct finding *finding, const char *format, ...);

/* Whether the next case would be put in words. */
static inline bool finding_has_room(const struct finding *finding)
{
    return finding->count < FINDING_EXAMPLES;
}
