/* The cluster that most of these tests start from, and the moves that they share. */
#pragma once

#include "tests/model/build.h"
#include "tests/support/expect.h"
#include "tests/support/ledger.h"

#define T (500 * MSEC) /* the default failover timeout */
#define MOVING_LID "master_sm_lid 100\n"

/* A test gets its policy as its state, and so can run with a moving LID and without. */
#define IN_BOTH_MODES(test)                                                                        \
    {#test, test, NULL, NULL, ""},                                                                 \
    {                                                                                              \
#test " with a moving LID", test, NULL, NULL, MOVING_LID                                   \
    }

/* Two spines and three leaves, each with three adapters. Machine N is on leaf N. Nothing runs. */
struct testbed *failover_cluster_new(size_t machines, const char *settings);

/* The same, settled under machine a. Each host is in group 1, and has registered service 1. */
struct testbed *failover_cluster_running(size_t machines, const char *settings);

/* Cuts or mends the links from a leaf to the spines. */
void detach_leaf(struct testbed *bed, size_t leaf);
void attach_leaf(struct testbed *bed, size_t leaf);

/* For `before_smp`: machine a's switch hangs with its links up, and passes nothing to or from it.
 */
enum model_fate hang_first_switch(void *context, const struct model_smp *smp);

/* Refusals and timeouts, over all hosts. */
unsigned failed_requests(const struct testbed *bed);
size_t nodes_known(const struct machine *machine);
void apply_policy(struct machine *master, const char *settings);
