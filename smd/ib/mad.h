/*
 * Management datagrams: the common header, addresses, and how logic sends one.
 * Names here avoid the IB_ prefix of libibmad's, so that both headers can be included.
 */
#pragma once

#include "smd/ib/field.h"

#define MAD_SIZE 256
#define MAD_HEADER_SIZE 24

#define LID_UNICAST_MAX 0xbfff
#define LID_MULTICAST_MIN 0xc000
#define LID_MULTICAST_MAX 0xfffe
#define LID_PERMISSIVE 0xffff

#define PKEY_BASE 0x7fff /* a mask: all but the bit of full membership */
#define PKEY_FULL 0x8000
#define PKEY_DEFAULT 0x7fff
#define GID_SIZE 16
#define GID_PREFIX_DEFAULT UINT64_C(0xfe80000000000000)
#define GUID_FORMAT "0x%016" PRIx64

enum {
    MAD_BASE_VERSION = IB_FIELD(0, 8),
    MAD_CLASS = IB_FIELD(8, 8),
    MAD_CLASS_VERSION = IB_FIELD(16, 8),
    MAD_METHOD = IB_FIELD(24, 8),
    MAD_STATUS = IB_FIELD(32, 16),
    MAD_TID = IB_FIELD(64, 64),
    MAD_TID_LOW = IB_FIELD(96, 32), /* the kernel owns the upper half of a request's TID */
    MAD_ATTRIBUTE = IB_FIELD(128, 16),
    MAD_MODIFIER = IB_FIELD(160, 32),
};
static_assert(IB_FIELD_END(MAD_MODIFIER) == MAD_HEADER_SIZE * 8, "MAD header");

enum {
    CLASS_SMP_LID = 0x01,
    CLASS_SA = 0x03,
    CLASS_PERFORMANCE = 0x04,
    CLASS_SMP_DIRECTED = 0x81,
};

enum {
    METHOD_GET = 0x01,
    METHOD_SET = 0x02,
    METHOD_TRAP = 0x05,
    METHOD_REPORT = 0x06,
    METHOD_TRAP_REPRESS = 0x07,
    METHOD_GET_TABLE = 0x12,
    METHOD_GET_MULTI = 0x14,
    METHOD_DELETE = 0x15,
    METHOD_RESPONSE = 0x80, /* a bit */
    METHOD_GET_RESPONSE = 0x81,
};

enum {
    STATUS_BUSY = 0x0001,
    STATUS_BAD_VERSION = 0x0004,
    STATUS_BAD_METHOD = 0x0008,
    STATUS_BAD_ATTRIBUTE = 0x000c,
    STATUS_BAD_FIELD = 0x001c,
};

/* Where a MAD came from, in host order. A reply goes to the same address, unchanged. */
struct mad_address {
    uint32_t qpn;
    uint32_t flow_label;
    uint16_t lid;
    uint16_t pkey_index;
    uint8_t sl;
    uint8_t path_bits;
    bool has_grh;
    uint8_t gid_index;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint8_t gid[GID_SIZE];
};

/* A received MAD, valid during the call that delivers it. */
struct mad_in {
    struct mad_address from;
    const uint8_t *data; /* at least MAD_SIZE bytes are readable; those past `size` are zero */
    size_t size;
    bool failed; /* one of our own, which got no answer: only the header means anything */
};

/*
 * Sends once, and never calls back from inside. A request needs `timeout_ms` above 0, or the kernel
 * drops its answer; it may come back as `failed`, or not at all, so callers keep their own timers
 * and use a TID again only once it has failed. An SA reply with the RMPP Active flag may have any
 * size.
 */
struct mad_sender {
    void *context;
    void (*send)(void *context, const struct mad_address *to, const uint8_t *mad, size_t size,
                 unsigned timeout_ms);
};

/* The port that this node manages the fabric through. */
struct local_port {
    uint64_t guid;
    uint8_t number; /* 0 on a switch */
};
