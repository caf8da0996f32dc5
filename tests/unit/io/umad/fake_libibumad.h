/*
 * Stands in for libibumad and the kernel behind it, with the rules that ibsim lacks: large
 * messages, GRHs, one owner for each class, several devices, and their removal.
 */
#pragma once

#include <infiniband/umad.h>

#include "base/base.h"

struct kernel_port {
    const char *device;
    uint64_t guid;
    const char *link_layer;
    int number;
    bool sm_disabled;
    bool link_up;
};

struct kernel_agent {
    char device[UMAD_CA_NAME_LEN];
    int version, rmpp;
    unsigned long methods; /* the low ones */
};

struct kernel_sent {
    ib_user_mad_t *umad;
    int size, timeout_ms, retries;
    int agent;
};

/* At most one port for each device. */
void kernel_reset(const struct kernel_port *list, size_t count);

/* NULL if nobody has registered the class. */
const struct kernel_agent *kernel_agent(uint8_t class);
const struct kernel_sent *kernel_last_sent(uint8_t class);

/* Queues a MAD for the agent of its class. */
void kernel_deliver(const ib_user_mad_t *header, const uint8_t *mad, size_t size);
size_t kernel_unread(uint8_t class);

void kernel_remove_device(void);
