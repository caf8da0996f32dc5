/* The terms of a path: what its links, the partitions, the QoS policy and the request all allow. */
#pragma once

#include "smd/features/paths/walker.h"
#include "smd/sa/access.h"

struct path_terms {
    uint16_t pkey;
    uint8_t rate, mtu, lifetime, sl;
    bool reversible;
};

/* `wanted` is a PathRecord, of which `mask` says what counts. */
struct path_request {
    const struct fabric *fabric;
    const uint8_t *wanted;
    uint64_t mask;
    const struct port *source, *destination;
    struct pkeys source_pkeys, destination_pkeys;
};

/* Returns NULL, or why there are no such terms. */
const char *path_terms_settle(const struct path_request *request, const struct walk *walk,
                              struct path_terms *terms);
