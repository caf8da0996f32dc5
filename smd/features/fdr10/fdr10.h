/* FDR10, which PortInfo shows as QDR. Only a vendor's attribute tells of it, and sets it. */
#pragma once

#include "smd/ib/attributes.h"

/* Fields of ATTR_VENDOR_PORT_INFO. */
enum {
    VPI_STATE_CHANGE_ENABLE = IB_FIELD(24, 8),
    VPI_FDR10_SUPPORTED = IB_FIELD(63, 1),
    VPI_FDR10_ENABLED = IB_FIELD(95, 1),
    VPI_FDR10_ACTIVE = IB_FIELD(127, 1),
};

extern const struct discovery_hooks fdr10_discovery;
extern const struct program_hooks fdr10_program;
