#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "smd/ib/sa_wire.h"
#include "smd/io/umad/umad.h"
#include "smd/mad/request.h"
#include "tests/unit/io/umad/fake_libibumad.h"

#include <cmocka.h>

#define PATIENCE_MS 30000

static const struct kernel_port host[] = {
    {"mlx5_0", 0x10, "Ethernet", 1, .link_up = true},
    {"mlx5_1", 0x11, "InfiniBand", 1, .sm_disabled = true, .link_up = true},
    {"mlx5_2", 0x12, "InfiniBand", 1, .link_up = false},
    {"mlx5_10", 0x13, "InfiniBand", 1, .link_up = true},
    {"mlx5_3", 0x14, "InfiniBand", 2, .link_up = true},
    {"mlx5_4", 0x15, "InfiniBand", 1, .sm_disabled = true, .link_up = true},
    {"smi4", 0x15, "InfiniBand", 1, .link_up = true},
};

static const struct port_wish usual = {.guid = 0x14};

static struct world {
    struct sm_port *port;
    int wake;
    struct error error;
    size_t received, sa_received;
    size_t smp_position; /* among all received */
    struct mad_in last;
    uint8_t last_data[MAD_REQUEST_MAX];
} world;

static int set_up(void **state UNUSED)
{
    kernel_reset(host, COUNT_OF(host));
    world = (struct world){.wake = eventfd(0, EFD_NONBLOCK)};
    return 0;
}

static int tear_down(void **state UNUSED)
{
    if (world.port)
        sm_port_close(world.port);
    return close(world.wake);
}

/* Returns the GUID of the port that it opened, or 0. */
static uint64_t open_port(struct port_wish wish)
{
    if (world.port)
        sm_port_close(world.port);
    world.port = sm_port_open(&wish, PORT_TO_MANAGE, world.wake, &world.error);
    return world.port ? sm_port_identity(world.port)->guid : 0;
}

static void keep(void *context UNUSED, const struct mad_in *mad)
{
    world.last = *mad;
    memcpy(world.last_data, mad->data, MAX(mad->size, MAD_SIZE));
    if (ib_get(mad->data, MAD_CLASS) == CLASS_SA)
        world.sa_received++;
    else
        world.smp_position = world.received;
    world.received++;
}

static void wait_for_wake(void)
{
    eventfd_t count;

    assert_int_equal(poll(&(struct pollfd){world.wake, POLLIN, 0}, 1, PATIENCE_MS), 1);
    eventfd_read(world.wake, &count);
}

static void receive_until(size_t count)
{
    while (world.received < count)
        if (!sm_port_deliver(world.port, keep, NULL) && world.received < count &&
            !sm_port_rest(world.port))
            wait_for_wake();
}

static void arrive(uint8_t class, size_t size, const ib_user_mad_t *header)
{
    uint8_t *mad = memset(xcalloc(size, 1), 0xee, size);

    ib_set(mad, MAD_CLASS, class);
    kernel_deliver(header ? header : &(ib_user_mad_t){0}, mad, size);
    free(mad);
}

static void chooses_an_infiniband_port_that_can_run_an_sm(void **state UNUSED)
{
    assert_int_equal(open_port((struct port_wish){.guid = 0x12}), 0x12);
    assert_int_equal(open_port((struct port_wish){.device = "mlx5_10"}), 0x13);
    assert_int_equal(open_port((struct port_wish){.device = "mlx5_3", .number = 2}), 0x14);
    kernel_reset(host, 3);
    assert_int_equal(open_port((struct port_wish){0}), 0x12);
}

static void says_why_there_is_no_port(void **state UNUSED)
{
    assert_int_equal(open_port((struct port_wish){.device = "mlx5_0"}), 0);
    assert_non_null(strstr(world.error.text, "mlx5_0 port 1 (0x0000000000000010, Ethernet)"));
    assert_int_equal(open_port((struct port_wish){.guid = 0x11}), 0);
    assert_non_null(strstr(world.error.text, "0x0000000000000011, cannot run an SM"));
    assert_int_equal(open_port((struct port_wish){.device = "mlx5_3", .number = 1}), 0);
    assert_non_null(strstr(world.error.text, "port 1 on mlx5_3"));
    kernel_reset(host, 0);
    assert_int_equal(open_port((struct port_wish){0}), 0);
    assert_non_null(strstr(world.error.text, "no RDMA device"));
}

static void a_multi_plane_adapter_has_its_sa_on_the_other_device(void **state UNUSED)
{
    const struct port_wish wishes[] = {{.guid = 0x15}, {.device = "mlx5_4"}, {.device = "smi4"}};

    for (size_t i = 0; i < COUNT_OF(wishes); i++) {
        assert_int_equal(open_port(wishes[i]), 0x15);
        assert_string_equal(kernel_agent(CLASS_SMP_DIRECTED)->device, "smi4");
        assert_string_equal(kernel_agent(CLASS_SMP_LID)->device, "smi4");
        assert_string_equal(kernel_agent(CLASS_SA)->device, "mlx5_4");
    }
}

static void claims_the_methods_of_an_sm_alone(void **state UNUSED)
{
    open_port(usual);
    assert_int_equal(kernel_agent(CLASS_SMP_LID)->methods, 0x26);
    assert_int_equal(kernel_agent(CLASS_SMP_DIRECTED)->rmpp, 0);
    assert_int_equal(kernel_agent(CLASS_SA)->methods, 0x340006);
    assert_int_equal(kernel_agent(CLASS_SA)->version, 2);
    assert_int_equal(kernel_agent(CLASS_SA)->rmpp, 1);
    assert_null(sm_port_open(&usual, PORT_TO_MANAGE, world.wake, &world.error));
    assert_non_null(strstr(world.error.text, "another subnet manager is running on mlx5_3 port 2"));
}

static void a_reply_goes_to_the_whole_address_of_its_request(void **state UNUSED)
{
    ib_user_mad_t header = {.addr = {.qpn = htobe32(0x123456),
                                     .lid = htobe16(0x1234),
                                     .sl = 3,
                                     .path_bits = 5,
                                     .grh_present = 1,
                                     .gid_index = 2,
                                     .hop_limit = 255,
                                     .traffic_class = 7,
                                     .flow_label = htobe32(0xabcde),
                                     .pkey_index = 0x0102}};
    uint8_t reply[MAD_SIZE] = {1, CLASS_SA};

    memcpy(header.addr.gid, "0123456789abcdef", GID_SIZE);
    open_port(usual);
    arrive(CLASS_SA, MAD_SIZE, &header);
    receive_until(1);
    assert_int_equal(world.last.from.lid, 0x1234);
    assert_int_equal(world.last.from.flow_label, 0xabcde);
    sm_port_send(world.port, &world.last.from, reply, sizeof(reply), 0);
    header.addr.qkey = htobe32(SA_QKEY);
    assert_memory_equal(&kernel_last_sent(CLASS_SA)->umad->addr, &header.addr, sizeof(header.addr));
}

static void counters_are_asked_for_by_an_agent_of_their_own_beside_the_sa(void **state UNUSED)
{
    uint8_t request[MAD_SIZE] = {1, CLASS_PERFORMANCE, 1, METHOD_GET};

    open_port((struct port_wish){.guid = 0x15});
    sm_port_send(world.port, &(struct mad_address){.qpn = 1, .lid = 9}, request, MAD_SIZE, 200);

    const struct kernel_sent *sent = kernel_last_sent(CLASS_SA);
    assert_memory_equal(umad_get_mad(sent->umad), request, MAD_SIZE);
    assert_int_equal(be32toh(sent->umad->addr.qkey), SA_QKEY);
    assert_int_not_equal(sent->agent, 0);
}

static void a_table_keeps_its_length_and_is_retried(void **state UNUSED)
{
    const size_t sizes[] = {SA_HEADER_SIZE, SA_HEADER_SIZE + 64, 100000};
    uint8_t *reply = xcalloc(100000, 1);

    open_port(usual);
    const struct kernel_sent *sent = kernel_last_sent(CLASS_SA);
    ib_set(reply, MAD_CLASS, CLASS_SA);
    sm_port_send(world.port, &(struct mad_address){0}, reply, SA_HEADER_SIZE, 200);
    assert_int_equal(sent->size, MAD_SIZE);
    assert_int_equal(sent->timeout_ms, 200);
    assert_int_equal(sent->retries, 0);

    ib_set(reply, SA_RMPP_ACTIVE, 1);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        reply[sizes[i] - 1] = 0x77;
        sm_port_send(world.port, &(struct mad_address){0}, reply, sizes[i], 0);
        assert_int_equal(sent->size, sizes[i]);
        assert_memory_equal(umad_get_mad(sent->umad), reply, sizes[i]);
        assert_true(sent->retries > 0);
    }
    free(reply);
}

static void large_requests_arrive_whole_and_huge_ones_block_nothing(void **state UNUSED)
{
    open_port(usual);
    arrive(CLASS_SA, 1 << 20, NULL);
    arrive(CLASS_SA, 8000, NULL);
    receive_until(1);
    assert_int_equal(world.last.size, 8000);
    assert_int_equal(world.last_data[7999], 0xee);
}

static void a_timeout_is_a_header_and_then_zeros(void **state UNUSED)
{
    open_port(usual);
    arrive(CLASS_SMP_DIRECTED, MAD_SIZE, NULL);
    arrive(CLASS_SMP_DIRECTED, MAD_HEADER_SIZE, &(ib_user_mad_t){.status = ETIMEDOUT});
    receive_until(2);
    assert_true(world.last.failed);
    assert_memory_equal(world.last_data + MAD_HEADER_SIZE, (uint8_t[MAD_SIZE]){0},
                        MAD_SIZE - MAD_HEADER_SIZE);
}

static void a_flood_of_sa_requests_waits_in_the_kernel_behind_smps(void **state UNUSED)
{
    open_port(usual);
    for (size_t i = 0; i < 20000; i++)
        arrive(CLASS_SA, MAD_SIZE, NULL);
    wait_for_wake();
    arrive(CLASS_SMP_DIRECTED, MAD_SIZE, NULL);
    wait_for_wake();
    assert_true(sm_port_deliver(world.port, keep, NULL));
    assert_true(kernel_unread(CLASS_SA) > 19000);
    receive_until(20001);
    assert_int_equal(world.smp_position, 0);
    assert_int_equal(world.sa_received, 20000);
}

static void answer_sa_requests(size_t count)
{
    uint8_t reply[MAD_SIZE] = {0};

    ib_set(reply, MAD_CLASS, CLASS_SA);
    for (size_t i = 0; i < count; i++)
        arrive(CLASS_SA, MAD_SIZE, NULL);
    receive_until(world.received + count);
    sm_port_send(world.port, &(struct mad_address){0}, reply, MAD_SIZE, 0);
}

static void the_owner_lingers_only_amid_a_stream(void **state UNUSED)
{
    open_port(usual);
    answer_sa_requests(1);
    assert_false(sm_port_rest(world.port));

    answer_sa_requests(16);
    assert_true(sm_port_rest(world.port));
    answer_sa_requests(1);
    assert_true(sm_port_rest(world.port));

    assert_false(sm_port_deliver(world.port, keep, NULL));
    assert_false(sm_port_rest(world.port));
    answer_sa_requests(1);
}

static void a_removed_device_is_noticed_and_can_be_opened_again(void **state UNUSED)
{
    open_port(usual);
    assert_false(sm_port_has_failed(world.port, &world.error));
    kernel_remove_device();
    while (!sm_port_has_failed(world.port, &world.error))
        if (!sm_port_deliver(world.port, keep, NULL) && !sm_port_rest(world.port))
            wait_for_wake();
    assert_non_null(strstr(world.error.text, "mlx5_3 port 2 stopped working"));

    kernel_reset(host, COUNT_OF(host));
    assert_int_equal(open_port((struct port_wish){.guid = 0x14}), 0x14);
    arrive(CLASS_SMP_LID, MAD_SIZE, NULL);
    receive_until(1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static int agent_that_sends(uint8_t method, uint32_t tid)
{
    uint8_t mad[MAD_SIZE] = {1, CLASS_SMP_DIRECTED, 1, method};

    ib_set(mad, MAD_TID, tid);
    sm_port_send(world.port, &(struct mad_address){.lid = LID_PERMISSIVE}, mad, MAD_SIZE,
                 method == METHOD_GET ? 200 : 0);
    return kernel_last_sent(CLASS_SMP_DIRECTED)->agent;
}

static void the_elections_polls_cannot_queue_behind_the_sweep(void **state UNUSED)
{
    open_port(usual);
    int sweeps = agent_that_sends(METHOD_GET, UNQUEUED_TIDS - 1);

    assert_int_not_equal(agent_that_sends(METHOD_GET, UNQUEUED_TIDS), sweeps);
    assert_int_equal(agent_that_sends(METHOD_GET_RESPONSE, UNQUEUED_TIDS), sweeps);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(chooses_an_infiniband_port_that_can_run_an_sm),
        TEST(says_why_there_is_no_port),
        TEST(a_multi_plane_adapter_has_its_sa_on_the_other_device),
        TEST(claims_the_methods_of_an_sm_alone),
        TEST(a_reply_goes_to_the_whole_address_of_its_request),
        TEST(counters_are_asked_for_by_an_agent_of_their_own_beside_the_sa),
        TEST(a_table_keeps_its_length_and_is_retried),
        TEST(large_requests_arrive_whole_and_huge_ones_block_nothing),
        TEST(a_timeout_is_a_header_and_then_zeros),
        TEST(a_flood_of_sa_requests_waits_in_the_kernel_behind_smps),
        TEST(the_owner_lingers_only_amid_a_stream),
        TEST(the_elections_polls_cannot_queue_behind_the_sweep),
        TEST(a_removed_device_is_noticed_and_can_be_opened_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
