/* Three members on a fat tree, and what `smctl events` says of it. */
#pragma once

#include "smd/control/render.h"
#include "tests/model/build.h"
#include "tests/support/errands.h"
#include "tests/support/expect.h"

#define HISTORY_TEST(function) cmocka_unit_test_teardown(function, history_stop)
#define SPINES 2
#define LEAVES 5
/* Longer than the history waits for a quiet fabric. */
#define TOLD (4 * SECOND)

extern struct testbed *bed;
extern struct errand errand; /* the latest */

/* The members are on the first three leaves. `settings` is the policy. */
void history_start(unsigned hosts_per_leaf, const char *settings);
int history_stop(void **state);

struct model_node *leaf(size_t index);
struct model_node *spine(size_t index);
/* The leaf's end of its link to the spine. */
struct model_port *uplink(size_t leaf_index, size_t spine_index);

/* Runs a command on the last machine, which is a standby, and gives its result. */
#define succeed(...) (errand_start(&errand, &bed->machines[2], __VA_ARGS__), errand_result())
json_t *errand_result(void);

/* Lets the fabric be told, and gives the events since the last call. Their kinds must be these. */
json_t *assert_news(const char *kinds);

PRINTF_LIKE(3, 4) void assert_says(const json_t *events, size_t index, const char *format, ...);

/* What smctl would print for the latest result. The caller frees it. */
char *printed(const char *arguments);
