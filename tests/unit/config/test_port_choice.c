/* Two ports of a host may be on two fabrics, so the choice between them is never a guess. */
#include <setjmp.h>
#include <stdarg.h>

#include "smd/config/port_choice.h"

#include <cmocka.h>

#define LINKED(name, id) ((struct host_port){name, 1, id, .infiniband = true, .link_up = true})
#define UNLINKED(name, id) ((struct host_port){name, 1, id, .infiniband = true})
#define HOST(...) (struct host_port[]){__VA_ARGS__}, COUNT_OF(((struct host_port[]){__VA_ARGS__}))

static struct port_memory memory;
static struct error error;

static int forget(void **state UNUSED)
{
    memory = (struct port_memory){0};
    return 0;
}

/* As the daemon's start: returns the port's GUID or 0, and keeps the memory as text meanwhile. */
static uint64_t start_with(struct port_wish wish, const struct host_port *ports, size_t count)
{
    struct port_choice choice;

    wish.memory = &memory;
    if (!host_ports_choose(ports, count, &wish, &choice, &error))
        return 0;
    port_memory_note(&memory, &choice.smp, ports, count);

    char *text = port_memory_text(&memory);
    memory = port_memory_parse(text);
    free(text);
    return choice.smp.guid;
}

static uint64_t start(const struct host_port *ports, size_t count)
{
    return start_with((struct port_wish){0}, ports, count);
}

static void assert_said(const char *text)
{
    if (!strstr(error.text, text))
        fail_msg("no \"%s\" in: %s", text, error.text);
}

static void several_ports_with_a_link_are_listed_and_none_is_taken(void **state UNUSED)
{
    assert_int_equal(start(HOST(LINKED("a", 0xa), UNLINKED("b", 0xb), LINKED("c", 0xc))), 0);
    assert_said("several InfiniBand ports have a link; say which");
    assert_said("a port 1 (0x000000000000000a), b port 1 (0x000000000000000b, no link), c port 1");
    assert_int_equal(
        start_with((struct port_wish){.number = 1}, HOST(LINKED("a", 0xa), LINKED("c", 0xc))), 0);
    assert_int_equal(start(HOST(UNLINKED("a", 0xa), UNLINKED("b", 0xb))), 0);
    assert_said("no InfiniBand port has a link yet");
}

static void the_two_sides_of_one_port_are_no_choice(void **state UNUSED)
{
    struct host_port data = LINKED("mlx5_0", 0xa);

    data.sm_disabled = true;
    assert_int_equal(start(HOST(data, LINKED("smi0", 0xa))), 0xa);
    assert_string_equal(memory.device, "smi0");
}

static void the_usual_port_is_taken_while_it_is_still_training(void **state UNUSED)
{
    assert_int_equal(start(HOST(UNLINKED("a", 0xa), LINKED("b", 0xb))), 0xb);
    assert_int_equal(start(HOST(LINKED("a", 0xa), UNLINKED("b", 0xb))), 0xb);
    assert_int_equal(start(HOST(LINKED("a", 0xb), LINKED("b", 0xa))), 0xb);
}

static void another_port_never_stands_in_for_an_absent_adapter(void **state UNUSED)
{
    assert_int_equal(start(HOST(LINKED("a", 0xa), UNLINKED("b", 0xb))), 0xa);
    assert_int_equal(start(HOST(LINKED("a", 0xa))), 0xa);
    assert_int_equal(start(HOST(LINKED("b", 0xb))), 0);
    assert_said("used last is gone: a port 1 (0x000000000000000a)");
    assert_int_equal(start(HOST(LINKED("a", 0xb))), 0); /* it has moved up to the free name */
}

static void a_replaced_adapter_is_taken_in_the_old_ones_place(void **state UNUSED)
{
    assert_int_equal(start(HOST(UNLINKED("a", 0xa), LINKED("b", 0xb))), 0xb);
    assert_int_equal(start(HOST(LINKED("a", 0xa), UNLINKED("b", 0xd))), 0xd);
}

static void a_configured_port_outranks_the_memory_and_replaces_it(void **state UNUSED)
{
    assert_int_equal(start(HOST(LINKED("a", 0xa))), 0xa);
    assert_int_equal(
        start_with((struct port_wish){.device = "b"}, HOST(LINKED("a", 0xa), LINKED("b", 0xb))),
        0xb);
    assert_int_equal(start(HOST(LINKED("a", 0xa), LINKED("b", 0xb))), 0xb);
    assert_int_equal(start_with((struct port_wish){.guid = 0xa}, HOST(LINKED("a", 0xa))), 0xa);
}

static void a_guid_from_the_clusters_records_counts_only_on_its_own_host(void **state UNUSED)
{
    memory.guid = 0xb;
    assert_int_equal(start(HOST(LINKED("a", 0xa), LINKED("b", 0xb))), 0xb);
    memory = (struct port_memory){.guid = 0xe};
    assert_int_equal(start(HOST(LINKED("a", 0xa))), 0xa);
    assert_int_equal(port_memory_parse("0xa").guid, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(several_ports_with_a_link_are_listed_and_none_is_taken, forget),
        cmocka_unit_test_setup(the_two_sides_of_one_port_are_no_choice, forget),
        cmocka_unit_test_setup(the_usual_port_is_taken_while_it_is_still_training, forget),
        cmocka_unit_test_setup(another_port_never_stands_in_for_an_absent_adapter, forget),
        cmocka_unit_test_setup(a_replaced_adapter_is_taken_in_the_old_ones_place, forget),
        cmocka_unit_test_setup(a_configured_port_outranks_the_memory_and_replaces_it, forget),
        cmocka_unit_test_setup(a_guid_from_the_clusters_records_counts_only_on_its_own_host,
                               forget),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
