/* Checks a store file. LMDB trusts its pages, so this runs in a child that damage may kill. */
#pragma once

#include "base/base.h"

enum verdict {
    STORE_SOUND,
    STORE_DAMAGED,
    STORE_UNUSABLE, /* for another reason, such as its format, or a want of memory */
};

/*
 * Reads every record. Nothing may be writing the file. After the last two verdicts, `why` ends a
 * sentence about it.
 */
enum verdict store_inspect(const char *path, uint32_t newest, struct error *why);
