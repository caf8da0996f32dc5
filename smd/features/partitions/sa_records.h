/* P_KeyTableRecord, and the P_Keys that the partitions grant. */
#pragma once

#include "smd/ib/sa_match.h"

enum {
    PKR_BLOCK = IB_FIELD(16, 16),
    PKR_PORT = IB_FIELD(32, 8),
    PKR_HAS_PORT = 2,
};

static const struct sa_component pkey_table_components[] = {
    SA_EQUAL(RECORD_LID), SA_EQUAL(PKR_BLOCK),         SA_EQUAL(PKR_PORT),
    SA_RESERVED,          SA_EQUAL(RECORD_BLOCK_DATA),
};

extern const struct sa_extension partitions_sa;
