/* The sweep's own part in discovery: what it keeps with each port, and what makes that void. */
#include "smd/program/attributes.h"
#include "smd/program/hazards.h"
#include "smd/program/refusals.h"

static void attached(struct device *device)
{
    struct device_work *work = device_work(device);

    work->lids =
        (struct lid_range){port_lid(device->end), (uint8_t)ib_get(device->end->info, PI_LMC)};
    FOR_EACH_PORT (port, device)
        work->refusals_changed |= port->refused != 0;
}

static void leave_service(struct port *port)
{
    port->in_service = port->owes_reregistration = port_work(port)->armed_here = false;
    if (port_is_end(port))
        device_work(device_of(port))->owes_signal = false;
    hazards_forget(port);
    refusal_note(port, REFUSED_PORT_INFO, false);
    attributes_end_refusals(port);
}

static const struct discovery_hooks discovery = {
    .port_size = sizeof(struct port_work),
    .device_size = sizeof(struct device_work),
    .attached = attached,
    .port_doubted = attributes_forget,
    .port_fell = leave_service,
};

const struct feature program_feature = {
    .discovery = &discovery,
};
