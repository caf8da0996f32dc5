/*
 * Checks a store file, and the file system under it. LMDB trusts its pages, so the file is read in
 * a child that damage may kill.
 */
#pragma once

#include <sys/types.h>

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

/* Why the file system of that descriptor cannot keep a store, to follow "is on"; or NULL. */
const char *medium_hazard(int fd);

/* Why a file of that size could not grow: errno of a trial write to `scratch`, or else EIO. */
int medium_write_fault(const char *scratch, off_t size);
