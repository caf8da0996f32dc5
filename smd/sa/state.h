/* The SA's own state, which its files share. */
#pragma once

#include "base/log.h"
#include "base/slice.h"
#include "smd/sa/backlog.h"
#include "smd/sa/directory.h"

struct sa {
    struct sa_env env;
    struct fabric *fabric;
    struct fabric_watcher watcher;
    struct sa_statistics statistics;

    struct directory directory;
    bool directory_is_stale; /* it is cleared between queries, since they point into it */

    struct backlog backlog;
    struct slice intake; /* for new requests, since the last step */
    struct query *scan;  /* the long query under way */

    struct log_limit refusal_log, key_log, spoof_log;
};
