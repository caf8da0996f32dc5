/*
 * The answers to recent requests that took something away. A client whose answer was lost with the
 * master repeats its request, and must not be told that there was nothing to take. There is a fixed
 * number of slots, and a new receipt replaces whatever has its slot.
 */
#pragma once

#include "smd/core/fabric.h"

/* Has no data if there is no receipt. Valid until the next change. */
struct bytes receipts_find(const struct fabric *fabric, uint64_t request_digest);

/* On the master. */
void receipts_put(struct fabric *fabric, uint64_t request_digest, struct bytes answer);

#define TABLE_RECEIPTS 54
extern const struct table receipts_table;
