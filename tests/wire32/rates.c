/* From PortInfo's bytes to a link's mode, from that to a rate code, and the order of the codes. */
#include "smd/ib/rate.h"
#include "tests/wire32/check.h"
#include "tests/wire32/rate_facts.h"

static void check_order(void)
{
    size_t count = COUNT_OF(codes_slowest_first);

    for (size_t i = 0; i < count; i++) {
        uint8_t code = codes_slowest_first[i];

        CHECK_EQUAL(rate_previous(code), i > 0 ? codes_slowest_first[i - 1] : RATE_NONE);
        for (size_t j = 0; j < count; j++) {
            uint8_t other = codes_slowest_first[j];

            CHECK_EQUAL(rate_compare(code, other) < 0, i < j);
            CHECK_EQUAL(rate_satisfies((struct constraint){SELECT_GREATER, other}, code), i > j);
        }
    }
    for (unsigned code = 0; code <= UINT8_MAX; code++)
        CHECK_EQUAL(rate_mbps((uint8_t)code) != 0, code >= 2 && code <= 25);
}

static uint8_t select_from(enum selector selector, uint8_t value, uint8_t limit, code_set allowed)
{
    return rate_select((struct constraint){selector, value}, limit, allowed);
}

static void check_selection(void)
{
    CHECK_EQUAL(select_from(SELECT_LESS, RATE_25, RATE_800, CODES_ALL), RATE_30);
    CHECK_EQUAL(select_from(SELECT_LESS, RATE_2_5, RATE_800, CODES_ALL), RATE_NONE);
    CHECK_EQUAL(select_from(SELECT_GREATER, RATE_120, RATE_100, CODES_ALL), RATE_100);
    CHECK_EQUAL(select_from(SELECT_EXACTLY, RATE_56, RATE_50, CODES_ALL), RATE_NONE);
    CHECK_EQUAL(select_from(SELECT_BEST, 0, RATE_1600, rates_up_to_code(63)), RATE_1600);
    CHECK_EQUAL(select_from(SELECT_BEST, 0, RATE_1600, rates_up_to_code(40)), RATE_1600);
    CHECK_EQUAL(select_from(SELECT_BEST, 0, RATE_28, rates_up_to_code(18)), RATE_25);
    CHECK_EQUAL(select_from(SELECT_BEST, 0, RATE_50, rates_up_to_code(18)), RATE_60);
    CHECK_EQUAL(select_from(SELECT_BEST, 0, RATE_800, rates_up_to_code(18)), RATE_300);
    CHECK_EQUAL(select_from(SELECT_BEST, 0, RATE_28, rates_known_to(0, 0)), RATE_30);
    CHECK_EQUAL(select_from(SELECT_BEST, 0, RATE_800, rates_known_to(1 << 14, 1 << 5)), RATE_600);
}

static void check_link_modes(void)
{
    /* Bytes 35, 62 and 56 of PortInfo. A faster field overrides the slower ones. */
    static const uint8_t bytes[][3] = {
        [SPEED_SDR] = {0x10},       [SPEED_DDR] = {0x20},       [SPEED_QDR] = {0x40},
        [SPEED_FDR10] = {0x40},     [SPEED_FDR] = {0x40, 0x10}, [SPEED_EDR] = {0x10, 0x20},
        [SPEED_HDR] = {0x40, 0x40}, [SPEED_NDR] = {0x40, 0x80}, [SPEED_XDR] = {0x40, 0x80, 0x20},
    };
    static const uint8_t widths[] = {1, 16, 2, 4, 8};

    for (unsigned speed = SPEED_SDR; speed <= SPEED_XDR; speed++)
        for (size_t i = 0; i < COUNT_OF(widths); i++) {
            uint8_t info[PORT_INFO_SIZE] = {[31] = widths[i],
                                            [35] = bytes[speed][0],
                                            [62] = bytes[speed][1],
                                            [56] = bytes[speed][2]};
            struct speed_source port = {info, 1 << 14, 1 << 11,
                                        speed == SPEED_FDR10 ? VENDOR_SPEED_ACTIVE : 0};
            struct link_mode mode = link_mode_active(&port);

            CHECK_EQUAL(mode.speed, speed);
            CHECK_EQUAL(mode.lanes, all_lanes[i]);
            CHECK_EQUAL(rate_of_link(mode), code_of_link[speed][i]);

            /* Without the capabilities, the newer fields are reserved bits. */
            port.capabilities = port.capabilities2 = 0;
            CHECK_EQUAL(link_mode_active(&port).speed < SPEED_FDR, true);
        }
}

void check_rates(void)
{
    check_order();
    check_selection();
    check_link_modes();
}
