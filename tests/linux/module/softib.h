/*
 * What crosses /dev/softib, between the software adapters and the program that is their fabric.
 * Each read or write is one message: a header, then the body that its type names.
 */
#pragma once

#include <linux/types.h>

#define SOFTIB_CARDS 32 /* libibumad lists no more */
#define SOFTIB_PORTS 2
#define SOFTIB_PKEYS 128
#define SOFTIB_MTU 4096
#define SOFTIB_GRH_SIZE 40

enum softib_type {
    SOFTIB_PACKET,       /* either way: a route, then the payload */
    SOFTIB_LOCAL_SMP,    /* to the fabric: an SMP for the port itself; back: its answer, or none */
    SOFTIB_CAPABILITIES, /* to the fabric */
    SOFTIB_STATE,        /* from the fabric */
    SOFTIB_PLUG,         /* from the fabric: a card. Once it is done, back with an errno */
    SOFTIB_UNPLUG,       /* likewise, but from the fabric with no body */
};

struct softib_header {
    __u16 type;
    __u16 card;
    __u32 port; /* from 1, also where the type is about the whole card */
};

/* The headers of an unreliable datagram. */
struct softib_route {
    __u32 source_qp, qp, qkey;
    __u16 slid, dlid, pkey;
    __u8 sl, has_grh;
    __u8 grh[SOFTIB_GRH_SIZE];
};

struct softib_capabilities {
    __u32 set, clear;
};

/* In the order in which they are raised, when they come together. */
enum softib_event {
    SOFTIB_PORT_DOWN,
    SOFTIB_LID_CHANGE,
    SOFTIB_GID_CHANGE,
    SOFTIB_PKEY_CHANGE,
    SOFTIB_REREGISTER,
    SOFTIB_PORT_ACTIVE,
    SOFTIB_EVENTS,
};

/* What a driver would ask the firmware. The codes are PortInfo's, but `speed` is the verbs'. */
struct softib_state {
    __u64 gid_prefix, guid;
    __u32 capabilities;
    __u32 events; /* a bit for each that this change raises */
    __u16 lid, sm_lid, speed;
    __u8 state, physical_state, lmc, sm_sl, width, mtu, mtu_cap, vl_cap, subnet_timeout;
    __u16 pkeys[SOFTIB_PKEYS];
};

struct softib_card {
    __u64 guid;
    __u8 ports;
    __u8 requires_grh; /* as a virtual function's ports do */
    char name[20];
};

struct softib_message {
    struct softib_header header;
    union {
        struct {
            struct softib_route route;
            __u8 payload[SOFTIB_MTU];
        } packet;
        __u8 smp[256];
        struct softib_capabilities capabilities;
        struct softib_state state;
        struct softib_card card;
        __s32 error;
    };
};
