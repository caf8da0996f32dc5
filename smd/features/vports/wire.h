/*
 * ConnectX's attributes for virtual ports. The layouts are published, but the modifiers are
 * inferred from another vendor's, which is why reading.h checks them at every port.
 */
#pragma once

#include "smd/ib/attributes.h"

enum {
    ATTR_VIRTUALIZATION_INFO = 0xffb0,
    ATTR_VPORT_INFO = 0xffb1,
    ATTR_VNODE_INFO = 0xffb2,
    ATTR_VPORT_STATE = 0xffb3,
    ATTR_VNODE_DESCRIPTION = 0xffb4,
    ATTR_VPORT_PKEY_TABLE = 0xffb6,
};

static inline uint32_t vport_modifier(uint16_t index, unsigned block)
{
    return (uint32_t)index << 16 | block;
}

enum {
    VI_CAP = IB_FIELD(0, 16), /* the highest index that there can be */
    VI_INDEX_TOP = IB_FIELD(16, 16),
    VI_ENABLED = IB_FIELD(32, 1),
    VI_CLIENT_REREGISTER = IB_FIELD(33, 1), /* for all the port's virtual ports */
    VI_STATE_CHANGE = IB_FIELD(34, 1),
};

#define VPORTS_PER_BLOCK 128
#define VPORT_STATE(index) IB_FIELD(4 * ((index) % VPORTS_PER_BLOCK), 4)

enum {
    VPORT_INFO_STATE = IB_FIELD(0, 4),
    VPORT_INFO_CLIENT_REREGISTER = IB_FIELD(4, 1),
    VPORT_INFO_NEEDS_LID = IB_FIELD(5, 1),
    VPORT_INFO_LID = IB_FIELD(64, 16),
    VPORT_INFO_LID_INDEX = IB_FIELD(80, 16),
    VPORT_INFO_GUID = IB_FIELD(96, 64),
};

enum {
    VNODE_PARTITION_CAP = IB_FIELD(0, 16),
    VNODE_GUID = IB_FIELD(32, 64),
};

/* These traps have the vendor's form of Notice. */
enum {
    VPORT_NOTICE_INDEX = IB_FIELD(176, 16), /* trap 1144 */
};

enum {
    TRAP_VPORT_LOCAL_CHANGE = 1144,
    TRAP_VPORT_STATE_CHANGE = 1146,
};
