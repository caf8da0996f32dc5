/* A moment in the past, as an operator types it. */
#pragma once

#include "smd/control/cli.h"

/* Gives a time as "2026-12-31 06:00:00", in the zone that dates are typed in. */
typedef struct phrase local_clock(int64_t ms_since_1970);

/*
 * Reads "1d", "1h30m", "2 hours ago", "-2h", "now", "yesterday", "today", "14:00", "2026-12-30", a
 * date with a time and perhaps a zone, or "@" and seconds since 1970. Without `local`, the zone is
 * UTC.
 */
bool moment_parse(const char *text, int64_t now_ms, local_clock *local, int64_t *time_ms,
                  struct error *error);
