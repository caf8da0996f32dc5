/* The SA's rate codes, MTU codes and selectors. Rate codes are not in order of speed. */
#pragma once

#include "smd/ib/speed.h"

/* Named for their nominal Gb/s. */
enum {
    RATE_NONE = 0,
    RATE_2_5 = 2,
    RATE_10 = 3,
    RATE_30 = 4,
    RATE_5 = 5,
    RATE_20 = 6,
    RATE_40 = 7,
    RATE_60 = 8,
    RATE_80 = 9,
    RATE_120 = 10,
    RATE_14 = 11,
    RATE_56 = 12,
    RATE_112 = 13,
    RATE_168 = 14,
    RATE_25 = 15,
    RATE_100 = 16,
    RATE_200 = 17,
    RATE_300 = 18,
    RATE_28 = 19,
    RATE_50 = 20,
    RATE_400 = 21,
    RATE_600 = 22,
    RATE_800 = 23,
    RATE_1200 = 24,
    RATE_1600 = 25,
};

enum {
    MTU_256 = 1,
    MTU_512 = 2,
    MTU_1024 = 3,
    MTU_2048 = 4,
    MTU_4096 = 5,
};

/* A set of codes, with a bit for each. */
typedef uint64_t code_set;
#define CODES_ALL UINT64_MAX

/* The data rate in Mb/s, or 0 if there is no such code. */
uint32_t rate_mbps(uint8_t rate);

/* The nominal Gb/s, such as "2.5" or "200"; "?" if there is no such code. */
const char *rate_name(uint8_t rate);

/* Below, at or above 0, as `a` is slower than, the same as or faster than `b`. */
int rate_compare(uint8_t a, uint8_t b);

/* One step slower, or RATE_NONE. */
uint8_t rate_previous(uint8_t rate);

/* The fastest code that the link can carry. FDR10 counts as QDR, and an unknown link as 1x SDR. */
uint8_t rate_of_link(struct link_mode mode);

/* The codes that a host with these capability masks understands. */
code_set rates_known_to(uint32_t capabilities, uint16_t capabilities2);

/* The codes that are numerically at most `max_rate_enum`. */
code_set rates_up_to_code(uint8_t max_rate_enum);

static inline bool mtu_is_valid(uint8_t mtu)
{
    return mtu >= MTU_256 && mtu <= MTU_4096;
}

static inline unsigned mtu_bytes(uint8_t mtu)
{
    return mtu_is_valid(mtu) ? 128U << mtu : 0;
}

enum selector {
    SELECT_GREATER = 0,
    SELECT_LESS = 1,
    SELECT_EXACTLY = 2,
    SELECT_BEST = 3,
};

/* What a request asks of a rate, an MTU or a lifetime. */
struct constraint {
    enum selector selector;
    uint8_t value;
};

/* Whether a value that cannot change, such as a group's, satisfies the constraint. */
bool rate_satisfies(struct constraint constraint, uint8_t rate);
bool code_satisfies(struct constraint constraint, uint8_t code);

/* The fastest of `allowed` that is at most `limit` and satisfies the constraint, or RATE_NONE. */
uint8_t rate_select(struct constraint constraint, uint8_t limit, code_set allowed);

/* The same for MTUs and lifetimes, whose codes are in order from `lowest`. -1 if there is none. */
int code_select(struct constraint constraint, uint8_t limit, uint8_t lowest);
