/* What a picture of the fabric points out about its cables, beside those that are degraded. */
#pragma once

#include "smd/features/inspect/subnet.h"

struct mark {
    const struct device *upper, *lower; /* switches; NULL if there is no line to draw */
    const char *label;                  /* of the line */
    bool is_stray;                      /* else the cable is not there */
    bool is_repeat;       /* an earlier mark has the same line between the same boxes */
    struct phrase remark; /* for the caption; may be empty */
};

struct marks {
    struct mark *list;
    size_t count, capacity;
};

/* `box_of` gives, by a switch's index, the box that it is drawn in. Free the list. */
struct marks marks_find(const struct subnet *subnet, const size_t *box_of);

/* The switch at one end, "from" or "to", of a cable of `subnet->faults`. NULL if it is missing. */
const struct device *marked_switch(const struct subnet *subnet, const json_t *cable,
                                   const char *end);
