/* Changes that reach the disk together, or not at all. A batch owns copies of its bytes. */
#pragma once

#include "base/base.h"

struct batch_change {
    struct bytes key;
    struct bytes value; /* no data: erase */
};

struct batch {
    bool replace;    /* erase every record first */
    uint32_t format; /* of all the records afterwards; 0 leaves it as it is */
    struct batch_change *changes;
    size_t count;
    size_t capacity;
};

struct batch *batch_new(void);
void batch_free(struct batch *batch);

/* Adds a change whose value is `head` and then `tail`. If `head` has no data, it is an erasure. */
void batch_add(struct batch *batch, struct bytes key, struct bytes head, struct bytes tail);
