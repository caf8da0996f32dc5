/* What the owner is at, so that the daemon can name the cause of a long turn. */
#pragma once

#include "base/base.h"

/* The texts are string literals. */
struct activity {
    const char *stage;
    const char *command; /* or NULL */
    uint16_t attribute;  /* of a MAD, or 0 */
    uint16_t lid;        /* of that MAD's sender */
};

typedef void activity_observer(void *context, struct activity activity);

/* The observer hears only of the calling thread. There is none at first. */
void activity_observe(activity_observer *observer, void *context);

/* An activity lasts until the next one begins. */
void activity_begin(struct activity activity);
#define ACTIVITY(...) activity_begin((struct activity){.stage = __VA_ARGS__})
