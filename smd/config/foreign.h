/* The keys of other subnet managers, which smd knows and does not act on. */
#pragma once

#include "smd/config/mentions.h"

struct foreign_key {
    const char *name;
    /* Values that need no warning, divided by spaces; NULL for 0, FALSE and their like. */
    const char *quiet;
    const char *advice; /* may be NULL */

    /*
     * For a key that a site relies on for its safety: what smd would not do. A warning is easily
     * missed, so such a key is an error unless it is quiet. A key that only tunes one has no
     * `lack`.
     */
    const char *lack;
    const char *harmless; /* if not NULL, only these values are no error */
    const char *needs;    /* a key without which its own manager ignores it too; or NULL */
};

/* Each ends with an entry that has no name. */
extern const struct foreign_key opensm_keys[], nvidia_keys[];

/* In any letter case. NULL if it is not foreign. */
const struct foreign_key *foreign_find(const char *name);

/* Warns of the keys that do nothing. Fails if a site would lose a protection by that. */
bool foreign_judge(const struct mentions *mentions, const struct origin *origin);
