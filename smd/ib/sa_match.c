#include "smd/ib/sa_match.h"

static bool matches(struct sa_component component, const uint8_t *wanted, const uint8_t *record,
                    bool subsets)
{
    ib_field field = component.field;
    size_t size = IB_FIELD_WIDTH(field) / 8;

    if (component.rule == MATCH_TEXT)
        return !strncmp((const char *)SA_AT(wanted, field), (const char *)SA_AT(record, field),
                        size);
    if (size > sizeof(uint64_t))
        return !memcmp(SA_AT(wanted, field), SA_AT(record, field), size);

    uint64_t asked = ib_get(wanted, field), held = ib_get(record, field);
    switch (component.rule) {
    case MATCH_SUBSET:
        return asked == (subsets ? asked & held : held);
    case MATCH_PKEY:
        return !((asked ^ held) & ~PKEY_FULL);
    case MATCH_CODE:
        return code_satisfies(constraint_get(wanted, field), constraint_get(record, field).value);
    case MATCH_RATE:
        return rate_satisfies(constraint_get(wanted, field), constraint_get(record, field).value);
    default:
        return asked == held;
    }
}

const struct sa_component *sa_mismatch(const struct sa_layout *layout, uint64_t mask,
                                       const uint8_t *wanted, const uint8_t *record, bool subsets)
{
    for (mask &= SA_BIT(layout->component_count) - 1; mask; mask &= mask - 1) {
        const struct sa_component *component = &layout->components[__builtin_ctzll(mask)];

        if (component->field && !matches(*component, wanted, record, subsets))
            return component;
    }
    return NULL;
}
