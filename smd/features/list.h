/* Every feature, each after those that it uses. Only the first few are the core's own folders. */
#pragma once

/* clang-format off */
#define FEATURES(X) \
    X(CORE, core) \
    X(TOPOLOGY, topology) \
    X(PROGRAM, program) \
    X(SA, sa) \
    X(PARTITIONS, partitions) \
    X(PKEY_SIGNAL, pkey_signal) \
    X(QOS, qos) \
    X(LIDS, lids) \
    X(REPORTS, reports) \
    X(MULTICAST, multicast) \
    X(ALIASES, aliases) \
    X(SERVICES, services) \
    X(FORWARDING, forwarding) \
    X(COUNTERS, counters) \
    X(PATHS, paths) \
    X(QUARANTINE, quarantine) \
    X(MAINTENANCE, maintenance) \
    X(CABLING, cabling) \
    X(FDR10, fdr10) \
    X(VPORTS, vports) \
    X(SHARING, sharing) \
    X(SPARE, spare) \
    X(MIGRATION, migration) \
    X(FILES, files) \
    X(CLUSTER, cluster) \
    X(HISTORY, history) \
    X(TENANTS, tenants) \
    X(INSPECT, inspect) \
    X(PAGE, page) \
    X(API, api) \
    X(DRILL, drill)
/* clang-format on */

#define FEATURE_ID(ID, name) FEATURE_##ID,

enum feature_id {
    FEATURES(FEATURE_ID) FEATURE_COUNT
};
