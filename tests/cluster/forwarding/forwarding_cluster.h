/* Three whole nodes on the fabric model, for tests of what reaches the switches through them. */
#pragma once

#include "tests/model/build.h"
#include "tests/model/judge.h"
#include "tests/support/expect.h"

int forwarding_cluster_tear_down(void **state);
#define FORWARDING_TEST(test) cmocka_unit_test_teardown(test, forwarding_cluster_tear_down)

/* Takes the model, and starts the nodes. */
struct testbed *forwarding_cluster_start(void **state, struct model *model, const char *settings);

/* Whether the master is idle, its standbys in sync, and every active host served. */
bool forwarding_cluster_is_quiet(struct testbed *bed);
/* Kills the master, and waits until its successor is quiet. Returns the dead one. */
struct machine *forwarding_cluster_fail_over(struct testbed *bed);

/* The text of the master's alarm of this kind, or "". */
const char *forwarding_cluster_alarm(struct testbed *bed, const char *kind);

uint64_t forwarding_cluster_sets(const struct testbed *bed, uint16_t attribute);
