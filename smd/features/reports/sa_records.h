/* InformInfo and InformInfoRecord. */
#pragma once

#include "smd/ib/sa_match.h"

#define SUBSCRIPTIONS_PER_PORT_MAX 64
#define SUBSCRIPTIONS_MAX (1 << 18)

/* Unlike the records, this is not padded. A field of all ones matches every notice. */
#define INFORM_INFO_SIZE 36
enum {
    II_GID = IB_FIELD(0, 128),
    II_FIRST_LID = IB_FIELD(128, 16),
    II_LAST_LID = IB_FIELD(144, 16),
    II_IS_GENERIC = IB_FIELD(176, 8),
    II_SUBSCRIBE = IB_FIELD(184, 8),
    II_TYPE = IB_FIELD(192, 16),
    II_NUMBER = IB_FIELD(208, 16),
    II_QPN = IB_FIELD(224, 24),
    II_RESPONSE_TIME = IB_FIELD(251, 5),
    II_PRODUCER = IB_FIELD(264, 24),
};
static_assert(IB_FIELD_END(II_PRODUCER) == INFORM_INFO_SIZE * 8, "InformInfo");

#define INFORM_INFO_RECORD_SIZE 64
#define IIR_INFO 24
enum {
    IIR_SUBSCRIBER = IB_FIELD(0, 128),
    IIR_ENUM = IB_FIELD(128, 16),
};
static_assert(IIR_INFO + INFORM_INFO_SIZE + 4 == INFORM_INFO_RECORD_SIZE, "InformInfoRecord");

#define IIR_EQUAL(field) SA_EQUAL(SA_NESTED(IIR_INFO, field))

static const struct sa_component inform_record_components[] = {
    SA_EQUAL(IIR_SUBSCRIBER),
    SA_EQUAL(IIR_ENUM),
    SA_RESERVED,
    IIR_EQUAL(II_GID),
    IIR_EQUAL(II_FIRST_LID),
    IIR_EQUAL(II_LAST_LID),
    SA_RESERVED,
    IIR_EQUAL(II_IS_GENERIC),
    IIR_EQUAL(II_SUBSCRIBE),
    IIR_EQUAL(II_TYPE),
    IIR_EQUAL(II_NUMBER),
    IIR_EQUAL(II_QPN),
    SA_RESERVED,
    IIR_EQUAL(II_RESPONSE_TIME),
    SA_RESERVED,
    IIR_EQUAL(II_PRODUCER),
};
static_assert(COUNT_OF(inform_record_components) == 16, "a component for each bit");

extern const struct sa_extension reports_sa;
