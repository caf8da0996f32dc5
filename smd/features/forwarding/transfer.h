/* Reads or writes one block of a switch's table, and makes sure of an unanswered write. */
#pragma once

#include "smd/features/forwarding/switches.h"

/* One that has ended. */
struct transfer {
    uint32_t at;                /* as it was given */
    struct switch_state *state; /* NULL if the switch has left */
    const struct smp_request *request;
    const uint8_t *data; /* NULL if it failed */
};

typedef void transfer_done(void *context, const struct transfer *transfer);

struct transfer_client {
    struct switches *switches;
    void *context;
    transfer_done *done;
};

/*
 * Reads a block, or with `data` writes it. The client hears once. Returns false, and the client
 * hears nothing, if the switch is silent, gone or out of reach, or would drop the request.
 */
bool transfer_start(struct transfer_client *client, uint64_t guid, uint32_t at, uint16_t attribute,
                    uint32_t modifier, const uint8_t *data);
