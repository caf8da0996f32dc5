/* Link widths and speeds, as PortInfo reports them. */
#pragma once

#include "smd/ib/attributes.h"

/* In order of data rate. */
enum lane_speed {
    SPEED_NONE,
    SPEED_SDR,
    SPEED_DDR,
    SPEED_QDR,
    SPEED_FDR10,
    SPEED_FDR,
    SPEED_EDR,
    SPEED_HDR,
    SPEED_NDR,
    SPEED_XDR,
};

#define LANES_MAX 12

struct link_mode {
    enum lane_speed speed;
    uint8_t lanes; /* 1, 2, 4, 8 or 12; 0 if unknown */
};

/* What a vendor's attribute said of its own speed, which is FDR10. */
enum {
    VENDOR_SPEED_SUPPORTED = 1,
    VENDOR_SPEED_ENABLED = 2,
    VENDOR_SPEED_ACTIVE = 4,
};

/* A port as far as speed goes. On a switch the two masks are port 0's. */
struct speed_source {
    const uint8_t *port_info;
    uint32_t capabilities;
    uint16_t capabilities2;
    uint8_t vendor_speed;
};

struct link_mode link_mode_active(const struct speed_source *port);

/* The fastest and widest mode that both ends support. */
struct link_mode link_mode_best(const struct speed_source *a, const struct speed_source *b);

/* Data rate in Mb/s, after line coding. */
uint32_t link_mode_mbps(struct link_mode mode);

/* "HDR", for example. */
const char *lane_speed_name(enum lane_speed speed);

/* "4x HDR", for example. */
struct mode_name {
    char text[16];
};
struct mode_name link_mode_name(struct link_mode mode);
