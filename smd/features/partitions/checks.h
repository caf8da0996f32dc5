/* Warns of partitions that are valid, but hardly what was meant. */
#pragma once

#include "smd/config/policy.h"
#include "smd/features/partitions/partitions.h"

/* NULL, which the other two take, if nobody would read the warnings. */
struct partition_checks *partition_checks_start(const struct policy *policy, struct reader *reader);

/* At each statement. `name` is as written there, perhaps empty, and lasts as the reader does. */
void partition_checks_statement(struct partition_checks *checks, const struct partition *partition,
                                const char *name);

/* Once the whole file is read. Frees them. */
void partition_checks_finish(struct partition_checks *checks);
