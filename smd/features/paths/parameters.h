/* What a path's links, the partitions, the QoS policy and the request all allow. */
#pragma once

#include "smd/features/paths/tracer.h"

/* `wanted` is a PathRecord, of which `mask` says what counts. */
struct path_request {
    const struct fabric *fabric;
    const uint8_t *wanted;
    uint64_t mask;
    struct way way;
};

struct path_parameters {
    uint16_t pkey;
    uint8_t rate, mtu, lifetime, sl;
    bool reversible;
};

/* For a way that was followed. Returns NULL, or why there is no path. */
const char *path_parameters_choose(const struct path_request *request,
                                   struct path_parameters *parameters);
