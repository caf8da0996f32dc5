#include "smd/sa/topology_records.h"

#include "base/compare.h"
#include "smd/sa/query.h"
#include "smd/sa/state.h"

#define MANAGERS_MAX 64
#define LEGACY_QDR 4
/* About a second: the longest that a write waits for a standby that has gone silent. */
#define RESPONSE_TIME_CODE 18

static uint16_t read_class_port_info(struct query *query)
{
    uint8_t *info = query_append(query);
    uint32_t mask = SA_CAP_MASK_MATCH;
    uint32_t mask2 = SA_CAP2_FULL_PORT_INFO | SA_CAP2_EXTENDED_SPEEDS | SA_CAP2_MASK2_MATCH |
                     SA_CAP2_WIDTH_2X | SA_CAP2_HDR | SA_CAP2_NDR;

    FOR_EACH_EXTENSION (feature, capabilities) {
        struct sa_capabilities added = feature->sa->capabilities(query->fabric->policy);

        mask |= added.mask;
        mask2 |= added.mask2;
    }
    ib_set(info, CPI_BASE_VERSION, 1);
    ib_set(info, CPI_CLASS_VERSION, SA_CLASS_VERSION);
    ib_set(info, CPI_CAPABILITIES, mask);
    ib_set(info, CPI_CAPABILITIES2, mask2);
    ib_set(info, CPI_RESPONSE_TIME, RESPONSE_TIME_CODE);
    ib_set(info, CPI_REDIRECT_QP, 1);
    ib_set(info, CPI_REDIRECT_QKEY, SA_QKEY);
    ib_set(info, CPI_TRAP_QKEY, SA_QKEY);
    return SA_OK;
}

static void offer_node(struct query *query, const struct node *node)
{
    for (unsigned i = 0; i <= node->port_count; i++) {
        const struct port *port = &node->ports[i];
        if (!port_is_end(port) || !query_sees(query, port))
            continue;

        uint8_t record[NODE_RECORD_SIZE] = {0};
        ib_set(record, RECORD_LID, port_lid(port));
        memcpy(record + RECORD_INFO, node->info, NODE_INFO_SIZE);
        ib_set(record + RECORD_INFO, NI_PORT_GUID, port->guid);
        ib_set(record + RECORD_INFO, NI_LOCAL_PORT, i);
        memcpy(SA_AT(record, NR_DESCRIPTION), node->description, NODE_DESCRIPTION_SIZE);
        query_offer(query, record, 0);
    }
}

static uint16_t read_nodes(struct query *query)
{
    const struct topology *topology = query->fabric->topology;
    const uint8_t *info = query->wanted + RECORD_INFO;

    if (query_names(query, RECORD_HAS_LID) ||
        !(query_names(query, NR_HAS_GUID) || query_names(query, NR_HAS_PORT_GUID)))
        return query_scan_topology(query);

    const struct port *port = topology_port(topology, ib_get(info, NI_PORT_GUID));
    const struct node *node = port ? port->node : NULL;
    if (query_names(query, NR_HAS_GUID))
        node = topology_node(topology, ib_get(info, NI_GUID));
    if (node)
        offer_node(query, node);
    return SA_OK;
}

/* A client from before extended speeds would otherwise read what the old fields were left at. */
static void show_as_qdr(uint8_t *info)
{
    static const ib_field fields[] = {PI_SPEED_SUPPORTED, PI_SPEED_ENABLED, PI_SPEED_ACTIVE};

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        ib_set(info, fields[i], ib_get(info, fields[i]) | LEGACY_QDR);
}

static void offer_port_info(struct query *query, const struct port *port)
{
    uint64_t options = query_names(query, PIR_HAS_OPTIONS) ? ib_get(query->wanted, PIR_OPTIONS) : 0;
    uint8_t record[PORT_INFO_RECORD_SIZE] = {0}, *info = record + RECORD_INFO;
    struct speed_source speeds = port_speed_source(port);

    ib_set(record, RECORD_LID, port_lid(port));
    ib_set(record, PIR_PORT, port->number);
    ib_set(record, PIR_OPTIONS, options);
    memcpy(info, port->info, PORT_INFO_SIZE);
    ib_set(info, PI_M_KEY,
           query->privileged && port_is_end(port) ? query->fabric->policy->m_key : 0);
    if (!(options & PIR_OPTION_EXTENDED) && link_mode_active(&speeds).speed >= SPEED_FDR)
        show_as_qdr(info);
    query_offer(query, record, 0);
}

static void offer_switch_info(struct query *query, const struct node *node)
{
    uint8_t record[SWITCH_INFO_RECORD_SIZE] = {0};

    if (node->type != NODE_SWITCH || !query_sees(query, node->ports))
        return;
    ib_set(record, RECORD_LID, port_lid(node->ports));
    memcpy(record + RECORD_INFO, node->switch_info, SWITCH_INFO_SIZE);
    query_offer(query, record, 0);
}

static void offer_link(struct query *query, const struct port *port)
{
    uint8_t record[LINK_RECORD_SIZE] = {0};

    if (!port->peer || !query_sees(query, port->peer))
        return;
    ib_set(record, RECORD_LID, port_lid(port));
    ib_set(record, LR_FROM_PORT, port->number);
    ib_set(record, LR_TO_PORT, port->peer->number);
    ib_set(record, LR_TO_LID, port_lid(port->peer));
    query_offer(query, record, 0);
}

static uint16_t read_links(struct query *query)
{
    if (query_names(query, LR_HAS_TO_LID) && !query_settle_lid(query, LR_TO_LID))
        return SA_OK;
    return query_scan_topology(query);
}

static int by_port_guid(const void *a, const void *b)
{
    const struct sa_manager *first = a, *second = b;

    return COMPARE(first->port_guid, second->port_guid);
}

/* SM_Key is never shown. ActCount is left at 0, because every node must give the same answer. */
static uint16_t read_sm_infos(struct query *query)
{
    const struct sa_env *env = &query->sa->env;
    struct sa_manager managers[MANAGERS_MAX];
    size_t count =
        env->list_managers ? env->list_managers(env->context, managers, MANAGERS_MAX) : 0;

    qsort(managers, count, sizeof(*managers), by_port_guid);
    query_settle_lid(query, RECORD_LID);
    for (size_t i = 0; i < count; i++) {
        const struct port *port = topology_port(query->fabric->topology, managers[i].port_guid);
        if (!port || !query_sees(query, port))
            continue;

        uint8_t record[SM_INFO_RECORD_SIZE] = {0};
        ib_set(record, RECORD_LID, port_lid(port));
        ib_set(record + RECORD_INFO, SMI_GUID, port->guid);
        ib_set(record + RECORD_INFO, SMI_PRIORITY, managers[i].priority);
        ib_set(record + RECORD_INFO, SMI_STATE, managers[i].state);
        query_offer(query, record, 0);
    }
    return SA_OK;
}

static const struct sa_record class_port_info_record = {
    .layout = {.attribute = SA_CLASS_PORT_INFO, .size = CLASS_PORT_INFO_SIZE},
    .get = read_class_port_info,
};

static const struct sa_record node_record = {
    .layout = SA_LAYOUT(SA_NODE_RECORD, NODE_RECORD_SIZE, node_components),
    .get = read_nodes,
    .offer_node = offer_node,
};

static const struct sa_record port_info_record = {
    .layout = SA_LAYOUT(SA_PORT_INFO_RECORD, PORT_INFO_RECORD_SIZE, port_info_components),
    .get = query_scan_topology,
    .offer_port = offer_port_info,
};

static const struct sa_record switch_info_record = {
    .layout = SA_LAYOUT(SA_SWITCH_INFO_RECORD, SWITCH_INFO_RECORD_SIZE, switch_info_components),
    .get = query_scan_topology,
    .offer_node = offer_switch_info,
};

static const struct sa_record sm_info_record = {
    .layout = SA_LAYOUT(SA_SM_INFO_RECORD, SM_INFO_RECORD_SIZE, sm_info_components),
    .get = read_sm_infos,
};

static const struct sa_record link_record = {
    .layout = SA_LAYOUT(SA_LINK_RECORD, LINK_RECORD_SIZE, link_components),
    .get = read_links,
    .offer_port = offer_link,
};

const struct sa_extension topology_sa = {
    .records = LIST_OF(sa_record, &class_port_info_record, &node_record, &port_info_record,
                       &switch_info_record, &sm_info_record, &link_record),
};
