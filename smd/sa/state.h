/* The SA's own state, which its parts share. */
#pragma once

#include "base/log.h"
#include "base/slice.h"
#include "smd/sa/sa.h"

#define REFUSALS_KEPT 256

struct refusal {
    uint64_t port_guid;
    char *why;
};

struct sa {
    struct sa_env env;
    struct fabric_watcher watcher;
    bool leading;
    struct sa_statistics statistics;

    struct directory *directory;
    struct walker *walker;
    struct backlog *backlog;
    struct reporter *reporter;
    struct upkeep *upkeep;
    struct renewals *renewals;

    struct slice intake; /* for new requests, since the last step */
    struct query *scan;  /* the long query under way */

    /* How many MLIDs every switch has room for, as of a topology version. */
    unsigned mlid_count;
    uint64_t mlid_count_version;

    struct refusal refusals[REFUSALS_KEPT]; /* a ring */
    size_t next_refusal;
    struct log_limit refusal_log, limit_log, key_log, spoof_log;
};
