/* The parts of a multicast GID. */
#pragma once

#include "smd/ib/mad.h"

enum {
    MGID_MARK = IB_FIELD(0, 8),
    MGID_FLAGS = IB_FIELD(8, 4),
    MGID_SCOPE = IB_FIELD(12, 4),
    MGID_SIGNATURE = IB_FIELD(16, 16),
    MGID_PKEY = IB_FIELD(32, 16), /* of an IPoIB group */
    MGID_TAIL = IB_FIELD(96, 32),
};

#define MGID_MARK_VALUE 0xff
#define MGID_TRANSIENT 1
#define SCOPE_LINK_LOCAL 2

#define SIGNATURE_IPV4 0x401b
#define SIGNATURE_IPV6 0x601b
#define SIGNATURE_CM_IPV4 0x4001 /* rdma_cm's, in its UDP port space */
#define SIGNATURE_CM_IPV6 0x6001
#define SIGNATURE_SA 0xa01b

static inline bool mgid_is_broadcast(const uint8_t *mgid)
{
    return ib_get(mgid, MGID_SIGNATURE) == SIGNATURE_IPV4 && ib_get(mgid, MGID_TAIL) == UINT32_MAX;
}

/* The broadcast group of an IP group's partition and scope. */
static inline void mgid_broadcast_of(const uint8_t *mgid, uint8_t broadcast[GID_SIZE])
{
    memset(broadcast, 0, GID_SIZE);
    memcpy(broadcast, mgid, IB_FIELD_END(MGID_PKEY) / 8);
    ib_set(broadcast, MGID_FLAGS, MGID_TRANSIENT);
    ib_set(broadcast, MGID_SIGNATURE, SIGNATURE_IPV4);
    ib_set(broadcast, MGID_TAIL, UINT32_MAX);
}

/* The link-local one of a partition. */
static inline void mgid_broadcast_in(uint16_t pkey, uint8_t broadcast[GID_SIZE])
{
    uint8_t model[GID_SIZE] = {MGID_MARK_VALUE};

    ib_set(model, MGID_SCOPE, SCOPE_LINK_LOCAL);
    ib_set(model, MGID_PKEY, pkey | PKEY_FULL);
    mgid_broadcast_of(model, broadcast);
}

static inline bool mgid_is_ipoib(const uint8_t *mgid)
{
    uint64_t signature = ib_get(mgid, MGID_SIGNATURE);

    return signature == SIGNATURE_IPV4 || signature == SIGNATURE_IPV6;
}
