/* A store's records as one file that any machine can read: see docs/contributors/protocol.md. */
#pragma once

#include "base/base.h"

/* Both refuse a format later than `newest`. */

/* From a store that may be in use. The file is private, and appears only when it is whole. */
bool store_backup(const char *directory, uint32_t newest, const char *path, size_t *records,
                  struct error *error);

/* Into a store that is not in use. One that holds records is changed only with `replace`. */
bool store_restore(const char *directory, uint32_t newest, const char *path, bool replace,
                   size_t *records, struct error *error);
