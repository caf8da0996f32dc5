/*
 * What was last written to each block of each forwarding table. A new master that is not in doubt
 * must hold just that, or know that the block is unsettled.
 */
#pragma once

#include "tests/support/testbed.h"

struct table_ledger {
    struct written_block *blocks;
    size_t count, capacity;
};

void table_ledger_note(struct table_ledger *ledger, const struct model_smp *smp);
void table_ledger_judge(const struct table_ledger *ledger, const struct machine *successor);
