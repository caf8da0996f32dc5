/* Warns of partitions that are valid, but hardly what was meant. */
#pragma once

#include "smd/config/name_index.h"
#include "smd/features/partitions/partitions.h"

/* All but the first two start as zeros. */
struct partition_checks {
    const struct policy *policy;
    struct reader *reader;
    struct name_index names;
    /* By the partition's index. */
    const char *name[PARTITIONS_MAX]; /* the first that the file gave it */
    unsigned line[PARTITIONS_MAX]; /* of its first statement; 0 for a default one that has none */
};

/* At each statement. `name` is as written there, perhaps empty, and lasts as the reader does. */
void partition_checks_statement(struct partition_checks *checks, const struct partition *partition,
                                const char *name);

/* Once the whole file is read. */
void partition_checks_finish(struct partition_checks *checks);
