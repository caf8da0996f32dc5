/* The records that describe the fabric, against the devices themselves. */
#include "tests/cluster/sa/sa_cluster.h"

static const uint16_t tables[] = {
    SA_NODE_RECORD,        SA_PORT_INFO_RECORD,
    SA_SL_TO_VL_RECORD,    SA_SWITCH_INFO_RECORD,
    SA_LFT_RECORD,         SA_MFT_RECORD,
    SA_SM_INFO_RECORD,     SA_LINK_RECORD,
    SA_GUID_INFO_RECORD,   SA_SERVICE_RECORD,
    SA_MEMBER_RECORD,      SA_PKEY_TABLE_RECORD,
    SA_INFORM_INFO_RECORD, SA_VL_ARBITRATION_RECORD,
};

static size_t read_table(uint16_t attribute)
{
    return count_matches(host(0), (struct question){.attribute = attribute, .key = OWN_SA_KEY});
}

static struct model_port *port_of_row(size_t index)
{
    struct model_port *port =
        model_port_by_lid(bed->model, (uint16_t)ib_get(row(host(0), index), RECORD_LID));

    assert_non_null(port);
    return port;
}

static struct model_port *numbered_port_of_row(size_t index, ib_field number)
{
    return &port_of_row(index)->node->ports[ib_get(row(host(0), index), number)];
}

static struct model *mixed_tree(void)
{
    struct model *model = small_tree();

    model_node_support(model_switch(model, 0), (struct link_mode){SPEED_XDR, 4});
    model_node_support(host_port(model, 0)->node, (struct link_mode){SPEED_NDR, 4});
    model_node_support(host_port(model, 2)->node, (struct link_mode){SPEED_XDR, 4});
    model_node_support(host_port(model, 4)->node, (struct link_mode){SPEED_DDR, 4});
    return model;
}

static void start_with_every_kind_of_record(void)
{
    sa_cluster_start(mixed_tree(), (struct sa_cluster_policy){
                                       .settings = "qos TRUE\nqos_sl2vl 3,2,1\nsa_key 0x1234"});
    for (size_t n = 0; n < 3; n++) {
        struct question writes[] = {service_question(host(n), n + 1),
                                    join_question(host(n), n + 1, JOIN_FULL),
                                    subscription_question((uint16_t)(TRAP_LINK_STATE + n))};

        memset(SA_AT(writes[0].record, SR_KEY), 'a' + (int)n, SERVICE_RECORD_SIZE - 32);
        for (size_t i = 0; i < COUNT_OF(writes); i++)
            assert_int_equal(ask(host(n), &writes[i]), SA_OK);
    }
    sa_cluster_calm();
}

static void check_nodes(void)
{
    assert_int_equal(read_table(SA_NODE_RECORD), bed->model->node_count);
    for (size_t i = 0; i < bed->model->node_count; i++) {
        const uint8_t *record = row(host(0), i);

        assert_int_equal(ib_get(record + RECORD_INFO, NI_PORT_GUID), port_of_row(i)->guid);
        assert_int_equal(ib_get(record + RECORD_INFO, NI_TYPE), port_of_row(i)->node->type);
        assert_string_equal(SA_AT(record, NR_DESCRIPTION), port_of_row(i)->node->description);
    }
}

static void check_ports(void)
{
    static const ib_field fields[] = {PI_LID,
                                      PI_SM_LID,
                                      PI_STATE,
                                      PI_WIDTH_ACTIVE,
                                      PI_SPEED_ACTIVE,
                                      PI_SPEED_EXT_ACTIVE,
                                      PI_CAPABILITIES2,
                                      PI_SPEED_EXT2_ACTIVE,
                                      PI_SPEED_EXT_ENABLED};
    struct question question = {.attribute = SA_PORT_INFO_RECORD, .mask = SA_BIT(PIR_HAS_OPTIONS)};

    ib_set(question.record, PIR_OPTIONS, PIR_OPTION_EXTENDED);
    size_t count = count_matches(host(0), question);
    assert_int_equal(count, 10 + 2 * 10 + 2 * 5);
    for (size_t i = 0; i < count; i++) {
        uint8_t shown[PORT_INFO_SIZE];

        /* A port shows no legacy speed beside an extended one. */
        memcpy(shown, numbered_port_of_row(i, PIR_PORT)->info, sizeof(shown));
        if (ib_get(shown, PI_SPEED_EXT_ACTIVE))
            ib_set(shown, PI_SPEED_ACTIVE, 0);
        for (size_t j = 0; j < COUNT_OF(fields); j++)
            assert_int_equal(ib_get(row(host(0), i) + RECORD_INFO, fields[j]),
                             ib_get(shown, fields[j]));
    }
}

static void check_links_and_switches(void)
{
    size_t count = read_table(SA_LINK_RECORD);

    assert_int_equal(count, 2 * (10 + 4));
    for (size_t i = 0; i < count; i++) {
        const struct model_port *peer = numbered_port_of_row(i, LR_FROM_PORT)->peer;

        assert_int_equal(ib_get(row(host(0), i), LR_TO_PORT), peer->number);
        assert_int_equal(ib_get(row(host(0), i), LR_TO_LID), model_lid(peer));
    }
    assert_int_equal(read_table(SA_SWITCH_INFO_RECORD), 4);
    for (size_t i = 0; i < 4; i++)
        assert_memory_equal(row(host(0), i) + RECORD_INFO, port_of_row(i)->node->switch_info,
                            SWITCH_INFO_SIZE);
}

static void check_forwarding(void)
{
    assert_int_equal(read_table(SA_LFT_RECORD), 4);
    for (size_t i = 0; i < 4; i++)
        for (uint16_t lid = 1; lid < LIDS_PER_BLOCK; lid++)
            assert_int_equal(SA_AT(row(host(0), i), RECORD_BLOCK_DATA)[lid],
                             model_route(port_of_row(i)->node, lid));

    assert_int_equal(read_table(SA_MFT_RECORD), 4);
    for (size_t i = 0; i < 4; i++)
        for (unsigned entry = 0; entry < MLIDS_PER_BLOCK; entry++)
            for (uint8_t port = 0; port <= port_of_row(i)->node->port_count; port++)
                assert_int_equal(
                    ib_get(row(host(0), i), IB_FIELD(64 + 16 * entry + 15 - port, 1)),
                    model_forwards(port_of_row(i)->node, LID_MULTICAST_MIN + entry, port));
}

static void check_port_tables(void)
{
    struct question question = {.key = OWN_SA_KEY, .mask = SA_BIT(RECORD_HAS_LID)};
    const struct model_port *port = host(1)->port;

    ib_set(question.record, RECORD_LID, model_lid(port));
    question.attribute = SA_PKEY_TABLE_RECORD;
    assert_int_equal(count_matches(host(0), question), 128 / PKEYS_PER_BLOCK);
    assert_int_equal(got(host(0), IB_FIELD(64, 32)), 0xffff0000);
    question.attribute = SA_SL_TO_VL_RECORD;
    assert_int_equal(count_matches(host(0), question), 1);
    assert_memory_equal(SA_AT(row(host(0), 0), SLR_TABLE), port->sl_to_vl[0], SL_TO_VL_SIZE);
    assert_int_equal(got(host(0), IB_FIELD(64, 12)), 0x321);
    question.attribute = SA_VL_ARBITRATION_RECORD;
    assert_int_equal(count_matches(host(0), question), 4);
    assert_memory_equal(SA_AT(row(host(0), 0), RECORD_BLOCK_DATA), port->vl_arbitration[0], 16);
    question.attribute = SA_GUID_INFO_RECORD;
    assert_int_equal(count_matches(host(0), question), 32 / GUIDS_PER_BLOCK);
    assert_int_equal(got(host(0), GIR_GUID(0)), port->guid);
}

static void check_managers(void)
{
    assert_int_equal(read_table(SA_SM_INFO_RECORD), 2);
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(ib_get(row(host(0), i) + RECORD_INFO, SMI_STATE),
                         port_of_row(i) == testbed_master(bed)->port ? SM_MASTER : SM_STANDBY);
}

static void records_show_what_the_devices_hold(void **state UNUSED)
{
    start_with_every_kind_of_record();
    for (int tenure = 0; tenure < 2; tenure++) {
        check_nodes();
        check_ports();
        check_links_and_switches();
        check_forwarding();
        check_port_tables();
        check_managers();
        sa_cluster_fail_over();
    }
}

static bool field_is_equal(const uint8_t *a, const uint8_t *b, ib_field field)
{
    for (unsigned bit = IB_FIELD_OFFSET(field); bit < IB_FIELD_END(field); bit++)
        if (ib_get(a, IB_FIELD(bit, 1)) != ib_get(b, IB_FIELD(bit, 1)))
            return false;
    return true;
}

/* An adapter's records have a port number that does not count, and Options is not a property. */
static bool is_plain_filter(uint16_t attribute, size_t component)
{
    switch (attribute) {
    case SA_PORT_INFO_RECORD:
        return component != PIR_HAS_OPTIONS;
    case SA_SL_TO_VL_RECORD:
        return component != SLR_HAS_IN_PORT && component != SLR_HAS_OUT_PORT;
    case SA_PKEY_TABLE_RECORD:
        return component != PKR_HAS_PORT;
    case SA_VL_ARBITRATION_RECORD:
        return component != VLR_HAS_PORT;
    default:
        return true;
    }
}

/* A P_Key table's block is answered in host order, but asked for in network order. */
static void ask_for_row(struct question *question, const uint8_t *record, size_t size)
{
    uint16_t block;

    memcpy(question->record, record, size);
    if (question->attribute == SA_PKEY_TABLE_RECORD) {
        memcpy(&block, SA_AT(record, PKR_BLOCK), sizeof(block));
        ib_set(question->record, PKR_BLOCK, block);
    }
}

static void check_component(const struct sa_layout *layout, size_t component, const uint8_t *all,
                            size_t count)
{
    ib_field field = layout->components[component].field;
    struct question question = {
        .attribute = layout->attribute, .mask = SA_BIT(component), .key = OWN_SA_KEY};

    for (size_t example = 0; example < count; example += count / 4 + 1) {
        const uint8_t *record = all + example * layout->size;
        size_t alike = 0;

        ask_for_row(&question, record, layout->size);
        for (size_t i = 0; i < count; i++)
            alike += field_is_equal(all + i * layout->size, record, field);
        if (count_matches(host(0), question) != alike)
            fail_msg("attribute %#x, component %zu", layout->attribute, component);
    }
}

static void every_component_of_every_record_selects(void **state UNUSED)
{
    start_with_every_kind_of_record();
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const struct sa_layout *layout = &sa_record_of(tables[i])->layout;
        size_t count = read_table(tables[i]);
        uint8_t *all = xmemdup(row(host(0), 0), count * layout->size);
        struct question get = {.method = METHOD_GET, .attribute = tables[i], .key = OWN_SA_KEY};

        assert_int_equal(ask(host(0), &get), SA_TOO_MANY_RECORDS);
        for (size_t component = 0; component < layout->component_count; component++)
            if (is_plain_filter(tables[i], component))
                check_component(layout, component, all, count);

        get.mask = (SA_BIT(layout->component_count) - 1);
        const uint8_t *last = all + (count - 1) * layout->size;
        ask_for_row(&get, last, layout->size);
        assert_int_equal(ask(host(0), &get), SA_OK);
        assert_memory_equal(row(host(0), 0), last, layout->size);
        get.record[0] ^= 0x40;
        assert_int_equal(ask(host(0), &get), SA_NO_RECORDS);
        free(all);
    }
}

static void a_port_number_selects_only_on_a_switch(void **state UNUSED)
{
    sa_cluster_start_plain();
    struct question question = {.attribute = SA_SL_TO_VL_RECORD, .mask = 7};

    ib_set(question.record, RECORD_LID, model_lid(host(0)->port->peer));
    ib_set(question.record, SLR_IN_PORT, 2);
    ib_set(question.record, SLR_OUT_PORT, 3);
    assert_int_equal(count_matches(host(0), question), 1);
    assert_int_equal(got(host(0), IB_FIELD(16, 16)), 0x0203);
    ib_set(question.record, RECORD_LID, lid_of(host(1)));
    assert_int_equal(count_matches(host(0), question), 1);
}

static void a_client_from_before_extended_speeds_sees_qdr(void **state UNUSED)
{
    struct model *model = mixed_tree();
    struct question question = {.attribute = SA_PORT_INFO_RECORD, .mask = SA_BIT(RECORD_HAS_LID)};

    sa_cluster_start(model, (struct sa_cluster_policy){0});
    ib_set(question.record, RECORD_LID, lid_of(host(0)));
    assert_int_equal(count_matches(host(0), question), 1);
    assert_true(got(host(0), SA_NESTED(RECORD_INFO, PI_SPEED_ACTIVE)) & 4);

    question.mask |= SA_BIT(PIR_HAS_OPTIONS);
    ib_set(question.record, PIR_OPTIONS, PIR_OPTION_EXTENDED);
    assert_int_equal(count_matches(host(0), question), 1);
    assert_int_equal(got(host(0), SA_NESTED(RECORD_INFO, PI_SPEED_ACTIVE)), 0);
    assert_int_equal(got(host(0), SA_NESTED(RECORD_INFO, PI_SPEED_EXT_ACTIVE)), 8);

    question.mask = SA_BIT(RECORD_HAS_LID);
    ib_set(question.record, RECORD_LID, lid_of(host(4)));
    assert_int_equal(count_matches(host(0), question), 1);
    assert_int_equal(got(host(0), SA_NESTED(RECORD_INFO, PI_SPEED_ACTIVE)), 2);
}

/* As saquery lists managers, and srp_daemon finds targets. */
static void capabilities_match_as_a_subset_on_request(void **state UNUSED)
{
    sa_cluster_start(small_tree(), (struct sa_cluster_policy){.settings = "lmc 1"});
    struct question question = {.attribute = SA_PORT_INFO_RECORD, .mask = SA_BIT(7)};

    ib_set(question.record + RECORD_INFO, PI_CAPABILITIES, CAP_IS_SM);
    assert_int_equal(count_matches(host(0), question), 0);
    question.modifier = PIR_MATCH_SUBSET;
    assert_int_equal(count_matches(host(0), question), 2);

    question = (struct question){.attribute = SA_NODE_RECORD, .mask = SA_BIT(RECORD_HAS_LID)};
    ib_set(question.record, RECORD_LID, lid_of(host(1)) + 1);
    assert_int_equal(count_matches(host(0), question), 1);
    assert_int_equal(got(host(0), RECORD_LID), lid_of(host(1)));
}

static void class_port_info_advertises_what_is_on(void **state UNUSED)
{
    struct question question = {.method = METHOD_GET, .attribute = SA_CLASS_PORT_INFO};

    sa_cluster_start_plain();
    assert_int_equal(ask(host(0), &question), SA_OK);
    assert_int_equal(got(host(0), CPI_CAPABILITIES), 0x2600);
    assert_int_equal(got(host(0), CPI_CAPABILITIES2), 0x2b5e8);
    sa_cluster_apply((struct sa_cluster_policy){
        .settings = "qos TRUE\ndisable_multicast TRUE\nuse_mfttop FALSE"});
    assert_int_equal(ask(host(0), &question), SA_OK);
    assert_int_equal(got(host(0), CPI_CAPABILITIES), 0x2400);
    assert_int_equal(got(host(0), CPI_CAPABILITIES2), 0x2b5e2);
}

static void a_long_table_is_whole_and_in_order(void **state UNUSED)
{
    struct model *model = model_new(1);

    model_build_fat_tree(model, 2, 8, 30);
    sa_cluster_start(model, (struct sa_cluster_policy){.settings = "sa_key 0x1234"});
    size_t count = read_table(SA_PATH_RECORD);

    assert_int_equal(count, model->node_count * model->node_count);
    for (size_t i = 1; i < count; i++)
        assert_true(memcmp(row(host(0), i - 1), row(host(0), i), PATH_RECORD_SIZE) < 0);
    assert_int_equal(read_table(SA_SL_TO_VL_RECORD), 240 + 8 * 35 * 35 + 2 * 11 * 11);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(records_show_what_the_devices_hold),
        SA_TEST(every_component_of_every_record_selects),
        SA_TEST(a_port_number_selects_only_on_a_switch),
        SA_TEST(a_client_from_before_extended_speeds_sees_qdr),
        SA_TEST(capabilities_match_as_a_subset_on_request),
        SA_TEST(class_port_info_advertises_what_is_on),
        SA_TEST(a_long_table_is_whole_and_in_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
