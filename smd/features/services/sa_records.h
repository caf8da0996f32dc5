/* ServiceRecord. */
#pragma once

#include "smd/ib/sa_match.h"

#define SERVICES_PER_PORT_MAX 512
#define SERVICES_MAX (1 << 17)

#define SERVICE_RECORD_SIZE 176
#define SERVICE_LEASE_FOREVER UINT32_C(0xffffffff)
enum {
    SR_ID = IB_FIELD(0, 64),
    SR_GID = IB_FIELD(64, 128),
    SR_PKEY = IB_FIELD(192, 16),
    SR_LEASE = IB_FIELD(224, 32),
    SR_KEY = IB_FIELD(256, 128),
    SR_NAME = IB_FIELD(384, 512),
    SR_DATA = IB_FIELD(896, 512),
    SR_HAS_ID = 0,
    SR_HAS_GID,
    SR_HAS_PKEY,
    SR_HAS_LEASE = 4,
    SR_HAS_KEY,
};
static_assert(IB_FIELD_END(SR_DATA) == SERVICE_RECORD_SIZE * 8, "ServiceRecord");

#define SR_DATUM(byte, bits) SA_EQUAL(IB_FIELD(IB_FIELD_OFFSET(SR_DATA) + 8 * (byte), bits))

static const struct sa_component service_components[] = {
    SA_EQUAL(SR_ID),
    SA_EQUAL(SR_GID),
    SA_EQUAL(SR_PKEY),
    SA_RESERVED,
    SA_EQUAL(SR_LEASE),
    SA_EQUAL(SR_KEY),
    SA_RULE(SR_NAME, MATCH_TEXT),
    SR_DATUM(0, 8),
    SR_DATUM(1, 8),
    SR_DATUM(2, 8),
    SR_DATUM(3, 8),
    SR_DATUM(4, 8),
    SR_DATUM(5, 8),
    SR_DATUM(6, 8),
    SR_DATUM(7, 8),
    SR_DATUM(8, 8),
    SR_DATUM(9, 8),
    SR_DATUM(10, 8),
    SR_DATUM(11, 8),
    SR_DATUM(12, 8),
    SR_DATUM(13, 8),
    SR_DATUM(14, 8),
    SR_DATUM(15, 8),
    SR_DATUM(16, 16),
    SR_DATUM(18, 16),
    SR_DATUM(20, 16),
    SR_DATUM(22, 16),
    SR_DATUM(24, 16),
    SR_DATUM(26, 16),
    SR_DATUM(28, 16),
    SR_DATUM(30, 16),
    SR_DATUM(32, 32),
    SR_DATUM(36, 32),
    SR_DATUM(40, 32),
    SR_DATUM(44, 32),
    SR_DATUM(48, 64),
    SR_DATUM(56, 64),
};
static_assert(COUNT_OF(service_components) == 37, "a component for each bit");

extern const struct sa_extension services_sa;
