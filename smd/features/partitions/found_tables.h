/* The P_Key tables that a fabric showed, written down as partitions. */
#pragma once

#include "base/base.h"

struct found_table {
    uint64_t guid;
    uint16_t *pkeys;
    size_t count;
};

/* Starts as zeros. */
struct found_tables {
    struct found_table *list;
    size_t count, capacity;
    size_t entries; /* of them all */
};

/* Copies the table. */
void found_tables_add(struct found_tables *tables, uint64_t guid, const uint16_t *pkeys,
                      size_t count);
void found_tables_clear(struct found_tables *tables);

/* In the form of partitions.conf. The caller frees it. */
char *found_tables_text(const struct found_tables *tables);
