/* A cluster that reads the counters of a small fat tree, once a second. */
#pragma once

#include "smd/control/json.h"
#include "tests/model/pma.h"
#include "tests/support/errands.h"
#include "tests/support/expect.h"

#define PERIOD "perfmgr_sweep_time_s 1\n"

struct watched {
    struct testbed *bed;
    struct model_port *uplink, *host; /* a leaf's port that leads to a spine; no machine's */
    struct errand errand;
};

/* Two spines, three leaves and nine adapters. No machine is started. */
struct watched *watched_new(size_t machines, const char *settings);

/* Starts them, and waits until there are rates. */
void watched_start(struct watched *watched);

/* Also asserts that the model saw no violation. */
void watched_free(struct watched *watched);

/* The result is borrowed until the next command. `arguments` is as for errand_start. */
json_t *watched_ask(struct watched *watched, struct machine *machine, const char *command,
                    const char *arguments);

/* What `status` says of the counters. */
json_t *watched_summary(struct watched *watched, struct machine *machine);

/* The port's row in `counters --all`, which is asked of the master. */
json_t *watched_row(struct watched *watched, const struct model_port *port);

/* For so many seconds, the counter rises by `more` in each. */
void watched_count(struct watched *watched, struct model_port *port, enum model_count count,
                   uint64_t more, unsigned seconds);

/* The master's first alarm of the kind link-erring, or NULL. */
const struct alarm *watched_alarm(struct watched *watched);

#define assert_state(watched, port, state)                                                         \
    assert_string_equal(text_of(watched_row(watched, port), "state"), state)

static inline long long count_in(const json_t *row, const char *key, const char *counter)
{
    return number_of(json_object_get(row, key), counter);
}
