/* Component masks: which field of a record each bit stands for, and when it matches. */
#pragma once

#include "smd/ib/rate.h"
#include "smd/ib/sa_wire.h"

enum sa_rule {
    MATCH_EQUAL,
    MATCH_TEXT,   /* up to the first zero */
    MATCH_SUBSET, /* as MATCH_EQUAL, unless the request asks for subsets */
    MATCH_PKEY,   /* the same partition, whatever the membership */
    /* These stand at a selector's bit, and compare the code that follows. */
    MATCH_CODE,
    MATCH_RATE,
};

struct sa_component {
    ib_field field; /* 0 if the bit is reserved, or means nothing by itself */
    enum sa_rule rule;
    const char *name; /* only where a mismatch is explained to someone */
};

struct sa_layout {
    uint16_t attribute;
    size_t size;
    const struct sa_component *components;
    size_t component_count;
};

/* clang-format off */
#define SA_RULE(field, rule) {(field), (rule), NULL}
#define SA_EQUAL(field) SA_RULE(field, MATCH_EQUAL)
#define SA_RESERVED SA_EQUAL(0)
#define SA_LAYOUT(attribute, size, components) \
    {(attribute), (size), (components), COUNT_OF(components)}
/* clang-format on */

/* The first component of `mask` in which the record is not as wanted, or NULL. */
const struct sa_component *sa_mismatch(const struct sa_layout *layout, uint64_t mask,
                                       const uint8_t *wanted, const uint8_t *record, bool subsets);

static inline struct constraint constraint_get(const uint8_t *record, ib_field field)
{
    return (struct constraint){(enum selector)ib_get(SA_AT(record, field), CONSTRAINT_SELECTOR),
                               (uint8_t)ib_get(SA_AT(record, field), CONSTRAINT_VALUE)};
}

/* What a request asks, if its mask names both the selector, at `component`, and the value. */
static inline struct constraint constraint_asked(const uint8_t *record, ib_field field,
                                                 uint64_t mask, unsigned component)
{
    return (mask >> component & 3) == 3 ? constraint_get(record, field)
                                        : (struct constraint){SELECT_BEST, 0};
}

/* Answers always say "exactly". */
static inline void constraint_set_exactly(uint8_t *record, ib_field field, uint8_t value)
{
    ib_set(SA_AT(record, field), CONSTRAINT_SELECTOR, SELECT_EXACTLY);
    ib_set(SA_AT(record, field), CONSTRAINT_VALUE, value);
}

/* Whether the MTU and the rate that a request asks for exist. */
static inline bool constraints_are_valid(struct constraint mtu, struct constraint rate)
{
    return (mtu.selector == SELECT_BEST || mtu_is_valid(mtu.value)) &&
           (rate.selector == SELECT_BEST || rate_mbps(rate.value));
}
