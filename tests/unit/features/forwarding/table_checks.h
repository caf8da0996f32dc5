/* Between the rig and its checks. */
#pragma once

#include "tests/unit/features/forwarding/forwarder_rig.h"

static inline bool is_switch(const struct model_node *node)
{
    return node->type == NODE_SWITCH;
}

static inline bool is_present(const struct forwarder_rig *rig, const struct model_node *node)
{
    return !node->off && model_same_subnet(rig->port, &node->ports[is_switch(node) ? 0 : 1]);
}

/* The model's `after_set`: the write was announced in the log, and closes no loop. */
void forwarder_check_write(void *rig, const struct model_smp *smp);
