/* SLtoVLMappingTableRecord and VLArbitrationTableRecord. */
#pragma once

#include "smd/ib/sa_match.h"

#define SL_TO_VL_RECORD_SIZE 16
enum {
    SLR_IN_PORT = IB_FIELD(16, 8),
    SLR_OUT_PORT = IB_FIELD(24, 8),
    SLR_TABLE = IB_FIELD(64, 64),
    SLR_HAS_IN_PORT = 1,
    SLR_HAS_OUT_PORT = 2,
    VLR_PORT = IB_FIELD(16, 8),
    VLR_BLOCK = IB_FIELD(24, 8),
    VLR_HAS_PORT = 1,
};
static_assert(IB_FIELD_END(SLR_TABLE) == SL_TO_VL_RECORD_SIZE * 8, "SLtoVLMappingTableRecord");

static const struct sa_component sl_to_vl_components[] = {
    SA_EQUAL(RECORD_LID), SA_EQUAL(SLR_IN_PORT), SA_EQUAL(SLR_OUT_PORT),
    SA_RESERVED,          SA_EQUAL(SLR_TABLE),
};

static const struct sa_component vl_arbitration_components[] = {
    SA_EQUAL(RECORD_LID), SA_EQUAL(VLR_PORT),          SA_EQUAL(VLR_BLOCK),
    SA_RESERVED,          SA_EQUAL(RECORD_BLOCK_DATA),
};

extern const struct sa_extension qos_sa;
