/* GUIDs that a file lists and the fabric has never shown, which is what a mistyped one is. */
#pragma once

#include "base/base.h"

#define UNSEEN_SHOWN 8

/* Starts as zeros. */
struct unseen {
    size_t count;
    uint64_t first[UNSEEN_SHOWN];
};

void unseen_add(struct unseen *unseen, uint64_t guid);

/* `lister` starts the line: "the partitions list". */
struct error unseen_warning(const struct unseen *unseen, const char *lister);
