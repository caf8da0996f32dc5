/* GUIDInfoRecord, and the alias GUIDs that are set through it. */
#pragma once

#include "smd/ib/sa_match.h"

#define ALIASES_MAX (1 << 18)

enum {
    GIR_BLOCK = IB_FIELD(16, 8),
    GIR_HAS_BLOCK = 1,
    GIR_HAS_FIRST_GUID = 4,
};
#define GIR_GUID(index) IB_FIELD(64 + 64 * (index), 64)

static const struct sa_component guid_info_components[] = {
    SA_EQUAL(RECORD_LID),  SA_EQUAL(GIR_BLOCK),   SA_RESERVED,           SA_RESERVED,
    SA_EQUAL(GIR_GUID(0)), SA_EQUAL(GIR_GUID(1)), SA_EQUAL(GIR_GUID(2)), SA_EQUAL(GIR_GUID(3)),
    SA_EQUAL(GIR_GUID(4)), SA_EQUAL(GIR_GUID(5)), SA_EQUAL(GIR_GUID(6)), SA_EQUAL(GIR_GUID(7)),
};

extern const struct sa_extension aliases_sa;
