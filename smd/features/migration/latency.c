#include "smd/features/migration/latency.h"

struct device_kind *latencies_kind_of(struct latencies *latencies, const struct node *node)
{
    struct device_kind new = {.type = node->type,
                              .vendor_id = (uint32_t)ib_get(node->info, NI_VENDOR_ID),
                              .device_id = (uint16_t)ib_get(node->info, NI_DEVICE_ID)};

    for (struct device_kind *kind = latencies->kinds; kind < latencies->kinds + latencies->count;
         kind++)
        if (kind->type == new.type && kind->vendor_id == new.vendor_id &&
            kind->device_id == new.device_id)
            return kind;
    if (latencies->count < DEVICE_KINDS_MAX)
        latencies->kinds[latencies->count++] = new;
    return &latencies->kinds[latencies->count - 1];
}

usec_t latencies_estimate(const struct latencies *latencies, unsigned at_once, usec_t timeout)
{
    double time = 0, needed = 0;

    for (size_t i = 0; i < latencies->count; i++) {
        const struct device_kind *kind = &latencies->kinds[i];
        double spent = (double)kind->total + (double)(kind->asked - kind->answered) * timeout;

        time += kind->answered ? spent / kind->answered * kind->needed : spent;
        needed += kind->needed;
    }
    return needed > 0 ? (usec_t)(time * (1 + latencies->needed_unplaced / needed) / at_once) : 0;
}
