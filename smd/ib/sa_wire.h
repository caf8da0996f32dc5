/* The subnet administration class: its header, and the fields of each record. */
#pragma once

#include "smd/ib/attributes.h"
#include "smd/ib/mad.h"
#include "smd/ib/mgid.h"

#define SA_CLASS_VERSION 2
#define SA_HEADER_SIZE 56
#define SA_DATA_SIZE (MAD_SIZE - SA_HEADER_SIZE)
#define SA_QKEY UINT32_C(0x80010000)

/* A field of an attribute that a record holds from this byte on. */
#define SA_NESTED(byte, field) ((field) + IB_FIELD((byte)*8, 0))

/* The bit of the component mask that stands for a record's nth component. */
#define SA_BIT(component) (UINT64_C(1) << (component))

enum {
    SA_RMPP_VERSION = IB_FIELD(192, 8),
    SA_RMPP_TYPE = IB_FIELD(200, 8),
    SA_RMPP_ACTIVE = IB_FIELD(215, 1),
    SA_KEY = IB_FIELD(288, 64),
    SA_RECORD_WORDS = IB_FIELD(352, 16), /* AttributeOffset: a record's size over 8 */
    SA_COMPONENTS = IB_FIELD(384, 64),
};
static_assert(IB_FIELD_END(SA_COMPONENTS) == SA_HEADER_SIZE * 8, "SA header");

#define SA_RMPP_DATA 1

enum {
    SA_OK = 0,
    SA_NO_RESOURCES = 0x0100,
    SA_INVALID = 0x0200,
    SA_NO_RECORDS = 0x0300,
    SA_TOO_MANY_RECORDS = 0x0400,
    SA_INVALID_GID = 0x0500,
    SA_TOO_FEW_COMPONENTS = 0x0600,
    SA_DENIED = 0x0700,
};

enum {
    SA_CLASS_PORT_INFO = 0x0001,
    SA_INFORM_INFO = 0x0003,
    SA_NODE_RECORD = 0x0011,
    SA_PORT_INFO_RECORD = 0x0012,
    SA_SL_TO_VL_RECORD = 0x0013,
    SA_SWITCH_INFO_RECORD = 0x0014,
    SA_LFT_RECORD = 0x0015,
    SA_MFT_RECORD = 0x0017,
    SA_SM_INFO_RECORD = 0x0018,
    SA_LINK_RECORD = 0x0020,
    SA_GUID_INFO_RECORD = 0x0030,
    SA_SERVICE_RECORD = 0x0031,
    SA_PKEY_TABLE_RECORD = 0x0033,
    SA_PATH_RECORD = 0x0035,
    SA_VL_ARBITRATION_RECORD = 0x0036,
    SA_MEMBER_RECORD = 0x0038,
    SA_MULTIPATH_RECORD = 0x003a,
    SA_INFORM_INFO_RECORD = 0x00f3,
};

/* The halves of a GID. */
enum {
    GID_PREFIX = IB_FIELD(0, 64),
    GID_GUID = IB_FIELD(64, 64),
};

/* Below, sizes include the padding to eight bytes, and names with _HAS_ number components. */

#define CLASS_PORT_INFO_SIZE 72
enum {
    CPI_BASE_VERSION = IB_FIELD(0, 8),
    CPI_CLASS_VERSION = IB_FIELD(8, 8),
    CPI_CAPABILITIES = IB_FIELD(16, 16),
    CPI_CAPABILITIES2 = IB_FIELD(32, 27),
    CPI_RESPONSE_TIME = IB_FIELD(59, 5),
    CPI_REDIRECT_QP = IB_FIELD(264, 24),
    CPI_REDIRECT_QKEY = IB_FIELD(288, 32),
    CPI_TRAP_QKEY = IB_FIELD(544, 32),
};
static_assert(IB_FIELD_END(CPI_TRAP_QKEY) == CLASS_PORT_INFO_SIZE * 8, "ClassPortInfo");

enum {
    SA_CAP_MULTICAST = 1 << 9,
    SA_CAP_MULTIPATH = 1 << 10,
    SA_CAP_MASK_MATCH = 1 << 13,
};

enum {
    SA_CAP2_QOS = 1 << 1,
    SA_CAP2_MULTICAST_TOP = 1 << 3,
    SA_CAP2_ALIAS_GUIDS = 1 << 5,
    SA_CAP2_FULL_PORT_INFO = 1 << 6,
    SA_CAP2_EXTENDED_SPEEDS = 1 << 7,
    SA_CAP2_MULTICAST_SERVICES = 1 << 8,
    SA_CAP2_MASK2_MATCH = 1 << 10,
    SA_CAP2_SEND_ONLY_FULL = 1 << 12,
    SA_CAP2_WIDTH_2X = 1 << 13,
    SA_CAP2_HDR = 1 << 15,
    SA_CAP2_NDR = 1 << 17,
};

/* Every record about a port or a switch starts with its base LID. */
enum {
    RECORD_LID = IB_FIELD(0, 16),
    RECORD_HAS_LID = 0,
};

/* NodeRecord, PortInfoRecord, SwitchInfoRecord and SMInfoRecord hold their attribute from here. */
#define RECORD_INFO 4

#define NODE_RECORD_SIZE 112
enum {
    NR_DESCRIPTION = IB_FIELD((RECORD_INFO + NODE_INFO_SIZE) * 8, 512),
    NR_HAS_GUID = 7,
    NR_HAS_PORT_GUID = 8,
};
static_assert(IB_FIELD_END(NR_DESCRIPTION) == (NODE_RECORD_SIZE - 4) * 8, "NodeRecord");

#define PORT_INFO_RECORD_SIZE 72
#define PIR_OPTION_EXTENDED 0x80 /* the client understands extended speeds */
/* In the modifier: capability masks match if the port has at least the bits asked for. */
#define PIR_MATCH_SUBSET UINT32_C(0x80000000)
enum {
    PIR_PORT = IB_FIELD(16, 8),
    PIR_OPTIONS = IB_FIELD(24, 8),
    PIR_HAS_OPTIONS = 2,
};
static_assert(RECORD_INFO + PORT_INFO_SIZE + 4 == PORT_INFO_RECORD_SIZE, "PortInfoRecord");

#define SWITCH_INFO_RECORD_SIZE 24
static_assert(RECORD_INFO + SWITCH_INFO_SIZE == SWITCH_INFO_RECORD_SIZE, "SwitchInfoRecord");

#define SM_INFO_RECORD_SIZE 32
static_assert(RECORD_INFO + SM_INFO_SIZE + 7 == SM_INFO_RECORD_SIZE, "SMInfoRecord");

#define LINK_RECORD_SIZE 8
enum {
    LR_FROM_PORT = IB_FIELD(16, 8),
    LR_TO_PORT = IB_FIELD(24, 8),
    LR_TO_LID = IB_FIELD(32, 16),
    LR_HAS_TO_LID = 3,
};
static_assert(IB_FIELD_END(LR_TO_LID) == (LINK_RECORD_SIZE - 2) * 8, "LinkRecord");

/* The records that hold one block of a table. */
#define BLOCK_RECORD_SIZE 72
enum {
    RECORD_BLOCK_DATA = IB_FIELD(64, 512)
};
static_assert(IB_FIELD_END(RECORD_BLOCK_DATA) == BLOCK_RECORD_SIZE * 8, "a block's record");

/* A selector's two bits and then a code's six. In a mask, the code follows its selector. */
enum {
    CONSTRAINT_SELECTOR = IB_FIELD(0, 2),
    CONSTRAINT_VALUE = IB_FIELD(2, 6),
};

#define PATH_RECORD_SIZE 64
enum {
    PR_SERVICE_ID = IB_FIELD(0, 64),
    PR_DGID = IB_FIELD(64, 128),
    PR_SGID = IB_FIELD(192, 128),
    PR_DLID = IB_FIELD(320, 16),
    PR_SLID = IB_FIELD(336, 16),
    PR_RAW = IB_FIELD(352, 1),
    PR_FLOW_LABEL = IB_FIELD(356, 20),
    PR_HOP_LIMIT = IB_FIELD(376, 8),
    PR_TCLASS = IB_FIELD(384, 8),
    PR_REVERSIBLE = IB_FIELD(392, 1),
    PR_PATH_COUNT = IB_FIELD(393, 7),
    PR_PKEY = IB_FIELD(400, 16),
    PR_QOS_CLASS = IB_FIELD(416, 12),
    PR_SL = IB_FIELD(428, 4),
    PR_MTU = IB_FIELD(432, 8),
    PR_RATE = IB_FIELD(440, 8),
    PR_LIFETIME = IB_FIELD(448, 8),
    PR_PREFERENCE = IB_FIELD(456, 8),
};
static_assert(IB_FIELD_END(PR_PREFERENCE) == (PATH_RECORD_SIZE - 6) * 8, "PathRecord");

enum {
    PR_HAS_SERVICE_ID, /* and the next */
    PR_HAS_DGID = 2,
    PR_HAS_SGID,
    PR_HAS_DLID,
    PR_HAS_SLID,
    PR_HAS_RAW,
    PR_HAS_FLOW_LABEL = 8,
    PR_HAS_HOP_LIMIT,
    PR_HAS_TCLASS,
    PR_HAS_REVERSIBLE,
    PR_HAS_PATH_COUNT,
    PR_HAS_PKEY,
    PR_HAS_QOS_CLASS,
    PR_HAS_SL,
    PR_HAS_MTU,
    PR_HAS_RATE = 18,
    PR_HAS_LIFETIME = 20,
    PR_HAS_PREFERENCE = 22,
};

#define MEMBER_RECORD_SIZE 56
enum {
    MC_MGID = IB_FIELD(0, 128),
    MC_PORT_GID = IB_FIELD(128, 128),
    MC_QKEY = IB_FIELD(256, 32),
    MC_MLID = IB_FIELD(288, 16),
    MC_MTU = IB_FIELD(304, 8),
    MC_TCLASS = IB_FIELD(312, 8),
    MC_PKEY = IB_FIELD(320, 16),
    MC_RATE = IB_FIELD(336, 8),
    MC_LIFETIME = IB_FIELD(344, 8),
    MC_SL = IB_FIELD(352, 4),
    MC_FLOW_LABEL = IB_FIELD(356, 20),
    MC_HOP_LIMIT = IB_FIELD(376, 8),
    MC_SCOPE = IB_FIELD(384, 4),
    MC_JOIN_STATE = IB_FIELD(388, 4),
    MC_PROXY = IB_FIELD(392, 1),
};
static_assert(IB_FIELD_END(MC_PROXY) + 7 == (MEMBER_RECORD_SIZE - 6) * 8, "MCMemberRecord");

enum {
    MC_HAS_MGID,
    MC_HAS_PORT_GID,
    MC_HAS_QKEY,
    MC_HAS_MLID,
    MC_HAS_MTU,
    MC_HAS_TCLASS = 6,
    MC_HAS_PKEY,
    MC_HAS_RATE,
    MC_HAS_LIFETIME = 10,
    MC_HAS_SL = 12,
    MC_HAS_FLOW_LABEL,
    MC_HAS_HOP_LIMIT,
    MC_HAS_SCOPE,
    MC_HAS_JOIN_STATE,
    MC_HAS_PROXY,
};

/* Where a field of whole bytes starts in a record. */
#define SA_AT(record, field) ((record) + IB_FIELD_BYTE(field))

static inline void gid_make(uint8_t *gid, uint64_t prefix, uint64_t guid)
{
    ib_set(gid, GID_PREFIX, prefix);
    ib_set(gid, GID_GUID, guid);
}

static inline bool gid_is_zero(const uint8_t *gid)
{
    return !ib_get(gid, GID_PREFIX) && !ib_get(gid, GID_GUID);
}

static inline bool gid_is_multicast(const uint8_t *gid)
{
    return ib_get(gid, MGID_MARK) == MGID_MARK_VALUE;
}
