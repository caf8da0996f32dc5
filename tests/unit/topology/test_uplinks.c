/* The ways to switches, in states that cabling can bring about only for a moment. */
#include "smd/topology/view.h"
#include "tests/support/sweep_rig.h"

static struct port *in_view(const struct sweep_rig *rig, const struct model_port *port)
{
    return &topology_node(sweep_view(rig->sweep), port->node->guid)->ports[port->number];
}

static void a_trap_is_handled_while_uplinks_run_in_a_circle(void **state)
{
    struct sweep_rig *rig = *state;
    _Alignas(8) uint8_t mad[MAD_SIZE] = {0};

    rig_bring_up_tree(rig, "");
    struct port *link = in_view(rig, rig_link(rig, 1, 3));
    device_of(link)->uplink = link->peer;
    device_of(link->peer)->uplink = link;

    ib_set(mad, MAD_BASE_VERSION, 1);
    ib_set(mad, MAD_CLASS, CLASS_SMP_LID);
    ib_set(mad, MAD_CLASS_VERSION, 1);
    ib_set(mad, MAD_METHOD, METHOD_TRAP);
    ib_set(mad, MAD_ATTRIBUTE, ATTR_NOTICE);
    ib_set(mad + SMP_DATA_OFFSET, NOTICE_IS_GENERIC, 1);
    ib_set(mad + SMP_DATA_OFFSET, NOTICE_NUMBER, TRAP_LINK_STATE);
    sweep_on_trap(rig->sweep, model_now(rig->model),
                  &(struct mad_in){.from.lid = port_lid(link), .data = mad, .size = MAD_SIZE});
    assert_true(device_of(link->peer)->marks & MARK_STATE_CHANGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_trap_is_handled_while_uplinks_run_in_a_circle),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
