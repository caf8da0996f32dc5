/* An operator who runs smctl on the master, whose files hold a given policy. */
#pragma once

#include "tests/bench/bench.h"

/* Requires that the command succeeds. `files` may be NULL for one that reads none. */
void operator_run(struct bench *bench, const struct policy *files, const char *command,
                  const char *arguments);

/* The same at any node. */
void operator_run_at(struct bench *bench, struct machine *node, const struct policy *files,
                     const char *command, const char *arguments);
