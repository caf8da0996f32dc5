/* Golden bytes of each attribute: its fields must read them, and write them. */
#include "smd/features/aliases/sa_records.h"
#include "smd/features/forwarding/sa_records.h"
#include "smd/features/multicast/sa_records.h"
#include "smd/features/partitions/sa_records.h"
#include "smd/features/paths/sa_records.h"
#include "smd/features/qos/sa_records.h"
#include "smd/features/reports/sa_records.h"
#include "smd/features/services/sa_records.h"
#include "smd/sa/topology_records.h"
#include "tests/wire32/check.h"

#define FIELDS_MAX 56

/* Zeros at the end of `hex` are left out. Of a field wider than 64 bits, the first byte is given.
 */
static const struct golden {
    const char *name;
    size_t size;
    const char *hex;
    struct {
        ib_field field;
        uint64_t value;
    } fields[FIELDS_MAX];
} goldens[] = {
    /* clang-format off */
    {"header", SA_HEADER_SIZE,
     "0103 0212 0300 0000 1122334455667788 0035 0000 80000001 01010100 00000000 00000000 "
     "a1a2a3a4a5a6a7a8 0008 0000 b1b2b3b4b5b6b7b8",
     {{MAD_BASE_VERSION, 1}, {MAD_CLASS, 3}, {MAD_CLASS_VERSION, 2}, {MAD_METHOD, 0x12},
      {MAD_STATUS, 0x300}, {MAD_TID, 0x1122334455667788}, {MAD_ATTRIBUTE, 0x35},
      {MAD_MODIFIER, 0x80000001}, {SA_RMPP_VERSION, 1}, {SA_RMPP_TYPE, 1}, {SA_RMPP_ACTIVE, 1},
      {SA_KEY, 0xa1a2a3a4a5a6a7a8}, {SA_RECORD_WORDS, 8}, {SA_COMPONENTS, 0xb1b2b3b4b5b6b7b8}}},
    {"PathRecord", PATH_RECORD_SIZE,
     "0102030405060708 d1000000000000000000000000000000 51000000000000000000000000000000 1234 "
     "5678 8abcde40 28 85 8010 1237 85 95 92 02 000000000000",
     {{PR_SERVICE_ID, 0x0102030405060708}, {PR_DGID, 0xd1}, {PR_SGID, 0x51}, {PR_DLID, 0x1234},
      {PR_SLID, 0x5678}, {PR_RAW, 1}, {PR_FLOW_LABEL, 0xabcde}, {PR_HOP_LIMIT, 0x40},
      {PR_TCLASS, 0x28}, {PR_REVERSIBLE, 1}, {PR_PATH_COUNT, 5}, {PR_PKEY, 0x8010},
      {PR_QOS_CLASS, 0x123}, {PR_SL, 7}, {PR_MTU, 0x85}, {PR_RATE, 0x95}, {PR_LIFETIME, 0x92},
      {PR_PREFERENCE, 2}}},
    {"MultiPathRecord", MULTIPATH_RECORD_SIZE,
     "00000000000000000000000000 a1 00 02 03 b1b2b3b4b5b6b7",
     {{MPR_SERVICE_ID_HIGH, 0xa1}, {MPR_SGID_COUNT, 2}, {MPR_DGID_COUNT, 3},
      {MPR_SERVICE_ID_LOW, 0xb1b2b3b4b5b6b7}}},
    {"MCMemberRecord", MEMBER_RECORD_SIZE,
     "ff12401b000000000000000000000000 fe000000000000000000000000000000 80010b1b c001 84 28 "
     "8010 83 92 5abcde40 29 80 000000000000",
     {{MGID_MARK, 0xff}, {MGID_FLAGS, 1}, {MGID_SCOPE, 2}, {MGID_SIGNATURE, 0x401b},
      {MC_PORT_GID, 0xfe}, {MC_QKEY, 0x80010b1b}, {MC_MLID, 0xc001}, {MC_MTU, 0x84},
      {MC_TCLASS, 0x28}, {MC_PKEY, 0x8010}, {MC_RATE, 0x83}, {MC_LIFETIME, 0x92}, {MC_SL, 5},
      {MC_FLOW_LABEL, 0xabcde}, {MC_HOP_LIMIT, 0x40}, {MC_SCOPE, 2}, {MC_JOIN_STATE, 9},
      {MC_PROXY, 1}}},
    {"ServiceRecord", SERVICE_RECORD_SIZE,
     "0102030405060708 fe000000000000000000000000000000 8010 0000 f0000258 "
     "a1000000000000000000000000000000 6e000000000000000000000000000000 "
     "00000000000000000000000000000000 00000000000000000000000000000000 "
     "00000000000000000000000000000000 d1",
     {{SR_ID, 0x0102030405060708}, {SR_GID, 0xfe}, {SR_PKEY, 0x8010}, {SR_LEASE, 0xf0000258},
      {SR_KEY, 0xa1}, {SR_NAME, 0x6e}, {SR_DATA, 0xd1}}},
    {"InformInfo", INFORM_INFO_SIZE,
     "fe000000000000000000000000000000 0011 0022 0000 01 01 0003 0042 abcdef12 00 000004",
     {{II_GID, 0xfe}, {II_FIRST_LID, 0x11}, {II_LAST_LID, 0x22}, {II_IS_GENERIC, 1},
      {II_SUBSCRIBE, 1}, {II_TYPE, 3}, {II_NUMBER, 0x42}, {II_QPN, 0xabcdef},
      {II_RESPONSE_TIME, 0x12}, {II_PRODUCER, 4}}},
    {"Notice", NOTICE_SIZE,
     "83 000004 0042 1234 8005 000000000000 ff000000000000000000000000000000 "
     "00000000000000000000000000000000 00000000000000000000000000000000 fe",
     {{NOTICE_IS_GENERIC, 1}, {NOTICE_TYPE, 3}, {NOTICE_PRODUCER, 4}, {NOTICE_NUMBER, 0x42},
      {NOTICE_ISSUER_LID, 0x1234}, {NOTICE_TOGGLE, 1}, {NOTICE_COUNT, 5}, {NOTICE_GID, 0xff},
      {NOTICE_ISSUER_GID, 0xfe}}},
    {"ClassPortInfo", CLASS_PORT_INFO_SIZE,
     "01 02 2600 0056bd12 00000000000000000000000000000000 0000000000000000 00000001 80010000 "
     "00000000000000000000000000000000 000000000000000000000000 80010001",
     {{CPI_BASE_VERSION, 1}, {CPI_CLASS_VERSION, 2}, {CPI_CAPABILITIES, 0x2600},
      {CPI_CAPABILITIES2, 0x2b5e8}, {CPI_RESPONSE_TIME, 18}, {CPI_REDIRECT_QP, 1},
      {CPI_REDIRECT_QKEY, 0x80010000}, {CPI_TRAP_QKEY, 0x80010001}}},
    {"NodeInfo", NODE_INFO_SIZE,
     "01 02 03 41 a1a2a3a4a5a6a7a8 b1b2b3b4b5b6b7b8 c1c2c3c4c5c6c7c8 0080 d2f2 000000a0 07 "
     "0002c9",
     {{NI_BASE_VERSION, 1}, {NI_CLASS_VERSION, 2}, {NI_TYPE, 3}, {NI_PORT_COUNT, 65},
      {NI_SYSTEM_GUID, 0xa1a2a3a4a5a6a7a8}, {NI_GUID, 0xb1b2b3b4b5b6b7b8},
      {NI_PORT_GUID, 0xc1c2c3c4c5c6c7c8}, {NI_PARTITION_CAP, 128}, {NI_DEVICE_ID, 0xd2f2},
      {NI_REVISION, 0xa0}, {NI_LOCAL_PORT, 7}, {NI_VENDOR_ID, 0x2c9}}},
    {"PortInfo", PORT_INFO_SIZE,
     "a1a2a3a4a5a6a7a8 fe80000000000007 1234 5678 e651e848 0009 003c 07 13 1b 02 74 52 83 46 "
     "51 42 06 08 09 15 f2 3a 0101 0202 0303 20 b2 10 89 0404 2b 050607 1c30 8f 1e",
     {{PI_M_KEY, 0xa1a2a3a4a5a6a7a8}, {PI_GID_PREFIX, 0xfe80000000000007}, {PI_LID, 0x1234},
      {PI_SM_LID, 0x5678}, {PI_CAPABILITIES, 0xe651e848}, {PI_DIAG_CODE, 9}, {PI_M_KEY_LEASE, 60},
      {PI_LOCAL_PORT, 7}, {PI_WIDTH_ENABLED, 0x13}, {PI_WIDTH_SUPPORTED, 0x1b},
      {PI_WIDTH_ACTIVE, 2}, {PI_SPEED_SUPPORTED, 7}, {PI_STATE, 4}, {PI_PHYSICAL_STATE, 5},
      {PI_LINK_DOWN_DEFAULT, 2}, {PI_M_KEY_PROTECTION, 2}, {PI_LMC, 3}, {PI_SPEED_ACTIVE, 4},
      {PI_SPEED_ENABLED, 6}, {PI_NEIGHBOR_MTU, 5}, {PI_SM_SL, 1}, {PI_VL_CAP, 4},
      {PI_INIT_TYPE, 2}, {PI_VL_HIGH_LIMIT, 6}, {PI_VL_ARBITRATION_HIGH_CAP, 8},
      {PI_VL_ARBITRATION_LOW_CAP, 9}, {PI_INIT_TYPE_REPLY, 1}, {PI_MTU_CAP, 5},
      {PI_VL_STALL_COUNT, 7}, {PI_HOQ_LIFE, 18}, {PI_OPERATIONAL_VLS, 3}, {PI_ENFORCE_INBOUND, 1},
      {PI_FILTER_RAW_INBOUND, 1}, {PI_M_KEY_VIOLATIONS, 0x101}, {PI_P_KEY_VIOLATIONS, 0x202},
      {PI_Q_KEY_VIOLATIONS, 0x303}, {PI_GUID_CAP, 32}, {PI_CLIENT_REREGISTER, 1},
      {PI_MULTICAST_TRAP_SUPPRESSION, 1}, {PI_SUBNET_TIMEOUT, 18}, {PI_RESPONSE_TIME, 16},
      {PI_LOCAL_PHY_ERRORS, 8}, {PI_OVERRUN_ERRORS, 9}, {PI_MAX_CREDIT_HINT, 0x404},
      {PI_SPEED_EXT2_ACTIVE, 1}, {PI_SPEED_EXT2_SUPPORTED, 1}, {PI_SPEED_EXT2_ENABLED, 3},
      {PI_ROUND_TRIP_LATENCY, 0x50607}, {PI_CAPABILITIES2, 0x1c30}, {PI_SPEED_EXT_ACTIVE, 8},
      {PI_SPEED_EXT_SUPPORTED, 15}, {PI_SPEED_EXT_ENABLED, 30}}},
    {"SwitchInfo", SWITCH_INFO_SIZE,
     "c000 0011 0400 1234 01 02 03 95 0044 0020 a8 00 c01f",
     {{SI_LINEAR_CAP, 0xc000}, {SI_RANDOM_CAP, 0x11}, {SI_MULTICAST_CAP, 0x400},
      {SI_LINEAR_TOP, 0x1234}, {SI_DEFAULT_PORT, 1}, {SI_DEFAULT_MULTICAST_PRIMARY, 2},
      {SI_DEFAULT_MULTICAST_OTHER, 3}, {SI_LIFETIME, 18}, {SI_PORT_STATE_CHANGE, 1},
      {SI_OPTIMIZED_SL_TO_VL, 1}, {SI_LIDS_PER_PORT, 0x44}, {SI_PARTITION_CAP, 32},
      {SI_INBOUND_ENFORCEMENT_CAP, 1}, {SI_FILTER_RAW_INBOUND_CAP, 1}, {SI_ENHANCED_PORT0, 1},
      {SI_MULTICAST_TOP, 0xc01f}}},
    {"SMInfo", SM_INFO_SIZE,
     "a1a2a3a4a5a6a7a8 b1b2b3b4b5b6b7b8 c1c2c3c4 e3",
     {{SMI_GUID, 0xa1a2a3a4a5a6a7a8}, {SMI_KEY, 0xb1b2b3b4b5b6b7b8}, {SMI_ACTIVITY, 0xc1c2c3c4},
      {SMI_PRIORITY, 14}, {SMI_STATE, 3}}},
    {"PortInfoRecord", PORT_INFO_RECORD_SIZE,
     "1234 07 80",
     {{RECORD_LID, 0x1234}, {PIR_PORT, 7}, {PIR_OPTIONS, 0x80}}},
    {"LinkRecord", LINK_RECORD_SIZE,
     "1234 05 06 789a",
     {{RECORD_LID, 0x1234}, {LR_FROM_PORT, 5}, {LR_TO_PORT, 6}, {LR_TO_LID, 0x789a}}},
    {"LFTRecord", BLOCK_RECORD_SIZE,
     "0000 02ff 00000000 d1",
     {{LFTR_BLOCK, 0x2ff}, {RECORD_BLOCK_DATA, 0xd1}}},
    {"MFTRecord", BLOCK_RECORD_SIZE,
     "0000 3123",
     {{MFTR_POSITION, 3}, {MFTR_BLOCK, 0x123}}},
    {"PKeyTableRecord", BLOCK_RECORD_SIZE,
     "0000 0102 07",
     {{PKR_BLOCK, 0x102}, {PKR_PORT, 7}}},
    {"VLArbitrationRecord", BLOCK_RECORD_SIZE,
     "0000 07 03",
     {{VLR_PORT, 7}, {VLR_BLOCK, 3}}},
    {"SLtoVLRecord", SL_TO_VL_RECORD_SIZE,
     "0000 05 06 00000000 0123456789abcdef",
     {{SLR_IN_PORT, 5}, {SLR_OUT_PORT, 6}, {SLR_TABLE, 0x0123456789abcdef}}},
    {"GUIDInfoRecord", BLOCK_RECORD_SIZE,
     "0000 03 00 00000000 0000000000000000 a1a2a3a4a5a6a7a8",
     {{GIR_BLOCK, 3}, {GIR_GUID(1), 0xa1a2a3a4a5a6a7a8}}},
    {"InformInfoRecord", INFORM_INFO_RECORD_SIZE,
     "fe000000000000000000000000000000 0102",
     {{IIR_SUBSCRIBER, 0xfe}, {IIR_ENUM, 0x102}}},
    /* clang-format on */
};

static void decode(const char *hex, uint8_t *bytes)
{
    for (; *hex; hex += *hex == ' ' ? 1 : 2)
        if (*hex != ' ')
            *bytes++ = (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
}

static void check_golden(const struct golden *golden, size_t misalignment)
{
    _Alignas(8) uint8_t given[MAD_SIZE] = {0}, made[MAD_SIZE] = {0}, ones[MAD_SIZE];

    decode(golden->hex, given + misalignment);
    memset(ones, 0xff, sizeof(ones));
    for (size_t i = 0; golden->fields[i].field; i++) {
        ib_field field = golden->fields[i].field;
        uint64_t value = golden->fields[i].value;

        CHECK_EQUAL(IB_FIELD_END(field) <= 8 * golden->size, true);
        if (IB_FIELD_WIDTH(field) > 64)
            field = IB_FIELD(IB_FIELD_OFFSET(field), 8);
        check_equal(ib_get(given + misalignment, field), value, "a field", golden->name, (int)i);
        ib_set(made + misalignment, field, value);

        /* A write touches no other bit, whatever the value. */
        ib_set(ones, field, ~ib_field_mask(field));
        unsigned cleared = 0;
        for (size_t byte = 0; byte < sizeof(ones); byte++)
            cleared += 8U - (unsigned)__builtin_popcount(ones[byte]);
        check_equal(cleared, IB_FIELD_WIDTH(field), "a write's reach", golden->name, (int)i);
        ib_set(ones, field, UINT64_MAX);
    }
    check_equal(memcmp(made, given, MAD_SIZE) == 0, true, "written alike", golden->name, 0);
}

/* Mask bits above 31 are where a 32-bit `long` would go wrong. */
static void check_components(void)
{
    static const struct sa_layout node =
        SA_LAYOUT(SA_NODE_RECORD, NODE_RECORD_SIZE, node_components);
    static const struct sa_layout port_info =
        SA_LAYOUT(SA_PORT_INFO_RECORD, PORT_INFO_RECORD_SIZE, port_info_components);
    static const struct sa_layout service =
        SA_LAYOUT(SA_SERVICE_RECORD, SERVICE_RECORD_SIZE, service_components);
    static const struct sa_layout member =
        SA_LAYOUT(SA_MEMBER_RECORD, MEMBER_RECORD_SIZE, member_components);
    static const struct sa_layout path =
        SA_LAYOUT(SA_PATH_RECORD, PATH_RECORD_SIZE, path_components);
    static const struct {
        const struct sa_layout *layout;
        uint8_t bit, byte, mask;
    } cases[] = {
        {&node, 8, 24, 0xff},       {&node, 14, 44, 0xff},      {&port_info, 7, 24, 0xff},
        {&port_info, 31, 45, 0x0f}, {&port_info, 53, 64, 0xff}, {&port_info, 54, 66, 0xf0},
        {&port_info, 55, 66, 0x0f}, {&port_info, 57, 67, 0x1f}, {&service, 7, 112, 0xff},
        {&service, 36, 175, 0xff},  {&member, 16, 48, 0x0f},    {&path, 15, 53, 0x0f},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct sa_layout *layout = cases[i].layout;
        uint8_t wanted[SA_DATA_SIZE] = {0}, record[SA_DATA_SIZE] = {0};
        uint64_t bit = SA_BIT(cases[i].bit);

        record[cases[i].byte] = cases[i].mask;
        CHECK_EQUAL(sa_mismatch(layout, bit, wanted, record, false) != NULL, true);
        wanted[cases[i].byte] = cases[i].mask;
        CHECK_EQUAL(sa_mismatch(layout, bit, wanted, record, false) != NULL, false);
    }
}

void check_layouts(void)
{
    for (size_t i = 0; i < COUNT_OF(goldens); i++)
        for (size_t misalignment = 0; misalignment < 8; misalignment++)
            check_golden(&goldens[i], misalignment);
    check_components();
}
