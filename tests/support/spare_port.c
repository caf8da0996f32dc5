/* What the daemon does with a spare port, done on the model. */
#include "smd/features/spare/port.h"
#include "tests/model/build.h"
#include "tests/support/internal.h"

void machine_add_spare(struct machine *machine, struct model_node *leaf)
{
    machine->spare = model_add_host(leaf);
}

static void receive_at_spare(void *machine, const struct mad_in *mad)
{
    struct input *input = input_new(INPUT_SPARE_MAD, mad->data, MAX(mad->size, MAD_SIZE));

    input->mad = *mad;
    input->mad.data = input->data;
    machine_deliver(machine, input);
}

static void open_to_manage(struct machine *machine)
{
    struct local_port port = model_local_port(machine->port);

    machine->agent = model_attach_sm(machine->port, machine_receive_mad, machine);
    manager_set_port(machine_enter(machine), &port, NULL);
}

static void open_to_read(struct machine *machine)
{
    machine->spare_agent = model_attach_client(machine->spare, receive_at_spare, machine);

    struct mad_sender sender = model_sender(machine->spare_agent);
    spare_set_port(machine_enter(machine), model_local_port(machine->spare), &sender);
}

void spare_port_open(struct machine *machine)
{
    if (!machine->spare || machine->frozen)
        return;
    model_power(machine->port->node, true);
    model_power(machine->spare->node, true);
    if (!machine->agent)
        open_to_manage(machine);
    if (!machine->spare_agent)
        open_to_read(machine);
}

/* What the ports had received, and the process had not read, goes with them. */
static void drop_mads(struct machine *machine)
{
    for (struct input *input = machine->inbox; input; input = input->next)
        if (input->kind == INPUT_MAD || input->kind == INPUT_SPARE_MAD)
            input->mad.size = 0;
}

bool spare_port_follow(struct machine *machine)
{
    struct model_port *former = machine->port;
    bool former_is_there = machine->agent;

    spare_set_link(machine->manager, machine->spare && model_state(machine->spare) != PORT_DOWN);
    if (!spare_is_wanted(machine->manager, machine_now(machine)))
        return false;
    testbed_note(machine->bed, "%s moves to its spare port", machine->name);
    drop_mads(machine);
    spare_set_port(machine->manager, model_local_port(former), NULL);
    model_detach(machine->spare_agent);
    machine->spare_agent = NULL;
    if (former_is_there)
        model_detach(machine->agent);
    machine->port = machine->spare;
    machine->spare = former;
    open_to_manage(machine);
    if (former_is_there)
        open_to_read(machine);
    return true;
}

void machine_lose_adapter(struct machine *machine)
{
    if (!machine_is_running(machine) || !machine->agent || !machine->spare_agent)
        return;
    testbed_note(machine->bed, "%s loses its adapter", machine->name);
    drop_mads(machine);
    model_power(machine->port->node, false);
    model_detach(machine->agent);
    machine->agent = NULL;
    manager_set_port(machine_enter(machine), NULL, "its adapter was removed");
}
