/* Plans as operators save them, against a fabric of two leaves and two spines. */
#include "smd/control/json.h"
#include "smd/features/cabling/check.h"
#include "tests/support/expect.h"

#define FIRST_GUID UINT64_C(0x0002c90300000100)

enum {
    LEAF1,
    LEAF2,
    SPINE1,
    SPINE2,
    GPU_0,
    GPU_1,
    STORE,
    SHARP,
};

static const char *const names[] = {
    "MF0;leaf1:MQM8700/U1",
    "leaf2",
    "spine1",
    "Quantum Mellanox Technologies",
    "gpu mlx5_0",
    "gpu mlx5_1",
    "store.example.org HCA-1",
    "Mellanox Technologies Aggregation Node",
};

static const struct {
    unsigned from, from_port, to, to_port;
} cables[] = {
    {LEAF1, 5, SPINE1, 1}, {LEAF1, 6, SPINE2, 1}, {LEAF2, 5, SPINE1, 2}, {LEAF2, 6, SPINE2, 2},
    {LEAF1, 1, GPU_0, 1},  {LEAF2, 1, GPU_1, 1},  {LEAF2, 2, STORE, 1},  {LEAF1, 41, SHARP, 1},
};

#define SPINE2_GUID "0x0002c90300000103"
#define UPLINKS                                                                                    \
    "leaf1,5,spine1,1\nleaf1,6," SPINE2_GUID ",1\nleaf2,5,spine1,2\nleaf2,6," SPINE2_GUID ",2\n"
#define HOSTS "leaf1,1,gpu mlx5_0,1\nleaf2,1,gpu mlx5_1,1\nleaf2,2,store,1\n"

static json_t *nodes, *result;

static void plug(unsigned node, unsigned port, unsigned peer, unsigned peer_port)
{
    json_array_append_new(json_object_get(json_array_get(nodes, node), "ports"),
                          json_pack("{si ss ss so si}", "port", port, "link", "4x HDR", "supported",
                                    "4x HDR", "peer_guid", json_hex(FIRST_GUID + peer), "peer_port",
                                    peer_port));
}

static int make_fabric(void **state UNUSED)
{
    nodes = json_array();
    for (unsigned i = 0; i < COUNT_OF(names); i++)
        json_array_append_new(nodes, json_pack("{ss so ss sb s[]}", "name", names[i], "guid",
                                               json_hex(FIRST_GUID + i), "type",
                                               i <= SPINE2 ? "switch" : "adapter", "host",
                                               i > SPINE2 && i != SHARP, "ports"));
    for (size_t i = 0; i < COUNT_OF(cables); i++) {
        plug(cables[i].from, cables[i].from_port, cables[i].to, cables[i].to_port);
        plug(cables[i].to, cables[i].to_port, cables[i].from, cables[i].from_port);
    }
    return 0;
}

static int free_fabric(void **state UNUSED)
{
    json_decref(nodes);
    json_decref(result);
    result = NULL;
    return 0;
}

/* The error, or else each fault's kind, line and text. */
static const char *check(const char *text)
{
    static char report[4096];
    struct cable_plan plan = {.path = "plan"};
    struct error error = {""};

    json_decref(result);
    result = cable_plan_read(&plan, text, &error) ? cable_plan_check(&plan, nodes, &error) : NULL;
    cable_plan_free(&plan);

    size_t used = (size_t)snprintf(report, sizeof(report), "%s", result ? "" : error.text);
    FOR_EACH_ITEM (fault, json_object_get(result, "faults"))
        used += (size_t)snprintf(report + used, sizeof(report) - used, "%s %lld: %s\n",
                                 text_of(fault, "kind"), number_of(fault, "line"),
                                 text_of(fault, "text"));
    assert_int_equal(flag_of(result, "ok"), used == 0);
    return report;
}

static const char *first_warning(void)
{
    const json_t *warning = json_array_get(json_object_get(result, "warnings"), 0);

    return warning ? json_string_value(warning) : "";
}

static void a_plan_that_is_right_has_no_fault(void **state UNUSED)
{
    assert_string_equal(check(UPLINKS HOSTS "spine1,1,LEAF1,5\n"), "");
    assert_int_equal(number_of(result, "cables"), 7);
    assert_string_equal(first_warning(), "");
    assert_string_equal(check(UPLINKS), "");
    assert_non_null(strstr(first_warning(), "names no host"));
    assert_string_equal(
        check(UPLINKS "leaf1,1,gpu,mlx5_0\nleaf2,1,gpu,mlx5_1/1\nstore HCA-1,,leaf2,2"), "");
    assert_string_equal(check(UPLINKS "leaf1,1,gpu,1\nleaf2,1,gpu,\nleaf2,2,store,1\n"), "");
    assert_non_null(strstr(first_warning(), "\"gpu\" fits several nodes"));
}

static void each_kind_of_difference_is_named(void **state UNUSED)
{
    assert_string_equal(
        check("leaf1,5,spine1,1,NDR\n"
              "leaf2,6,spine1,2\nleaf2,5," SPINE2_GUID ",2\n"
              "leaf1,7,spine1,7\n"
              "leaf1,2,gpu mlx5_0,1\n"
              "leaf2,3,absent,1\n"
              "leaf2,2,gpu,1\n"),
        "slow 1: the link between \"MF0;leaf1:MQM8700/U1\" port 5 and \"spine1\" port 1 is slow: "
        "4x HDR instead of 4x NDR\n"
        "swapped 2: the cables at \"leaf2\" port 6 and port 5 are swapped: they should "
        "lead to \"spine1\" port 2 and \"Quantum Mellanox Technologies " SPINE2_GUID "\" port 2\n"
        "missing 4: the link between \"MF0;leaf1:MQM8700/U1\" port 7 and \"spine1\" port 7 is "
        "missing\n"
        "moved 5: \"gpu mlx5_0\" port 1 leads to \"MF0;leaf1:MQM8700/U1\" port 1 instead of "
        "\"MF0;leaf1:MQM8700/U1\" port 2\n"
        "missing 6: the link between \"leaf2\" port 3 and \"absent\" port 1 is missing: the fabric "
        "has no \"absent\"\n"
        "moved 7: \"leaf2\" port 2 leads to \"store.example.org HCA-1\" port 1 instead of \"gpu\" "
        "port 1\n"
        "extra 0: the link between \"MF0;leaf1:MQM8700/U1\" port 6 and \"Quantum Mellanox "
        "Technologies " SPINE2_GUID "\" port 1 is not in the plan\n"
        "extra 0: the link between \"leaf2\" port 1 and \"gpu mlx5_1\" port 1 is not in the "
        "plan\n");
}

static void set_mode(const char *mode, unsigned only_node)
{
    FOR_EACH_ITEM (node, nodes)
        FOR_EACH_ITEM (port, json_object_get(node, "ports"))
            if (only_node > SHARP || hex_of(node, "guid") == FIRST_GUID + only_node ||
                hex_of(port, "peer_guid") == FIRST_GUID + only_node)
                put_text(port, "link", mode);
}

static void without_a_speed_a_link_is_held_to_its_like(void **state UNUSED)
{
    set_mode("4x EDR", SHARP + 1);
    assert_string_equal(check(UPLINKS HOSTS), "");
    set_mode("1x EDR", STORE);
    assert_non_null(strstr(check(UPLINKS HOSTS), "port 1 is slow: 1x EDR instead of 4x EDR"));
    assert_int_equal(json_array_size(json_object_get(result, "faults")), 1);
}

static void sheets_of_any_layout_give_the_same_cable(void **state UNUSED)
{
    static const char *const sheets[] = {
        "leaf2,5,spine1,2,4xNDR",
        "\xef\xbb\xbf"
        "Switch,Port,Peer,Peer Port,Speed\r\n leaf2 ,05,SPINE1\xc2\xa0,2.0,NDR\r\n,,,,\r\n",
        "sep=;\nHall 2, as built;;\n\nFrom;From port;To;To port;Rate\nleaf2;P5;spine1;Port "
        "2;400G\n",
        "\tA\tPortA\tB\tPortB\tWidth\tSpeed\r\tleaf2\t5\tspine1\t2\t4\tNDR\r\tleaf2\t9\t\t\r",
        "#,Src rack,SrcDevice,Src U,SrcPort,Dst rack,DstDevice,DstPort,Link speed,Notes\n"
        "1,r1,leaf2,40,5,r2,spine1,2,400 Gb/s,\"a \"\"long\"\" one,\nunder the floor\"\n",
        "to_port,from,to,from_port,mode\nRack 1\n2,leaf2,spine1,5,NDR400\n",
        "name,name,port,port,speed\n# leaf2,spine1,7,7\nleaf2,spine1,5,2,ndr 4X\n"
        "name,name,port,port,speed\n",
        "Von;Anschluss;Nach;Anschluss\n\"leaf2\";\"5\";\"spine1\";\"2\";\"NDR\"\n",
    };

    for (size_t i = 0; i < COUNT_OF(sheets); i++) {
        const char *report = check(sheets[i]);

        if (number_of(result, "cables") != 1 || !strstr(report, "\"leaf2\" port 5") ||
            !strstr(report, "is slow: 4x HDR instead of 4x NDR"))
            fail_msg("%s\ngives %s", sheets[i], report);
    }
}

static void speeds_are_read_as_they_are_sold(void **state UNUSED)
{
    static const struct {
        const char *text;
        struct link_mode mode;
    } good[] = {
        {"4xFDR10", {SPEED_FDR10, 4}}, {"FDR", {SPEED_FDR, 0}},     {"HDR100", {SPEED_HDR, 2}},
        {"56 Gbps", {SPEED_FDR, 4}},   {"4xXDR", {SPEED_XDR, 4}},   {"2x", {SPEED_NONE, 2}},
        {"12X SDR", {SPEED_SDR, 12}},  {"800 XDR", {SPEED_XDR, 4}}, {"-", {SPEED_NONE, 0}},
    };
    static const char *const bad[] = {"fast", "3x HDR", "HDR123", "7G", "0"};
    struct link_mode mode;

    for (size_t i = 0; i < COUNT_OF(good); i++)
        if (!link_mode_parse(good[i].text, &mode) || mode.speed != good[i].mode.speed ||
            mode.lanes != good[i].mode.lanes)
            fail_msg("%s", good[i].text);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(link_mode_parse(bad[i], &mode));
}

#define HEADINGS "name,port,peer,peer port,speed\n"

static void a_mistake_is_named_with_its_line(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"", "plan: this is neither"},
        {HEADINGS, "plan: the plan has no cable"},
        {HEADINGS "\nleaf1,05-Jan,spine1,1\n", "plan:3: \"05-Jan\" is not a port of leaf1"},
        {HEADINGS "leaf1,1/5/2,spine1,1\n", "plan:2: \"leaf1\" is not a Quantum-2 switch"},
        {HEADINGS "leaf1,1/5/2002,spine1,1\n", "plan:2: \"1/5/2002\" is not a port"},
        {HEADINGS "leaf1,5/3,spine1,1\n", "plan:2: \"5/3\" is not a port"},
        {HEADINGS "leaf1,2/5/2/1,spine1,1\n", "plan:2: \"2/5/2/1\" is not a port"},
        {HEADINGS "leaf1,256,spine1,1\n", "plan:2: \"256\" is not a port"},
        {HEADINGS "leaf1,5,spine1\n", "plan:2: the switch \"spine1\" has no port"},
        {HEADINGS ",5,spine1,1\n", "plan:2: the port \"5\" has no name"},
        {HEADINGS "leaf1,5,spine1,1,quick\n", "plan:2: \"quick\" is not a speed"},
        {HEADINGS "leaf1,5,\"spine1,1\n" UPLINKS, "plan:2: a quote is never closed"},
        {HEADINGS "leaf1,5,leaf1,5\n", "plan:2: both ends"},
        {HEADINGS "gpu,1,gpu,1\n", "plan:2: \"gpu\" fits several nodes"},
        {UPLINKS "leaf2,7,spine1,1\n", "plan:5: \"spine1\" port 1 has another cable in line 1"},
        {"[1] \"b\"[1]\nSwitch 8 \"a\"\n", "plan:1: a link comes before"},
        {"Switch 8 \"a\"\n[1] \"b\"[\n", "plan:2: a link must read"},
        {"Switch 8 \"a\"\nCa 1 \"H-00\n", "plan:2: the node has no name"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (strncmp(check(cases[i][0]), cases[i][1], strlen(cases[i][1])) != 0)
            fail_msg("%s\ngives %s", cases[i][0], check(cases[i][0]));
}

static void make_quantum2(unsigned node, unsigned port_count)
{
    put_number(json_array_get(nodes, node), "device_id", DEVICE_QUANTUM2);
    put_number(json_array_get(nodes, node), "port_count", port_count);
}

static void front_panel_labels_go_by_the_model_of_switch(void **state UNUSED)
{
    make_quantum2(LEAF1, 65);
    make_quantum2(LEAF2, 129);
    make_quantum2(SPINE1, 65);
    assert_string_equal(check("leaf1,3/1,spine1,1/1/1\nleaf1,IB1/3/2," SPINE2_GUID ",1\n"
                              "leaf2,2/1,spine1,1/1/2\nleaf2,2/1/2," SPINE2_GUID ",2\n"
                              "leaf1,1/1,gpu,mlx5_0\nleaf2,1/1/1,gpu,mlx5_1\nleaf2,1/1/1/2,store,"),
                        "");
    assert_non_null(strstr(check("leaf2,32/2/2,gone,1/5/2"), "port 128 and \"gone\" port 10 is"));
    assert_non_null(strstr(check("leaf1,32/2,gone,1/5/2/2"), "port 64 and \"gone\" port 20 is"));
    assert_non_null(strstr(check("leaf1,3/1/2,spine1,1"), "plan:1: \"leaf1\" has no split ports"));
    assert_non_null(strstr(check("leaf2,1/2/1,spine1,1"), "so the label fits two"));
}

/* Since this dump, leaf2 was renamed, and the second spine and one adapter were replaced. */
static void a_dump_goes_by_guid_then_by_name_then_by_cabling(void **state UNUSED)
{
    assert_string_equal(
        check("# Topology file\r\nvendid=0x2c9\r\n"
              "Switch\t41 \"S-0002c90300000100\"\t\t# \"leaf1\" enhanced port 0 lid 1 lmc 0\r\n"
              "[1]\t\"H-0002c90300000900\"[1](2c90300000901) \t\t# \"gpu mlx5_0\" lid 2 4xHDR\r\n"
              "[5][ext 5]\t\"S-0002c90300000102\"[1][ext 1]\t# \"spine 1xSDR\" lid 3 4x???\r\n"
              "[6]\t\"S-0002c90300000800\"[1]\t\t# \"Quantum\" lid 4 4xHDR s=4 w=2\r\n"
              "Switch 41 \"S-0002c90300000101\" # \"spine1\"\n"
              "[1] \"gpu mlx5_1\"[1]\n[2] \"H-0002c90300000106\"[1] # \"\" lid 0 4xNDR\n"
              "[5] \"S-0002c90300000102\"[2]\n[6] \"S-0002c90300000800\"[2]\n"
              "Switch 41 \"S-0002c90300000800\" # \"Quantum Mellanox Technologies\"\n"
              "[1] \"S-0002c90300000100\"[6]\n"
              "Ca 1 \"H-0002c90300000900\" # \"gpu mlx5_0\"\n"),
        "slow 9: the link between \"leaf2\" port 2 and \"store.example.org HCA-1\" port 1 is slow: "
        "4x HDR instead of 4x NDR\n");
    assert_non_null(strstr(first_warning(), "(" SPINE2_GUID ") is taken to replace"));
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, make_fabric, free_fabric)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_plan_that_is_right_has_no_fault),
        TEST(each_kind_of_difference_is_named),
        TEST(without_a_speed_a_link_is_held_to_its_like),
        TEST(sheets_of_any_layout_give_the_same_cable),
        TEST(speeds_are_read_as_they_are_sold),
        TEST(a_mistake_is_named_with_its_line),
        TEST(front_panel_labels_go_by_the_model_of_switch),
        TEST(a_dump_goes_by_guid_then_by_name_then_by_cabling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
