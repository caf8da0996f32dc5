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

struct replica_node {
    struct three_replicas *replicas;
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

struct three_replicas {
    usec_t now;
    uint64_t seed;
    struct replica_node nodes[NODES];
    struct letter *letters;
};

/* A leads, and B and C hold leases. */
int replicas_setup(void **state);
int replicas_teardown(void **state);

void replicas_run(struct three_replicas *replicas, usec_t duration);
void replicas_restart(struct three_replicas *replicas, int index);
void replicas_follow(struct three_replicas *replicas, int node, int master);

/* Writes on a master, and returns the mark. A NULL value erases. */
uint64_t replicas_put(struct three_replicas *replicas, int node, const char *key,
                      const char *value);
bool replicas_committed(struct three_replicas *replicas, int node, uint64_t mark);
bool replicas_has(const struct three_replicas *replicas, int node, const char *key);
bool replicas_is_leased(const struct three_replicas *replicas, int node);
void replicas_assert_same(const struct three_replicas *replicas, int a, int b);
