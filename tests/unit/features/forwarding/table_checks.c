/* What must hold after every write, and once the forwarder is idle. */
#include "tests/unit/features/forwarding/table_checks.h"

#include "base/bits.h"

static void assert_no_circling(const struct model_node *node, uint16_t lid)
{
    for (size_t hops = 0; is_switch(node); hops++) {
        uint8_t port = model_route(node, lid);

        if (port == 0 || port > node->port_count || model_state(&node->ports[port]) != PORT_ACTIVE)
            return;
        assert_true(hops < node->model->node_count);
        node = node->ports[port].peer->node;
    }
}

static void check_lft_write(const struct forwarder_rig *rig, const struct model_smp *smp)
{
    const struct lft_record *record = forwarding_record(rig->fabric, smp->node->guid);

    assert_non_null(record);
    assert_true(bit_test(record->unsettled, smp->modifier));
    for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
        assert_no_circling(smp->node, smp->modifier * LIDS_PER_BLOCK + i);
}

static void check_mft_write(const struct forwarder_rig *rig, const struct model_smp *smp)
{
    const struct unsettled_trees *unsettled = trees_unsettled(rig->fabric);
    unsigned block = smp->modifier % MFT_BLOCKS_MAX;
    bool listed = false;
    struct error error;

    for (size_t i = 0; i < unsettled->switch_count; i++)
        listed |= unsettled->switches[i] == smp->node->guid;
    assert_true(listed && bit_test(unsettled->blocks, block));
    for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++) {
        uint16_t mlid = LID_MULTICAST_MIN + block * MLIDS_PER_BLOCK + i;

        if (trees_find(rig->fabric, mlid) && !model_judge_multicast_loops(rig->model, mlid, &error))
            fail_msg("%s", error.text);
    }
}

void forwarder_check_write(void *rig, const struct model_smp *smp)
{
    (smp->attribute == ATTR_LFT ? check_lft_write : check_mft_write)(rig, smp);
}

void assert_no_loops(const struct forwarder_rig *rig)
{
    const struct model_node *node;

    for (size_t i = 0; (node = model_switch(rig->model, i)); i++)
        for (unsigned lid = 1; lid <= ib_get(node->switch_info, SI_LINEAR_TOP); lid++)
            assert_no_circling(node, lid);
}

void assert_routed(const struct forwarder_rig *rig)
{
    const struct model_node *node;
    struct error error;

    if (!model_judge_reachable(rig->port, &error) || !model_judge_credit_loops(rig->port, &error))
        fail_msg("%s", error.text);
    for (size_t i = 0; (node = model_switch(rig->model, i)); i++) {
        const struct lft_record *record = forwarding_record(rig->fabric, node->guid);

        assert_int_equal(record != NULL, is_present(rig, node));
        if (!record)
            continue;
        assert_memory_equal(node->lft, forwarding_table(rig->fabric, node->guid)->ports,
                            record->lid_count);
        for (size_t chunk = 0; chunk < LFT_CHUNKS_MAX; chunk++)
            assert_int_equal(record->unsettled[chunk], 0);
    }
    assert_int_equal(forwarding_missing(rig->fabric, NULL, 0), 0);
}

static void assert_holds_tree(const struct forwarder_rig *rig, const struct model_node *node,
                              uint16_t mlid)
{
    unsigned index = mlid - LID_MULTICAST_MIN;

    for (unsigned port = 0; port <= node->port_count; port++) {
        uint8_t data[SMP_DATA_SIZE];

        trees_block(rig->fabric, node->guid, index / MLIDS_PER_BLOCK, port / PORTS_PER_POSITION,
                    data);
        assert_int_equal(model_forwards(node, mlid, port),
                         ib_get(data, MFT_ENTRY(index % MLIDS_PER_BLOCK)) >> port % 16 & 1);
    }
}

void assert_tree(const struct forwarder_rig *rig, uint16_t mlid)
{
    const struct group *group = groups_on_mlid(rig->fabric, mlid);
    struct model_port *members[256];
    const struct model_node *node;
    size_t count = 0;
    struct error error;

    for (size_t i = 0; group && i < group->members.count; i++) {
        const struct group_member *member = group_member_at(group, i);

        if ((member->join_state & JOIN_RECEIVES) &&
            topology_port(rig->fabric->topology, member->port_guid))
            members[count++] = model_port_by_guid(rig->model, member->port_guid);
    }
    if (!model_judge_multicast(mlid, members, count, &error))
        fail_msg("%s", error.text);
    for (size_t i = 0; (node = model_switch(rig->model, i)); i++)
        if (is_present(rig, node))
            assert_holds_tree(rig, node, mlid);
    assert_int_equal(trees_unsettled(rig->fabric)->switch_count, 0);
}
