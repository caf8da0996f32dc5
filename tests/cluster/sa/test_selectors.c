/* The rate, MTU and lifetime of a path, under each selector. */
#include "tests/cluster/sa/path_queries.h"
#include "tests/wire32/rate_facts.h"

#define MODES ((size_t)SPEED_XDR * COUNT_OF(all_lanes))

static const struct link_mode fastest = {SPEED_XDR, 12};

static struct link_mode nth_mode(size_t n)
{
    return (struct link_mode){(enum lane_speed)(SPEED_SDR + n / COUNT_OF(all_lanes)),
                              all_lanes[n % COUNT_OF(all_lanes)]};
}

static uint8_t nth_code(size_t n)
{
    return code_of_link[nth_mode(n).speed][n % COUNT_OF(all_lanes)];
}

static struct model_port *add_fast_host(struct model_node *leaf)
{
    struct model_node *adapter = model_add_adapter(leaf->model, 0, 1);

    model_node_support(adapter, fastest);
    return model_join(adapter, leaf);
}

/* On the hub: a host behind a link of each mode, and a switch with a fast host behind another. */
static void the_slowest_link_by_data_rate_sets_the_rate(void **state UNUSED)
{
    struct model *model = model_new(1);
    struct model_node *hub = model_add_switch(model, 0, 2 * MODES + 2);

    model_node_support(hub, fastest);
    add_fast_host(hub);
    add_fast_host(hub);
    for (size_t i = 0; i < MODES; i++)
        model_port_support(add_fast_host(hub)->peer, nth_mode(i));
    for (size_t i = 0; i < MODES; i++) {
        struct model_node *leaf = model_add_switch(model, 0, 2);

        model_node_support(leaf, fastest);
        model_port_support(model_join(hub, leaf), nth_mode(i));
        add_fast_host(leaf);
    }
    sa_cluster_start(model, (struct sa_cluster_policy){0});

    for (size_t i = 0; i < MODES; i++)
        for (size_t j = 0; j < MODES; j++) {
            uint8_t slower =
                rank_of(nth_code(i)) < rank_of(nth_code(j)) ? nth_code(i) : nth_code(j);

            assert_int_equal(best_rate(i, MODES + j), slower);
            assert_int_equal(best_rate(MODES + j, i), slower);
        }
}

static void check_every_selector(struct link_mode mode, uint8_t own)
{
    sa_cluster_start(tree_of(mode), (struct sa_cluster_policy){0});
    for (size_t rank = 0; rank < COUNT_OF(codes_slowest_first); rank++) {
        uint8_t code = codes_slowest_first[rank];
        uint8_t below = rank ? codes_slowest_first[rank - 1] : NO_PATH;

        assert_int_equal(rate(0, 1, CONSTRAINT(SELECT_GREATER, code)),
                         rank < rank_of(own) ? own : 0);
        assert_int_equal(rate(0, 1, CONSTRAINT(SELECT_LESS, code)),
                         rank > rank_of(own) ? own : below);
        assert_int_equal(rate(0, 1, CONSTRAINT(SELECT_EXACTLY, code)), code == own ? own : NO_PATH);
        assert_int_equal(rate(0, 1, CONSTRAINT(SELECT_BEST, code)), own);
    }
}

static void ndr_paths_meet_every_selector(void **state UNUSED)
{
    check_every_selector((struct link_mode){SPEED_NDR, 4}, RATE_400);
}

static void xdr_paths_meet_every_selector(void **state UNUSED)
{
    check_every_selector((struct link_mode){SPEED_XDR, 4}, RATE_800);
}

/* Between the leaves the links are 2x EDR, whose code is younger than host 0. */
static void an_old_host_gets_the_fastest_code_that_it_knows(void **state UNUSED)
{
    struct model *model = tree_of((struct link_mode){SPEED_HDR, 4});

    model_node_support(model_switch(model, 2), (struct link_mode){SPEED_EDR, 2});
    model_node_support(model_switch(model, 3), (struct link_mode){SPEED_EDR, 2});
    model_node_support(host_port(model, 0)->node, (struct link_mode){SPEED_EDR, 4});
    sa_cluster_start(model, (struct sa_cluster_policy){0});

    assert_int_equal(best_rate(4, 1), RATE_50);
    assert_int_equal(best_rate(0, 1), RATE_60); /* 48 Gb/s of data */
    assert_int_equal(best_rate(1, 0), RATE_60);
    assert_int_equal(rate(0, 1, CONSTRAINT(SELECT_GREATER, RATE_40)), RATE_60);
    assert_int_equal(rate(0, 1, CONSTRAINT(SELECT_GREATER, RATE_60)), NO_PATH);
    assert_int_equal(rate(0, 1, CONSTRAINT(SELECT_LESS, RATE_40)), RATE_25);
}

static void max_rate_enum_caps_paths_and_groups(void **state UNUSED)
{
    sa_cluster_start(tree_of((struct link_mode){SPEED_XDR, 4}),
                     (struct sa_cluster_policy){.settings = "max_rate_enum 22"});
    struct question join = join_question(host(0), 1, JOIN_FULL);

    assert_int_equal(best_rate(0, 1), RATE_600);
    assert_int_equal(rate(0, 1, CONSTRAINT(SELECT_GREATER, RATE_600)), NO_PATH);
    assert_int_equal(ask(host(0), &join), SA_OK);
    assert_int_equal(got(host(0), MC_RATE), CONSTRAINT(SELECT_EXACTLY, RATE_600));
}

static void mtu_and_lifetime_meet_their_selectors(void **state UNUSED)
{
    static const struct {
        ib_field field;
        unsigned component, constraint, code;
    } cases[] = {
        {PR_MTU, PR_HAS_MTU, CONSTRAINT(SELECT_BEST, 0), MTU_2048},
        {PR_MTU, PR_HAS_MTU, CONSTRAINT(SELECT_GREATER, MTU_1024), MTU_2048},
        {PR_MTU, PR_HAS_MTU, CONSTRAINT(SELECT_GREATER, MTU_2048), NO_PATH},
        {PR_MTU, PR_HAS_MTU, CONSTRAINT(SELECT_LESS, MTU_2048), MTU_1024},
        {PR_MTU, PR_HAS_MTU, CONSTRAINT(SELECT_LESS, MTU_256), NO_PATH},
        {PR_MTU, PR_HAS_MTU, CONSTRAINT(SELECT_EXACTLY, MTU_512), MTU_512},
        {PR_MTU, PR_HAS_MTU, CONSTRAINT(SELECT_EXACTLY, MTU_4096), NO_PATH},
        {PR_LIFETIME, PR_HAS_LIFETIME, CONSTRAINT(SELECT_LESS, 10), 9},
        {PR_LIFETIME, PR_HAS_LIFETIME, CONSTRAINT(SELECT_GREATER, 18), NO_PATH},
    };
    struct model *model = small_tree();

    for (unsigned spine = 2; spine < 4; spine++)
        ib_set(model_switch(model, spine)->ports[1].info, PI_MTU_CAP, MTU_2048);
    sa_cluster_start(model, (struct sa_cluster_policy){0});
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(granted(path_question(host(0), host(1)->port, 0), host(0), cases[i].field,
                                 cases[i].component, cases[i].constraint),
                         cases[i].code);

    struct question question = path_question(host(0), host(0)->port, 0);
    assert_int_equal(ask(host(0), &question), SA_OK);
    assert_int_equal(got(host(0), PR_LIFETIME), CONSTRAINT(SELECT_EXACTLY, 0));
    question.mask |= CONSTRAINT_BITS(PR_HAS_RATE);
    ib_set(question.record, PR_RATE, CONSTRAINT(SELECT_LESS, RATE_1600 + 1));
    assert_int_equal(ask(host(0), &question), SA_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SA_TEST(the_slowest_link_by_data_rate_sets_the_rate),
        SA_TEST(ndr_paths_meet_every_selector),
        SA_TEST(xdr_paths_meet_every_selector),
        SA_TEST(an_old_host_gets_the_fastest_code_that_it_knows),
        SA_TEST(max_rate_enum_caps_paths_and_groups),
        SA_TEST(mtu_and_lifetime_meet_their_selectors),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
