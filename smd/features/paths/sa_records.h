/* PathRecord and MultiPathRecord. */
#pragma once

#include "smd/ib/sa_match.h"

#define MULTIPATH_GIDS_MAX 32 /* of each kind */

static const struct sa_component path_components[] = {
    SA_EQUAL(IB_FIELD(0, 8)),
    SA_EQUAL(IB_FIELD(8, 56)),
    SA_EQUAL(PR_DGID),
    SA_EQUAL(PR_SGID),
    SA_EQUAL(PR_DLID),
    SA_EQUAL(PR_SLID),
    SA_EQUAL(PR_RAW),
    SA_RESERVED,
    SA_EQUAL(PR_FLOW_LABEL),
    SA_EQUAL(PR_HOP_LIMIT),
    SA_EQUAL(PR_TCLASS),
    SA_RESERVED,
    SA_RESERVED,
    SA_RULE(PR_PKEY, MATCH_PKEY),
    SA_EQUAL(PR_QOS_CLASS),
    SA_EQUAL(PR_SL),
    SA_RULE(PR_MTU, MATCH_CODE),
    SA_RESERVED,
    SA_RULE(PR_RATE, MATCH_RATE),
    SA_RESERVED,
    SA_RULE(PR_LIFETIME, MATCH_CODE),
    SA_RESERVED,
    SA_EQUAL(PR_PREFERENCE),
};
static_assert(COUNT_OF(path_components) == 23, "a component for each bit");

/*
 * A MultiPathRecord starts with PathRecord's fields, and components, from RawTraffic to
 * PacketLifeTime. Its source GIDs and then its destination GIDs follow the fixed part.
 */
#define MULTIPATH_RECORD_SIZE 24
enum {
    MPR_SHARED = IB_FIELD(0, 104),
    MPR_SERVICE_ID_HIGH = IB_FIELD(104, 8),
    MPR_SGID_COUNT = IB_FIELD(120, 8),
    MPR_DGID_COUNT = IB_FIELD(128, 8),
    MPR_SERVICE_ID_LOW = IB_FIELD(136, 56),
    MPR_HAS_SERVICE_ID_HIGH = 16,
    MPR_HAS_SGID_COUNT = 19,
    MPR_HAS_DGID_COUNT,
    MPR_HAS_SERVICE_ID_LOW,
};
static_assert(IB_FIELD_END(MPR_SERVICE_ID_LOW) == MULTIPATH_RECORD_SIZE * 8, "MultiPathRecord");
static_assert(IB_FIELD_OFFSET(PR_RAW) + IB_FIELD_WIDTH(MPR_SHARED) == IB_FIELD_END(PR_LIFETIME),
              "what MultiPathRecord shares with PathRecord");

extern const struct sa_extension paths_sa;
