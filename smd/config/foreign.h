/* The keys of other subnet managers, which smd knows and does not act on. */
#pragma once

#include "smd/config/mentions.h"

struct foreign_key {
    const char *name;
    /* Values that need no warning, divided by spaces; NULL for 0, FALSE and their like. */
    const char *quiet;
    const char *advice; /* may be NULL */
};

/* A foreign key that asks for a protection, or for keeping something out of service. */
struct foreign_guard {
    const char *name;
    const char *harmless; /* values that ask for none, divided by spaces; NULL for 0 and FALSE */
    const char *lack;     /* what smd would not do */
    const char *needs;    /* a key without which its own manager ignores it too; or NULL */
};

/* Each ends with an entry that has no name. */
extern const struct foreign_key opensm_keys[], nvidia_keys[];
extern const struct foreign_guard foreign_guards[];

/* In any letter case. NULL if it is not foreign. */
const struct foreign_key *foreign_find(const char *name);

/* Warns of the keys that do nothing. Fails if a site would lose a protection by that. */
bool foreign_judge(const struct mentions *mentions, const struct origin *origin);
