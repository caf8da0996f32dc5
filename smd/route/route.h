/* Unicast routing: a graph in, checked forwarding tables and a safe order of writes out. */
#pragma once

#include "smd/route/adoption.h"
#include "smd/route/check.h"
#include "smd/route/graph.h"
#include "smd/route/multicast.h"
#include "smd/route/writes.h"

struct route_options {
    enum route_engine engines[ROUTE_ENGINE_COUNT]; /* tried in turn, and then ROUTE_AUTO */
    size_t engine_count;
    bool no_fallback; /* if engines are listed and all fail, do not go on to ROUTE_AUTO */
    struct route_roots roots;
    struct route_dump dump;

    /*
     * The `memory` of the last result, or empty. With it, and that result's tables as `previous`,
     * an unchanged fabric gets the same tables on any node. Damaged memory is ignored.
     */
    struct bytes memory;
    bool inherited; /* as the last result said */
    bool rebalance; /* start afresh, whatever it moves */
    /* Optional. Tables for a repair to fill. They are taken or freed, and this is zeroed. */
    struct route_tables *room;
    unsigned threads; /* 0 or 1: only the caller's. The result does not depend on it. */
};

struct route_result {
    /*
     * Whether the tables may be written: they passed the checker, or their only fault is a credit
     * loop (see `verdict`) from an engine that the operator named, which deserves an alarm.
     * If not, only `verdict`, `engine` and `warning` are filled in.
     */
    bool usable;
    struct route_tables tables;
    struct route_verdict verdict;
    struct route_writes writes; /* the blocks that differ from `previous` */

    const char *engine; /* the one that made the tables; static text */
    char warning[256];  /* why engines named before it were passed over, or empty */

    /* Without memory, the previous tables are another manager's. This tells of them. */
    struct route_adoption adoption;
    /* The tables are still largely that manager's, and so are kept although smd's would differ. */
    bool inherited;

    uint8_t *memory; /* opaque and portable, about 14 bytes for each switch: store and replicate */
    size_t memory_size;

    struct route_forest *forest; /* for multicast; take it and set this to NULL to keep it */
};

/* Touches nothing but its arguments, and only reads the first two, `room` aside. */
void route_compute(const struct route_graph *graph, const struct route_options *options,
                   struct route_result *result);
void route_result_free(struct route_result *result);

/*
 * The `forest` that route_compute gave with this memory on this graph, without routing: for a
 * successor. It takes a few milliseconds. Destinations and previous tables are not needed.
 */
struct route_forest *route_forest_recall(const struct route_graph *graph, struct bytes memory);
