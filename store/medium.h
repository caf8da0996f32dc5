/* The file system under the store. Private to store/. */
#pragma once

#include <sys/types.h>

/* Why the file system of that descriptor cannot keep a store, to follow "is on"; or NULL. */
const char *medium_hazard(int fd);

/* Why a file of that size could not grow: errno of a trial write to `scratch`, or else EIO. */
int medium_write_fault(const char *scratch, off_t size);
