/* The P_Key tables that a fabric showed, written down as partitions. */
#pragma once

#include "base/job.h"
#include "smd/config/policy.h"

/* Starts as zeros. */
struct found_tables {
    struct holding *list; /* one for each port in each partition */
    size_t count, capacity;
    size_t entries; /* of all the tables, empty ones too */
};

void found_tables_add(struct found_tables *tables, uint64_t guid, const uint16_t *pkeys,
                      size_t count);
void found_tables_clear(struct found_tables *tables);

/*
 * Starts to make a policy that is `in_force` with these partitions. Empties `tables`. The work is
 * over when this returns if it is brief, or there is no runner.
 */
struct found_parsing *found_parsing_start(const struct job_runner *jobs,
                                          const struct policy *in_force,
                                          struct found_tables *tables);
/* NULL until the work is over. */
const struct policy *found_parsing_result(const struct found_parsing *parsing);
/* At any time. NULL is allowed. */
void found_parsing_free(struct found_parsing *parsing);
