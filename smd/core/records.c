#include "smd/core/records.h"

#include "smd/core/cluster.h"
#include "smd/core/policy.h"
#include "smd/features/aliases/aliases.h"
#include "smd/features/cluster/operations.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/trees.h"
#include "smd/features/history/events.h"
#include "smd/features/lids/lids.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/quarantine/quarantines.h"
#include "smd/features/reports/notices.h"
#include "smd/features/reports/subscriptions.h"
#include "smd/features/services/services.h"
#include "smd/sa/receipts.h"
#include "smd/topology/topology.h"

const struct table *const all_tables[] = {
    &policy_table,
    &previous_policy_table,
    &cluster_nodes_table,
    &doubt_table,
    &events_table,
    &operations_table,
    &lids_table,
    &topology_nodes_table,
    &quarantines_table,
    &lfts_table,
    &routing_table,
    &trees_table,
    &unsettled_trees_table,
    &groups_table,
    &members_table,
    &services_table,
    &subscriptions_table,
    &aliases_table,
    &notices_table,
    &receipts_table,
    NULL,
};

void *record_take(const ProtobufCMessage *value)
{
    const ProtobufCMessageDescriptor *type = value->descriptor;
    void *taken = xmemdup(value, type->sizeof_message);

    protobuf_c_message_init(type, (ProtobufCMessage *)value);
    return taken;
}
