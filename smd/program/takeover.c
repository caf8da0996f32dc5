#include "smd/program/takeover.h"

#include "smd/program/ports.h"
#include "smd/topology/reach.h"

bool takeover_inherits(const struct sweep *sweep)
{
    return sweep->tenure.state == TENURE_TAKING_OVER && !(sweep->tenure.owed & OWED_FULL_LOOK) &&
           sweep->view->own;
}

void takeover_prepare(struct sweep *sweep)
{
    uint16_t moving = sweep->fabric->policy->master_sm_lid;

    sweep->tenure.sm_lid = moving ? moving : device_work(sweep->view->own)->lids.lid;
    for (size_t i = 0; i < sweep->view->all.count; i++) {
        struct device *device = sweep->view->all.items[i];

        if (device_work(device)->lids.lid)
            sweep->tenure.linear_top =
                MAX(sweep->tenure.linear_top, lid_range_end(device_work(device)->lids) - 1);
        /* A master that came and went may have left its own LID, and never published that. */
        if (!moving && device->end->known)
            seen(device->end)->marks |= MARK_CONFIRM;
        if (moving && device_work(device)->lids.lid == moving)
            device_want(device, LOOK_PORTS);
    }
    device_want(sweep->view->own, LOOK_PORTS);
}

void takeover_check_switch(struct device *device)
{
    if (is_switch(device->end)) {
        device_mark(device, LOOK_CHECK);
        device_enqueue(device);
    }
}

/*
 * A takeover moves master_sm_lid before it asks anything of another manager's port, which may be
 * dead. That port can keep the LID for one more round, because no route leads there any longer.
 */
uint16_t takeover_moving_lid(const struct sweep *sweep)
{
    return sweep->tenure.state == TENURE_TAKING_OVER && !sweep->tenure.doubting
               ? sweep->fabric->policy->master_sm_lid
               : 0;
}

/* Hosts need not wait for a commit if the routes that the replica holds still lead to us. */
bool takeover_may_point_early(const struct sweep *sweep)
{
    return takeover_inherits(sweep) && !sweep->tenure.doubting &&
           !(sweep->view->news & NEWS_SWITCHES) && !reach_is_isolated(sweep->view) &&
           port_lid(sweep->view->own->end) == sweep->tenure.sm_lid &&
           !sweep->fabric->policy->master_sm_lid &&
           port_state(sweep->view->own->end) == PORT_ACTIVE;
}

void takeover_point_host(struct device *device)
{
    if (!is_switch(device->end) && is_reachable(device))
        ports_point(device);
}

bool takeover_may_claim_switches(const struct sweep *sweep)
{
    return takeover_inherits(sweep) && !reach_is_isolated(sweep->view);
}

/* A switch's traps have gone astray until now, so its PortStateChange is read again. */
void takeover_claim_switch(struct device *device)
{
    if (is_switch(device->end) && device_needs_pointing(device) && is_reachable(device)) {
        ports_point(device);
        takeover_check_switch(device);
    }
}

/* Hosts need not wait for the round that takes master_sm_lid from the old master's port. */
bool takeover_has_moved_lid(const struct sweep *sweep)
{
    return takeover_inherits(sweep) && !sweep->tenure.doubting && !round_has_sequel(sweep) &&
           sweep->fabric->policy->master_sm_lid &&
           port_lid(sweep->view->own->end) == sweep->tenure.sm_lid;
}

void takeover_announce_if_pointed(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->view->all.count; i++) {
        struct device *device = sweep->view->all.items[i];

        if (device_needs_pointing(device) && !device->failure && !device_is_silent(device) &&
            is_reachable(device))
            return;
    }
    takeover_announce(sweep);
}

void takeover_announce(struct sweep *sweep)
{
    if (sweep_take_owed(sweep, OWED_HOSTS_MOVED))
        sweep->owner.hosts_moved(sweep->owner.context);
}
