#include "smd/ib/speed.h"

#include <stdio.h>

static const struct {
    const char *name;
    uint32_t mbps;
} speeds[] = {
    [SPEED_NONE] = {"unknown", 0}, [SPEED_SDR] = {"SDR", 2000},      [SPEED_DDR] = {"DDR", 4000},
    [SPEED_QDR] = {"QDR", 8000},   [SPEED_FDR10] = {"FDR10", 10000}, [SPEED_FDR] = {"FDR", 13636},
    [SPEED_EDR] = {"EDR", 25000},  [SPEED_HDR] = {"HDR", 50000},     [SPEED_NDR] = {"NDR", 100000},
    [SPEED_XDR] = {"XDR", 200000},
};

/* Gathers the three speed fields and FDR10 into one set, with a bit for each lane_speed. */
static unsigned speed_set(const struct speed_source *port, ib_field legacy, ib_field extended,
                          ib_field extended2, uint8_t vendor_bit)
{
    unsigned set = (unsigned)(ib_get(port->port_info, legacy) & 7) << SPEED_SDR;

    if (port->vendor_speed & vendor_bit)
        set |= 1U << SPEED_FDR10;
    if (port->capabilities & CAP_EXTENDED_SPEEDS)
        set |= (unsigned)ib_get(port->port_info, extended) << SPEED_FDR;
    if (port->capabilities2 & CAP2_EXTENDED_SPEEDS2)
        set |= (unsigned)(ib_get(port->port_info, extended2) & 1) << SPEED_XDR;
    return set;
}

static enum lane_speed fastest(unsigned set)
{
    return set ? (enum lane_speed)(31 - __builtin_clz(set)) : SPEED_NONE;
}

static uint8_t widest(uint64_t widths)
{
    static const struct {
        uint8_t bit, lanes;
    } order[] = {{8, 12}, {4, 8}, {2, 4}, {16, 2}, {1, 1}};

    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (widths & order[i].bit)
            return order[i].lanes;
    return 0;
}

struct link_mode link_mode_active(const struct speed_source *port)
{
    return (struct link_mode){
        .speed = fastest(speed_set(port, PI_SPEED_ACTIVE, PI_SPEED_EXT_ACTIVE, PI_SPEED_EXT2_ACTIVE,
                                   VENDOR_SPEED_ACTIVE)),
        .lanes = widest(ib_get(port->port_info, PI_WIDTH_ACTIVE)),
    };
}

static unsigned supported_speeds(const struct speed_source *port)
{
    return speed_set(port, PI_SPEED_SUPPORTED, PI_SPEED_EXT_SUPPORTED, PI_SPEED_EXT2_SUPPORTED,
                     VENDOR_SPEED_SUPPORTED);
}

struct link_mode link_mode_best(const struct speed_source *a, const struct speed_source *b)
{
    return (struct link_mode){
        .speed = fastest(supported_speeds(a) & supported_speeds(b)),
        .lanes = widest(ib_get(a->port_info, PI_WIDTH_SUPPORTED) &
                        ib_get(b->port_info, PI_WIDTH_SUPPORTED)),
    };
}

uint32_t link_mode_mbps(struct link_mode mode)
{
    return speeds[mode.speed].mbps * mode.lanes;
}

const char *lane_speed_name(enum lane_speed speed)
{
    return speeds[speed].name;
}

struct mode_name link_mode_name(struct link_mode mode)
{
    struct mode_name name;

    snprintf(name.text, sizeof(name.text), "%ux %s", mode.lanes, lane_speed_name(mode.speed));
    return name;
}
