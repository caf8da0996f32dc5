#include "smd/fabric/records.h"

#include "smd/fabric/aliases.h"
#include "smd/fabric/cluster.h"
#include "smd/fabric/events.h"
#include "smd/fabric/forwarding.h"
#include "smd/fabric/groups.h"
#include "smd/fabric/lids.h"
#include "smd/fabric/notices.h"
#include "smd/fabric/operations.h"
#include "smd/fabric/policy.h"
#include "smd/fabric/quarantines.h"
#include "smd/fabric/receipts.h"
#include "smd/fabric/services.h"
#include "smd/fabric/subscriptions.h"
#include "smd/fabric/topology.h"
#include "smd/fabric/trees.h"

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
