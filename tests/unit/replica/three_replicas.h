/* Three replicas with no election above them: the test says who leads, and what gets through. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "replica/state.h"

#include <cmocka.h>

#define TIMEOUT (500 * MSEC)

enum {
    A,
    B,
    C,
    NODES
};

struct trio_node {
    struct trio *trio;
    struct replica *replica;
    struct alarms alarms;
    struct record_set state; /* what `apply` built */
    struct record_set disk;
    struct batch *writing;
    bool disk_hangs;
    bool disk_fails;
    bool cut_off;
    bool deaf;
    /* Optional: frees a message that the node sends, and returns the one to deliver. */
    struct bytes (*rewrite)(struct bytes message);
    char refuses; /* the first letter of keys that it does not understand */
    bool puts_off_merges;
    unsigned snapshots;
    unsigned divergences;
};

struct trio {
    usec_t now;
    uint64_t seed;
    struct trio_node nodes[NODES];
    struct letter *letters;
};

/* A leads, and B and C hold leases. */
int trio_setup(void **state);
int trio_teardown(void **state);

void trio_run(struct trio *trio, usec_t duration);
void trio_restart(struct trio *trio, int index);
void trio_follow(struct trio *trio, int node, int master);

/* Writes on a master, and returns the mark. A NULL value erases. */
uint64_t trio_put(struct trio *trio, int node, const char *key, const char *value);
bool trio_committed(struct trio *trio, int node, uint64_t mark);
bool trio_has(const struct trio *trio, int node, const char *key);
bool trio_is_leased(const struct trio *trio, int node);
void trio_assert_same(const struct trio *trio, int a, int b);
