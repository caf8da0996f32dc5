#include "smd/features/migration/inheritance.h"

#include "smd/features/forwarding/lfts.h"
#include "smd/features/lids/lids.h"
#include "smd/features/migration/harm.h"
#include "smd/features/migration/vendor.h"
#include "smd/program/hazards.h"

/* The feature's part of a tenure: whether any port could not be examined, as of one pass. */
struct unread {
    uint32_t pass;
    bool any;
};

/* Routes are published after all ports, so without them no tenure has got so far. */
static void begin_tenure(struct sweep *sweep)
{
    sweep->tenure.hazards.inheriting = sweep->tenure.doubting && !forwarding_routing(sweep->fabric);
}

static bool any_is_unread(struct sweep *sweep)
{
    struct unread *unread = sweep_part(sweep, FEATURE_MIGRATION);

    if (unread->pass == sweep->view->pass)
        return unread->any;
    unread->pass = sweep->view->pass;
    unread->any = false;
    for (size_t i = 0; i < sweep->view->all.count; i++)
        FOR_EACH_PORT (port, sweep->view->all.items[i])
            unread->any |= port->hazards >> HAZARD_UNREAD & 1;
    return unread->any;
}

/* A device that runs with no LID of ours was out of reach when the fabric was taken over. */
static bool is_inherited(const struct device *device)
{
    struct sweep *sweep = sweep_of(device);

    return sweep->tenure.hazards.inheriting ||
           (!lids_of(sweep->fabric, device->end->guid).lid && any_is_unread(sweep));
}

/* Before LIDs are given out. */
static void prepare(struct device *device)
{
    struct hazards *hazards = &sweep_of(device)->tenure.hazards;
    bool running = device_carries_traffic(device), inherited = running && is_inherited(device);

    FOR_EACH_PORT (port, device) {
        if (!running || (!port_is_end(port) && port_state(port) != PORT_ACTIVE))
            hazards_forget(port);
        else if (inherited || port->hazards >> HAZARD_UNREAD & 1)
            port_work(port)->unexamined = true;
        hazards_set_standing(port, port->hazards & ~hazards->released);
    }
}

static void end_preparing(struct sweep *sweep)
{
    sweep->tenure.hazards.released = 0;
}

static bool has_moved_hosts(const struct sweep *sweep)
{
    return !hosts_come_first(sweep);
}

static void examine(struct device *device)
{
    harm_examine(device);
    vendor_reading(device)->due |=
        sweep_of(device)->tenure.doubting && device_carries_traffic(device);
}

/* What stands may have been mended meanwhile. */
static void port_doubted(struct port *port)
{
    vendor_reading(device_of(port))->due |= port_is_end(port) && port->hazards;
}

static void attached(struct device *device)
{
    port_doubted(device->end);
}

const struct discovery_hooks migration_discovery = {
    .port_size = sizeof(grant_hash),
    .device_size = sizeof(struct vendor_reading),
    .attached = attached,
    .port_doubted = port_doubted,
};

static const struct phase phases[] = {
    {STAGE_ENROL, "assigning LIDs", .visit = prepare, .end = end_preparing},
    {STAGE_EXAMINE, "looking for hazards", has_moved_hosts, .visit = vendor_read},
    {STAGE_EXAMINE, "looking for hazards", .visit = examine},
    {0},
};

const struct program_hooks migration_program = {
    .phases = phases,
    .tenure_size = sizeof(struct unread),
    .begin = begin_tenure,
};
