#include "smd/features/partitions/sa_records.h"

#include "smd/features/partitions/partitions.h"
#include "smd/sa/query.h"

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

    uint8_t *answer = query_offer(query, record, unless_switch(port, SA_BIT(PKR_HAS_PORT)));
    if (answer)
        memcpy(SA_AT(answer, PKR_BLOCK), &block, sizeof(block));
}

static void offer_pkey_table(struct query *query, const struct port *port)
{
    for (uint16_t block = 0; block * PKEYS_PER_BLOCK < port->pkey_count; block++)
        offer_pkey_block(query, port, block);
}

static uint16_t read_pkey_tables(struct query *query)
{
    return query->trusted ? query_scan_topology(query) : SA_INVALID;
}

/* Partitions are the first feature to grant any, so the set is still empty. */
static void add_pkeys(const struct fabric *fabric, uint64_t port_guid, struct pkey_set *set)
{
    struct policy_port subject = policy_port_of(fabric, port_guid);

    policy_port_pkeys(fabric->policy, &subject, set);
}

static bool grants(const struct fabric *fabric, uint64_t port_guid, uint16_t pkey)
{
    struct policy_port subject = policy_port_of(fabric, port_guid);

    return policy_membership(fabric->policy, &subject, pkey) != MEMBER_NONE;
}

static const struct sa_record pkey_table_record = {
    .layout = SA_LAYOUT(SA_PKEY_TABLE_RECORD, BLOCK_RECORD_SIZE, pkey_table_components),
    .get = read_pkey_tables,
    .offer_port = offer_pkey_table,
};

const struct sa_extension partitions_sa = {
    .records = LIST_OF(sa_record, &pkey_table_record),
    .add_pkeys = add_pkeys,
    .grants = grants,
};
