/* Records of the tables in switches and ports, one for each block. */
#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/trees.h"
#include "smd/sa/handlers.h"

static bool sees_switch(const struct query *query, const struct node *node)
{
    return node->type == NODE_SWITCH && query_sees(query, node->ports);
}

/* The port number is reserved in the records of an adapter, whose LID names the port. */
static uint64_t unless_switch(const struct node *node, uint64_t components)
{
    return node->type == NODE_SWITCH ? 0 : components;
}

static void offer_lft(struct query *query, const struct node *node)
{
    if (!sees_switch(query, node))
        return;

    const struct lft *lft = forwarding_table(query->fabric, node->guid);
    uint8_t record[BLOCK_RECORD_SIZE] = {0};
    ib_set(record, RECORD_LID, port_lid(node->ports));
    for (unsigned block = 0; block < lft->lid_count / LIDS_PER_BLOCK; block++) {
        ib_set(record, LFTR_BLOCK, block);
        memcpy(SA_AT(record, RECORD_BLOCK_DATA), lft_block(lft, block), SMP_DATA_SIZE);
        query_offer(query, record, 0);
    }
}

uint16_t read_lfts(struct query *query)
{
    return query_scan_nodes(query, offer_lft);
}

static void offer_mft(struct query *query, const struct node *node)
{
    if (!sees_switch(query, node))
        return;

    unsigned capacity = (unsigned)ib_get(node->switch_info, SI_MULTICAST_CAP);
    unsigned blocks =
        MIN(trees_block_count(query->fabric), (capacity + MLIDS_PER_BLOCK - 1) / MLIDS_PER_BLOCK);
    uint8_t record[BLOCK_RECORD_SIZE] = {0};
    ib_set(record, RECORD_LID, port_lid(node->ports));
    for (unsigned block = 0; block < blocks; block++)
        for (unsigned position = 0; position <= node->port_count / PORTS_PER_POSITION; position++) {
            ib_set(record, MFTR_BLOCK, block);
            ib_set(record, MFTR_POSITION, position);
            trees_block(query->fabric, node->guid, block, position,
                        SA_AT(record, RECORD_BLOCK_DATA));
            query_offer(query, record, 0);
        }
}

uint16_t read_mfts(struct query *query)
{
    return query_scan_nodes(query, offer_mft);
}

/*
 * The specification has the block number in network order, and saquery asks in that order. But it
 * prints the answer's without converting it, because OpenSM answers in host order.
 */
static void offer_pkey_block(struct query *query, const struct port *port, uint16_t block)
{
    uint8_t record[BLOCK_RECORD_SIZE] = {0};
    unsigned first = block * PKEYS_PER_BLOCK;

    ib_set(record, RECORD_LID, port_lid(port));
    ib_set(record, PKR_BLOCK, block);
    ib_set(record, PKR_PORT, port->number);
    for (unsigned i = 0; i < PKEYS_PER_BLOCK && first + i < port->pkey_count; i++)
        ib_set(SA_AT(record, RECORD_BLOCK_DATA), IB_FIELD(16 * i, 16), port->pkeys[first + i]);

    uint8_t *answer = query_offer(query, record, unless_switch(port->node, SA_BIT(PKR_HAS_PORT)));
    if (answer)
        memcpy(SA_AT(answer, PKR_BLOCK), &block, sizeof(block));
}

static void offer_pkey_tables(struct query *query, const struct node *node)
{
    for (unsigned i = 0; i <= node->port_count; i++) {
        const struct port *port = &node->ports[i];
        if (!query_sees(query, port))
            continue;

        for (uint16_t block = 0; block * PKEYS_PER_BLOCK < port->pkey_count; block++)
            offer_pkey_block(query, port, block);
    }
}

uint16_t read_pkey_tables(struct query *query)
{
    return query->trusted ? query_scan_nodes(query, offer_pkey_tables) : SA_INVALID;
}

/* The two QoS tables are read only while `qos` is on. Otherwise their records hold zeros. */
static const struct port_qos *qos_of(const struct port *port)
{
    static const struct port_qos unread;

    return port->qos ? port->qos : &unread;
}

static void offer_sl_to_vls(struct query *query, const struct node *node)
{
    bool is_switch = node->type == NODE_SWITCH;

    for (unsigned out = 0; out <= node->port_count; out++) {
        const struct port *port = &node->ports[out];
        if (!query_sees(query, port))
            continue;

        uint8_t record[SL_TO_VL_RECORD_SIZE] = {0};
        ib_set(record, RECORD_LID, port_lid(port));
        ib_set(record, SLR_OUT_PORT, is_switch ? out : 0);
        memcpy(SA_AT(record, SLR_TABLE), qos_of(port)->sl_to_vl, SL_TO_VL_SIZE);
        for (unsigned in = 0; in <= (is_switch ? node->port_count : 0); in++) {
            ib_set(record, SLR_IN_PORT, in);
            query_offer(query, record,
                        unless_switch(node, SA_BIT(SLR_HAS_IN_PORT) | SA_BIT(SLR_HAS_OUT_PORT)));
        }
    }
}

uint16_t read_sl_to_vls(struct query *query)
{
    return query_scan_nodes(query, offer_sl_to_vls);
}

static void offer_vl_arbitrations(struct query *query, const struct node *node)
{
    for (unsigned i = 0; i <= node->port_count; i++) {
        const struct port *port = &node->ports[i];
        if (!query_sees(query, port))
            continue;

        uint8_t record[BLOCK_RECORD_SIZE] = {0};
        ib_set(record, RECORD_LID, port_lid(port));
        ib_set(record, VLR_PORT, i);
        for (unsigned block = 0; block < VL_ARBITRATION_BLOCKS; block++) {
            ib_set(record, VLR_BLOCK, block + 1);
            memcpy(SA_AT(record, RECORD_BLOCK_DATA), qos_of(port)->vl_arbitration[block],
                   SMP_DATA_SIZE);
            query_offer(query, record, unless_switch(node, SA_BIT(VLR_HAS_PORT)));
        }
    }
}

uint16_t read_vl_arbitrations(struct query *query)
{
    return query_scan_nodes(query, offer_vl_arbitrations);
}
