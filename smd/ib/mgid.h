/* The parts of a multicast GID. */
#pragma once

#include "smd/ib/field.h"

enum {
    MGID_MARK = IB_FIELD(0, 8),
    MGID_FLAGS = IB_FIELD(8, 4),
    MGID_SCOPE = IB_FIELD(12, 4),
    MGID_SIGNATURE = IB_FIELD(16, 16),
    MGID_PKEY = IB_FIELD(32, 16), /* of an IPoIB group */
    MGID_TAIL = IB_FIELD(96, 32),
};

#define MGID_MARK_VALUE 0xff
#define SCOPE_LINK_LOCAL 2

#define SIGNATURE_IPV4 0x401b
#define SIGNATURE_IPV6 0x601b
#define SIGNATURE_SA 0xa01b

static inline bool mgid_is_broadcast(const uint8_t *mgid)
{
    return ib_get(mgid, MGID_SIGNATURE) == SIGNATURE_IPV4 && ib_get(mgid, MGID_TAIL) == UINT32_MAX;
}

static inline bool mgid_is_ipoib(const uint8_t *mgid)
{
    uint64_t signature = ib_get(mgid, MGID_SIGNATURE);

    return signature == SIGNATURE_IPV4 || signature == SIGNATURE_IPV6;
}
