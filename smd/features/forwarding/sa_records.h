/* LinearForwardingTableRecord and MulticastForwardingTableRecord: the wanted tables. */
#pragma once

#include "smd/ib/sa_match.h"

enum {
    LFTR_BLOCK = IB_FIELD(16, 16),
    MFTR_POSITION = IB_FIELD(16, 4),
    MFTR_BLOCK = IB_FIELD(23, 9),
};

static const struct sa_component lft_components[] = {
    SA_EQUAL(RECORD_LID),
    SA_EQUAL(LFTR_BLOCK),
    SA_RESERVED,
    SA_EQUAL(RECORD_BLOCK_DATA),
};

static const struct sa_component mft_components[] = {
    SA_EQUAL(RECORD_LID), SA_EQUAL(MFTR_POSITION),     SA_RESERVED, SA_EQUAL(MFTR_BLOCK),
    SA_RESERVED,          SA_EQUAL(RECORD_BLOCK_DATA),
};

extern const struct sa_extension forwarding_sa;
