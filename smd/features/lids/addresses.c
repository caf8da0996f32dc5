#include "smd/features/lids/addresses.h"

#include "smd/features/lids/free_lids.h"
#include "smd/features/lids/lids.h"
#include "smd/features/lids/order.h"
#include "smd/features/lids/settings.h"
#include "smd/program/hazards.h"

static const struct alarm_kind lids_exhausted_alarm = {
    .name = "lids-exhausted", .of_tenure = true, .shortfall = true};

/* The feature's part of a tenure. */
struct addresses {
    bool changed;              /* the SM's LID and the highest may be out of date */
    unsigned departures_noted; /* up to this LID, in this round */
    struct free_lids free_lids;
    struct log_limit log;
};

static struct addresses *addresses_of(const struct sweep *sweep)
{
    return sweep_part(sweep, FEATURE_LIDS);
}

void addresses_note_change(struct sweep *sweep)
{
    addresses_of(sweep)->changed = true;
}

uint8_t addresses_policy_lmc(const struct device *device)
{
    const struct policy *policy = policy_of(device);

    if (is_switch(device->end) && (is_base_port0(device->end) || !lids_settings(policy)->lmc_esp0))
        return 0;
    return lids_settings(policy)->lmc;
}

static uint8_t wanted_lmc(const struct device *device)
{
    return hazard_holds_back(device->end, HAZARD_LID_CHANGE) && port_lid(device->end)
               ? (uint8_t)ib_get(device->end->info, PI_LMC)
               : addresses_policy_lmc(device);
}

static bool uses_its_lids(const struct sweep *sweep, uint64_t guid)
{
    const struct port *port = topology_port(sweep->view->topology, guid);

    if (guid == sweep->view->own->end->guid && sweep->fabric->policy->master_sm_lid)
        return true;
    return port && device_carries_traffic(device_of(port)) &&
           port_lid(port) == lids_of(sweep->fabric, guid).lid;
}

static bool may_displace(const struct device *device, struct lid_range range)
{
    for (unsigned lid = range.lid; lid < lid_range_end(range); lid++) {
        uint64_t holder = lids_holder(device->view->fabric, (uint16_t)lid);

        if (holder && holder != device->end->guid &&
            (!device_carries_traffic(device) || uses_its_lids(sweep_of(device), holder)))
            return false;
    }
    return true;
}

static void displace_rivals(struct device *device, struct lid_range range)
{
    struct sweep *sweep = sweep_of(device);

    for (uint64_t rival; (rival = lids_rival(sweep->fabric, range, device->end->guid));) {
        const struct port *port = topology_port(sweep->view->topology, rival);

        log_limited(&sweep->view->trouble_log, sweep->view->now, LEVEL_NOTICE,
                    "LID clash: %s is active with LID %u, and takes it from port " GUID_FORMAT,
                    link_name(policy_of(device), device->end).text, range.lid, rival);
        lids_set(sweep->fabric, rival, (struct lid_range){0});
        if (port)
            device_enrol(device_of(port));
    }
}

static void begin(struct sweep *sweep)
{
    struct addresses *addresses = addresses_of(sweep);
    const struct device_list *all = &sweep->view->all;

    free_lids_reset(&addresses->free_lids);
    addresses->departures_noted = 0;
    addresses->changed |= (sweep->view->news & NEWS_DEPARTURE) != 0;
    if (!addresses->changed || !alarm_is_raised(&sweep->fabric->alarms, "lids-exhausted"))
        return;
    for (size_t i = 0; i < all->count; i++)
        if (!device_work(all->items[i])->lids.lid)
            device_enrol(all->items[i]);
}

/* Before any LID is given out, so that a lower LMC helps the ports that have none. */
static void give_back_surplus(const struct device *device)
{
    struct lid_range range = lids_of(device->view->fabric, device->end->guid);

    if (device_is_known(device) && range.lmc > wanted_lmc(device))
        lids_set(device->view->fabric, device->end->guid,
                 (struct lid_range){range.lid, wanted_lmc(device)});
}

static void adopt(struct device *device)
{
    struct sweep *sweep = sweep_of(device);
    struct lid_range found = {port_lid(device->end), wanted_lmc(device)};
    uint16_t remembered = lids_of(sweep->fabric, device->end->guid).lid;

    give_back_surplus(device);
    if (!device_is_known(device) || found.lid == remembered ||
        !lids_may_be_given(policy_of(device), found) ||
        lids_settings(policy_of(device))->reassign_lids)
        return;
    /* Only a master in doubt thinks the port may know better than its own table. */
    if (remembered && !(sweep->tenure.doubting && device_carries_traffic(device)))
        return;
    if (may_displace(device, found)) {
        displace_rivals(device, found);
        lids_set(sweep->fabric, device->end->guid, found);
    } else if (device_carries_traffic(device)) {
        log_limited(&sweep->view->trouble_log, sweep->view->now, LEVEL_NOTICE,
                    "LID clash: %s loses LID %u, which port " GUID_FORMAT " is using",
                    link_name(policy_of(device), device->end).text, found.lid,
                    lids_rival(sweep->fabric, found, device->end->guid));
    }
}

static void order(struct sweep *sweep)
{
    lids_order_devices(sweep->view);
}

static bool has_changed(const struct sweep *sweep)
{
    return addresses_of(sweep)->changed;
}

/* By comparing, so that a port that left while there was no master is noticed too. */
static bool note_departures(struct sweep *sweep)
{
    unsigned *lid = &addresses_of(sweep)->departures_noted;
    struct slice slice = {0};

    while (*lid < lids_end(sweep->fabric) && slice_has_time(&slice)) {
        uint64_t guid = lids_holder(sweep->fabric, (uint16_t)(*lid)++);

        if (guid && !topology_port(sweep->view->topology, guid) &&
            !lids_departure(sweep->fabric, guid)) {
            /* This promises nothing to any port, so no write has to wait for it. */
            bool promised = sweep->tenure.promises.unmarked;

            lids_note_departure(sweep->fabric, guid);
            sweep->tenure.promises.unmarked = promised;
        }
    }
    return *lid >= lids_end(sweep->fabric);
}

static void assign(struct device *device)
{
    struct sweep *sweep = sweep_of(device);
    struct addresses *addresses = addresses_of(sweep);
    uint16_t moving = policy_of(device)->master_sm_lid;

    if (!device_is_known(device))
        return;

    struct lid_range remembered = lids_of(sweep->fabric, device->end->guid);
    struct lid_range range = {remembered.lid, wanted_lmc(device)};
    if (!lids_are_free_for(device, range))
        range = free_lids_find(&addresses->free_lids, device, range.lmc, &addresses->log);
    if (range.lid != remembered.lid || range.lmc != remembered.lmc ||
        lids_departure(sweep->fabric, device->end->guid))
        lids_set(sweep->fabric, device->end->guid, range);
    if (moving && device == sweep->view->own)
        range = (struct lid_range){moving, 0};
    if (range.lid != device_work(device)->lids.lid || range.lmc != device_work(device)->lids.lmc)
        device->dirty = addresses->changed = true;
    addresses->changed |= !range.lid;
    device_work(device)->lids = range;
}

static bool lids_may_run_out(const struct sweep *sweep)
{
    return sweep->view->all.count << lids_settings(sweep->fabric->policy)->lmc >
           LID_UNICAST_MAX / 2;
}

/* A host without a LID is alone in that. A switch or a standby without one fails others too. */
static void assign_if_essential(struct device *device)
{
    if (is_switch(device->end) || port_capabilities(device->end) & CAP_IS_SM)
        assign(device);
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
static void finish(struct sweep *sweep)
{
    const struct device *without = NULL;
    size_t without_count = 0;
    unsigned top = 0;

    if (round_is_routine(sweep) && !has_changed(sweep))
        return;
    addresses_of(sweep)->changed = false;
    for (size_t i = 0; i < sweep->view->all.count; i++) {
        const struct device *device = sweep->view->all.items[i];

        if (device_work(device)->lids.lid) {
            top = MAX(top, lid_range_end(device_work(device)->lids) - 1);
        } else if (device_is_known(device)) {
            without = device;
            without_count++;
        }
    }
    report_shortage(sweep, without, without_count);
    if (device_work(sweep->view->own)->lids.lid != sweep->tenure.sm_lid)
        devices_enrol_all(sweep->view);
    if (top != sweep->tenure.linear_top)
        devices_enrol_switches(sweep->view);
    sweep->tenure.sm_lid = device_work(sweep->view->own)->lids.lid;
    sweep->tenure.linear_top = (uint16_t)top;
}

static void end_tenure(struct sweep *sweep)
{
    free_lids_reset(&addresses_of(sweep)->free_lids);
}

static uint64_t hazard_cause(const struct policy *policy, enum hazard hazard)
{
    const struct lids_settings *settings = lids_settings(policy);

    return hazard == HAZARD_LID_CHANGE ? settings->lmc << 1 | settings->lmc_esp0 : 0;
}

static const struct phase phases[] = {
    {STAGE_ENROL, "assigning LIDs", .begin = begin},
    {STAGE_ASSIGN, "assigning LIDs", .visit = adopt, .end = order},
    {STAGE_ASSIGN, "assigning LIDs", has_changed, .step = note_departures},
    {STAGE_ASSIGN, "assigning LIDs", lids_may_run_out, .visit = assign_if_essential},
    {STAGE_ASSIGN, "assigning LIDs", .visit = assign, .end = finish},
    {0},
};

const struct program_hooks lids_program = {
    .phases = phases,
    .tenure_size = sizeof(struct addresses),
    .end = end_tenure,
    .hazard_cause = hazard_cause,
};
