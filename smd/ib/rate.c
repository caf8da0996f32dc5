#include "smd/ib/rate.h"

/* In order of data rate, after line coding. */
static const uint8_t ladder[] = {
    RATE_NONE, RATE_2_5, RATE_5,   RATE_10,  RATE_14,  RATE_20,   RATE_30,   RATE_25,  RATE_28,
    RATE_40,   RATE_60,  RATE_50,  RATE_56,  RATE_80,  RATE_120,  RATE_100,  RATE_112, RATE_168,
    RATE_200,  RATE_300, RATE_400, RATE_600, RATE_800, RATE_1200, RATE_1600,
};

static const struct {
    const char *name;
    uint32_t mbps;
} rates[] = {
    [RATE_2_5] = {"2.5", 2000},   [RATE_5] = {"5", 4000},          [RATE_10] = {"10", 8000},
    [RATE_14] = {"14", 13636},    [RATE_20] = {"20", 16000},       [RATE_30] = {"30", 24000},
    [RATE_25] = {"25", 25000},    [RATE_28] = {"28", 27272},       [RATE_40] = {"40", 32000},
    [RATE_60] = {"60", 48000},    [RATE_50] = {"50", 50000},       [RATE_56] = {"56", 54544},
    [RATE_80] = {"80", 64000},    [RATE_120] = {"120", 96000},     [RATE_100] = {"100", 100000},
    [RATE_112] = {"112", 109088}, [RATE_168] = {"168", 163632},    [RATE_200] = {"200", 200000},
    [RATE_300] = {"300", 300000}, [RATE_400] = {"400", 400000},    [RATE_600] = {"600", 600000},
    [RATE_800] = {"800", 800000}, [RATE_1200] = {"1200", 1200000}, [RATE_1600] = {"1600", 1600000},
};
static_assert(COUNT_OF(ladder) == COUNT_OF(rates) - 1, "every code has a step");

uint32_t rate_mbps(uint8_t rate)
{
    return rate < COUNT_OF(rates) ? rates[rate].mbps : 0;
}

const char *rate_name(uint8_t rate)
{
    return rate_mbps(rate) ? rates[rate].name : "?";
}

int rate_compare(uint8_t a, uint8_t b)
{
    return (int)rate_mbps(a) - (int)rate_mbps(b);
}

/* The highest step that is no faster than `mbps`. */
static size_t step_within(uint32_t mbps)
{
    size_t step = COUNT_OF(ladder) - 1;

    while (rates[ladder[step]].mbps > mbps)
        step--;
    return step;
}

uint8_t rate_previous(uint8_t rate)
{
    size_t step = step_within(rate_mbps(rate));

    return step > 0 ? ladder[step - 1] : RATE_NONE;
}

uint8_t rate_of_link(struct link_mode mode)
{
    if (mode.speed == SPEED_FDR10)
        mode.speed = SPEED_QDR;
    return ladder[step_within(MAX(link_mode_mbps(mode), rates[RATE_2_5].mbps))];
}

code_set rates_up_to_code(uint8_t max_rate_enum)
{
    return max_rate_enum >= 63 ? CODES_ALL : ((code_set)2 << max_rate_enum) - 1;
}

/* Each generation of links brought codes, and a port knows those of the generations before it. */
code_set rates_known_to(uint32_t capabilities, uint16_t capabilities2)
{
    if (capabilities2 & CAP2_XDR)
        return CODES_ALL;
    if (capabilities2 & CAP2_NDR)
        return rates_up_to_code(RATE_1200);
    if (capabilities2 & CAP2_HDR)
        return rates_up_to_code(RATE_600);
    if (capabilities2 & CAP2_WIDTH_2X)
        return rates_up_to_code(RATE_50);
    return rates_up_to_code(capabilities & CAP_EXTENDED_SPEEDS ? RATE_300 : RATE_120);
}

static bool order_satisfies(enum selector selector, int order)
{
    switch (selector) {
    case SELECT_GREATER:
        return order > 0;
    case SELECT_LESS:
        return order < 0;
    case SELECT_EXACTLY:
        return order == 0;
    default:
        return true;
    }
}

bool rate_satisfies(struct constraint constraint, uint8_t rate)
{
    return order_satisfies(constraint.selector, rate_compare(rate, constraint.value));
}

bool code_satisfies(struct constraint constraint, uint8_t code)
{
    return order_satisfies(constraint.selector, code - constraint.value);
}

uint8_t rate_select(struct constraint constraint, uint8_t limit, code_set allowed)
{
    for (uint8_t rate = limit; rate_mbps(rate); rate = rate_previous(rate))
        if (allowed >> rate & 1 && rate_satisfies(constraint, rate))
            return rate;
    return RATE_NONE;
}

int code_select(struct constraint constraint, uint8_t limit, uint8_t lowest)
{
    for (int code = limit; code >= lowest; code--)
        if (code_satisfies(constraint, (uint8_t)code))
            return code;
    return -1;
}
