#include "smd/features/qos/sa_records.h"

#include "smd/features/qos/settings.h"
#include "smd/sa/query.h"

/* The two QoS tables are read only while `qos` is on. Otherwise their records hold zeros. */
static const struct port_qos *qos_of(const struct port *port)
{
    static const struct port_qos unread;

    return port->qos ? port->qos : &unread;
}

static void offer_sl_to_vl(struct query *query, const struct port *port)
{
    uint8_t record[SL_TO_VL_RECORD_SIZE] = {0};

    ib_set(record, RECORD_LID, port_lid(port));
    ib_set(record, SLR_OUT_PORT, switch_of(port) ? port->number : 0);
    memcpy(SA_AT(record, SLR_TABLE), qos_of(port)->sl_to_vl, SL_TO_VL_SIZE);
    for (unsigned in = 0; in <= (switch_of(port) ? port->node->port_count : 0); in++) {
        ib_set(record, SLR_IN_PORT, in);
        query_offer(query, record,
                    unless_switch(port, SA_BIT(SLR_HAS_IN_PORT) | SA_BIT(SLR_HAS_OUT_PORT)));
    }
}

static void offer_vl_arbitration(struct query *query, const struct port *port)
{
    uint8_t record[BLOCK_RECORD_SIZE] = {0};

    ib_set(record, RECORD_LID, port_lid(port));
    ib_set(record, VLR_PORT, port->number);
    for (unsigned block = 0; block < VL_ARBITRATION_BLOCKS; block++) {
        ib_set(record, VLR_BLOCK, block + 1);
        memcpy(SA_AT(record, RECORD_BLOCK_DATA), qos_of(port)->vl_arbitration[block],
               SMP_DATA_SIZE);
        query_offer(query, record, unless_switch(port, SA_BIT(VLR_HAS_PORT)));
    }
}

static struct sa_capabilities capabilities(const struct policy *policy)
{
    return (struct sa_capabilities){0, qos_settings(policy)->qos ? SA_CAP2_QOS : 0};
}

static const struct sa_record sl_to_vl_record = {
    .layout = SA_LAYOUT(SA_SL_TO_VL_RECORD, SL_TO_VL_RECORD_SIZE, sl_to_vl_components),
    .get = query_scan_topology,
    .offer_port = offer_sl_to_vl,
};

static const struct sa_record vl_arbitration_record = {
    .layout = SA_LAYOUT(SA_VL_ARBITRATION_RECORD, BLOCK_RECORD_SIZE, vl_arbitration_components),
    .get = query_scan_topology,
    .offer_port = offer_vl_arbitration,
};

const struct sa_extension qos_sa = {
    .records = LIST_OF(sa_record, &sl_to_vl_record, &vl_arbitration_record),
    .capabilities = capabilities,
};
