/* Gives each end port its LIDs: those it is using, else those it had, else the lowest free ones. */
#include "smd/features/lids/settings.h"
#include "smd/program/internal.h"

uint8_t addresses_policy_lmc(const struct device *device)
{
    const struct policy *policy = policy_of(device);

    if (is_switch(device->end) && (is_base_port0(device->end) || !lids_settings(policy)->lmc_esp0))
        return 0;
    return lids_settings(policy)->lmc;
}

static const struct alarm_kind lids_exhausted_alarm = {
    .name = "lids-exhausted", .of_tenure = true, .shortfall = true};

static uint8_t wanted_lmc(const struct device *device)
{
    return hazard_holds_back(device->end, HAZARD_LID_CHANGE) && port_lid(device->end)
               ? (uint8_t)ib_get(device->end->info, PI_LMC)
               : addresses_policy_lmc(device);
}

bool addresses_may_have(const struct device *device, struct lid_range range)
{
    uint16_t reserved = policy_of(device)->master_sm_lid;

    return lid_range_is_valid(range) && (reserved < range.lid || reserved >= lid_range_end(range));
}

/*
 * A takeover moves master_sm_lid before it asks anything of another manager's port, which may be
 * dead. That port can keep the LID for one more round, because no route leads there any longer.
 */
bool addresses_put_off(const struct device *device)
{
    const struct sweep *sweep = device->sweep;
    uint16_t moving = policy_of(device)->master_sm_lid;

    return moving && sweep->taking_over && !sweep->doubting && sweep->own && device != sweep->own &&
           !is_switch(device->end) &&
           (port_lid(device->end) == moving || port_is_members(device->end));
}

static bool uses_its_lids(const struct sweep *sweep, uint64_t guid)
{
    const struct port *port = topology_port(sweep->view, guid);

    if (guid == sweep->own->end->guid && sweep->fabric->policy->master_sm_lid)
        return true;
    return port && device_carries_traffic(device_of(port)) &&
           port_lid(port) == lids_of(sweep->fabric, guid).lid;
}

static bool may_displace(const struct device *device, struct lid_range range)
{
    for (unsigned lid = range.lid; lid < lid_range_end(range); lid++) {
        uint64_t holder = lids_holder(device->sweep->fabric, (uint16_t)lid);

        if (holder && holder != device->end->guid &&
            (!device_carries_traffic(device) || uses_its_lids(device->sweep, holder)))
            return false;
    }
    return true;
}

static void displace_rivals(struct device *device, struct lid_range range)
{
    struct sweep *sweep = device->sweep;

    for (uint64_t rival; (rival = lids_rival(sweep->fabric, range, device->end->guid));) {
        const struct port *port = topology_port(sweep->view, rival);

        log_limited(&sweep->trouble_log, sweep->now, LEVEL_NOTICE,
                    "LID clash: %s is active with LID %u, and takes it from port " GUID_FORMAT,
                    link_name(policy_of(device), device->end).text, range.lid, rival);
        lids_set(sweep->fabric, rival, (struct lid_range){0});
        if (port)
            device_enrol(device_of(port));
    }
}

void addresses_begin(struct sweep *sweep)
{
    memset(sweep->next_lid, 0, sizeof(sweep->next_lid));
    reclaim_reset(sweep);
    if (!sweep->lids_changed || !alarm_is_raised(&sweep->fabric->alarms, "lids-exhausted"))
        return;
    for (size_t i = 0; i < sweep->all.count; i++)
        if (!sweep->all.items[i]->lids.lid)
            device_enrol(sweep->all.items[i]);
}

/* Before any LID is given out, so that a lower LMC helps the ports that have none. */
static void give_back_surplus(const struct device *device)
{
    struct lid_range range = lids_of(device->sweep->fabric, device->end->guid);

    if (device_is_known(device) && range.lmc > wanted_lmc(device))
        lids_set(device->sweep->fabric, device->end->guid,
                 (struct lid_range){range.lid, wanted_lmc(device)});
}

void addresses_adopt(struct device *device)
{
    struct sweep *sweep = device->sweep;
    struct lid_range found = {port_lid(device->end), wanted_lmc(device)};
    uint16_t remembered = lids_of(sweep->fabric, device->end->guid).lid;

    give_back_surplus(device);
    if (!device_is_known(device) || found.lid == remembered || !addresses_may_have(device, found) ||
        lids_settings(policy_of(device))->reassign_lids)
        return;
    /* Only a master in doubt thinks the port may know better than its own table. */
    if (remembered && !(sweep->doubting && device_carries_traffic(device)))
        return;
    if (may_displace(device, found)) {
        displace_rivals(device, found);
        lids_set(sweep->fabric, device->end->guid, found);
    } else if (device_carries_traffic(device)) {
        log_limited(&sweep->trouble_log, sweep->now, LEVEL_NOTICE,
                    "LID clash: %s loses LID %u, which port " GUID_FORMAT " is using",
                    link_name(policy_of(device), device->end).text, found.lid,
                    lids_rival(sweep->fabric, found, device->end->guid));
    }
}

static bool is_free_for(const struct device *device, struct lid_range range)
{
    return addresses_may_have(device, range) &&
           !lids_rival(device->sweep->fabric, range, device->end->guid);
}

static struct lid_range lowest_free(struct device *device, uint8_t lmc)
{
    uint32_t *next = &device->sweep->next_lid[lmc];

    for (; *next <= LID_UNICAST_MAX; *next += 1U << lmc) {
        struct lid_range range = {(uint16_t)*next, lmc};

        if (is_free_for(device, range))
            return range;
    }
    return (struct lid_range){0};
}

void addresses_assign(struct device *device)
{
    struct sweep *sweep = device->sweep;
    uint16_t moving = policy_of(device)->master_sm_lid;

    if (!device_is_known(device))
        return;

    struct lid_range remembered = lids_of(sweep->fabric, device->end->guid);
    struct lid_range range = {remembered.lid, wanted_lmc(device)};
    if (!is_free_for(device, range))
        range = lowest_free(device, range.lmc);
    if (!range.lid)
        range = reclaim_for(device, wanted_lmc(device));
    if (range.lid != remembered.lid || range.lmc != remembered.lmc ||
        lids_departure(sweep->fabric, device->end->guid))
        lids_set(sweep->fabric, device->end->guid, range);
    if (moving && device == sweep->own)
        range = (struct lid_range){moving, 0};
    if (range.lid != device->lids.lid || range.lmc != device->lids.lmc)
        device->dirty = sweep->lids_changed = true;
    sweep->lids_changed |= !range.lid;
    device->lids = range;
}

static void report_shortage(struct sweep *sweep, const struct device *example, size_t count)
{
    if (example)
        alarm_raise(&sweep->fabric->alarms, &lids_exhausted_alarm, 0,
                    "no LID is left for %zu ports, which stay inactive; one is %s", count,
                    link_name(sweep->fabric->policy, example->end).text);
    else
        alarm_clear(&sweep->fabric->alarms, &lids_exhausted_alarm, 0);
}

/* Works out what depends on all LIDs together. */
void addresses_finish(struct sweep *sweep)
{
    const struct device *without = NULL;
    size_t without_count = 0;
    unsigned top = 0;

    if (sweep->round.routine && !sweep->lids_changed)
        return;
    sweep->lids_changed = false;
    for (size_t i = 0; i < sweep->all.count; i++) {
        const struct device *device = sweep->all.items[i];

        if (device->lids.lid) {
            top = MAX(top, lid_range_end(device->lids) - 1);
        } else if (device_is_known(device)) {
            without = device;
            without_count++;
        }
    }
    report_shortage(sweep, without, without_count);
    if (sweep->own->lids.lid != sweep->sm_lid)
        devices_enrol_all(sweep);
    for (size_t i = 0; top != sweep->linear_top && i < sweep->all.count; i++)
        if (is_switch(sweep->all.items[i]->end))
            device_enrol(sweep->all.items[i]);
    sweep->sm_lid = sweep->own->lids.lid;
    sweep->linear_top = (uint16_t)top;
}
