/* Subnet management packets: directed routes, requests and replies. */
#pragma once

#include "smd/ib/mad.h"

#define SMP_DATA_OFFSET 64
#define SMP_DATA_SIZE 64
#define SMP_PATH_OFFSET 128
#define SMP_RETURN_PATH_OFFSET 192
#define SMP_HOPS_MAX 63

enum {
    SMP_DIRECTION = IB_FIELD(32, 1),
    SMP_STATUS = IB_FIELD(33, 15),
    SMP_HOP_POINTER = IB_FIELD(48, 8),
    SMP_HOP_COUNT = IB_FIELD(56, 8),
    SMP_M_KEY = IB_FIELD(192, 64),
    SMP_DR_SLID = IB_FIELD(256, 16),
    SMP_DR_DLID = IB_FIELD(272, 16),
};

/* `port[1]` to `port[hops]` are the exits, as on the wire. No hops means the local port. */
struct dr_path {
    uint8_t hops;
    uint8_t port[SMP_HOPS_MAX + 1];
};

struct smp_request {
    struct dr_path path;
    uint8_t method;
    uint16_t attribute;
    uint32_t modifier;
    uint64_t m_key;
    uint8_t data[SMP_DATA_SIZE];
    bool slow; /* a switch may take most of a second over it */
};

/* Returns false, and changes nothing, if the path is full. */
bool dr_path_append(struct dr_path *path, uint8_t port);

/* Sends a directed-route request. */
void smp_send(const struct mad_sender *sender, const struct smp_request *request, uint32_t tid,
              unsigned timeout_ms);

/* Answers a Get or Set of either SMP class. Without `data`, the request's own is returned. */
void smp_reply(const struct mad_sender *sender, const struct mad_in *request, uint16_t status,
               const uint8_t *data);
