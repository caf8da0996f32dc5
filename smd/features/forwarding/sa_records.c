#include "smd/features/forwarding/sa_records.h"

#include "smd/features/forwarding/lfts.h"
#include "smd/features/forwarding/settings.h"
#include "smd/features/forwarding/trees.h"
#include "smd/sa/query.h"

static bool sees_switch(const struct query *query, const struct node *node)
{
    return node->type == NODE_SWITCH && query_sees(query, node->ports);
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

static struct sa_capabilities capabilities(const struct policy *policy)
{
    return (struct sa_capabilities){
        0, forwarding_settings(policy)->use_mfttop ? SA_CAP2_MULTICAST_TOP : 0};
}

static const struct sa_record lft_record = {
    .layout = SA_LAYOUT(SA_LFT_RECORD, BLOCK_RECORD_SIZE, lft_components),
    .get = query_scan_topology,
    .offer_node = offer_lft,
};

static const struct sa_record mft_record = {
    .layout = SA_LAYOUT(SA_MFT_RECORD, BLOCK_RECORD_SIZE, mft_components),
    .get = query_scan_topology,
    .offer_node = offer_mft,
};

const struct sa_extension forwarding_sa = {
    .records = LIST_OF(sa_record, &lft_record, &mft_record),
    .capabilities = capabilities,
};
