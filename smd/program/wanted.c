#include "smd/program/wanted.h"

#include <xxhash.h>

#include "smd/program/hazards.h"
#include "smd/program/refusals.h"

#define MTU_HIGHEST 5
#define VLS_HIGHEST 5

/* A field of enabled widths or speeds. The policy's value and a Set use the same codes. */
struct mode_field {
    ib_field enabled, supported;
    uint8_t all, none; /* codes; 0 if there is no such code */
    size_t policy_offset;
};

static const struct mode_field mode_fields[] = {
    {PI_WIDTH_ENABLED, PI_WIDTH_SUPPORTED, 255, 0, offsetof(struct policy, force_link_width)},
    {PI_SPEED_ENABLED, PI_SPEED_SUPPORTED, 15, 0, offsetof(struct policy, force_link_speed)},
    {PI_SPEED_EXT_ENABLED, PI_SPEED_EXT_SUPPORTED, 31, 30,
     offsetof(struct policy, force_link_speed_ext)},
    {PI_SPEED_EXT2_ENABLED, PI_SPEED_EXT2_SUPPORTED, 7, 6,
     offsetof(struct policy, force_link_speed_ext2)},
};

uint32_t difference(const uint8_t *wanted, const uint8_t *actual, size_t size)
{
    uint8_t bits[SMP_DATA_SIZE] = {0};

    if (memcmp(wanted, actual, size) == 0)
        return 0;
    for (size_t i = 0; i < size; i++)
        bits[i] = wanted[i] ^ actual[i];
    return XXH32(bits, size, 0) | 1;
}

/*
 * A new MTU or number of VLs takes a link down, so it waits until the link goes down by itself. An
 * operator's apply does not wait, except at a member's link, which would cost the fabric its
 * master.
 */
static bool must_keep(const struct port *port, ib_field field)
{
    const struct port *peer = port->peer;

    if (!peer || port_state(port) != PORT_ACTIVE || port_state(peer) != PORT_ACTIVE ||
        ib_get(port->info, field) != ib_get(peer->info, field) || ib_get(port->info, field) == 0)
        return false;

    const struct port *host = is_switch(port) ? peer : port;
    return field != PI_OPERATIONAL_VLS ||
           !sweep_of(device_of(port))->tenure.hazards.resetting_links ||
           (!is_switch(host) && port_is_cluster_members(host));
}

static uint8_t negotiate(const struct port *port, ib_field field, ib_field cap, unsigned highest)
{
    return must_keep(port, field) ? (uint8_t)ib_get(port->info, field)
                                  : link_common_cap(port, cap, highest);
}

uint8_t wanted_vls(const struct port *port)
{
    return negotiate(port, PI_OPERATIONAL_VLS, PI_VL_CAP,
                     MIN(policy_of(device_of(port))->max_op_vls, VLS_HIGHEST));
}

static bool has_field(const struct port *port, const struct mode_field *field)
{
    struct speed_source source = port_speed_source(port);

    if (field->enabled == PI_SPEED_EXT_ENABLED)
        return source.capabilities & CAP_EXTENDED_SPEEDS;
    if (field->enabled == PI_SPEED_EXT2_ENABLED)
        return source.capabilities & CAP_EXTENDED_SPEEDS &&
               source.capabilities2 & CAP2_EXTENDED_SPEEDS2;
    return true;
}

static uint8_t resolve(const struct port *port, const struct mode_field *field, uint8_t code)
{
    uint8_t supported = (uint8_t)ib_get(port->info, field->supported);

    if (code == field->all)
        return supported;
    return code == field->none ? 0 : code & supported;
}

void wanted_follow_modes(struct sweep *sweep)
{
    const struct device_list *all = &sweep->view->all;
    uint32_t codes = 0;

    for (size_t i = 0; i < COUNT_OF(mode_fields); i++)
        codes = codes << 8 | ((const uint8_t *)sweep->fabric->policy)[mode_fields[i].policy_offset];
    for (size_t i = 0; sweep->tenure.modes && sweep->tenure.modes != codes && i < all->count; i++)
        FOR_EACH_PORT (port, all->items[i])
            refusal_note(port, REFUSED_MODES, false);
    sweep->tenure.modes = codes;
}

bool changes_modes(const uint8_t *data)
{
    for (size_t i = 0; i < COUNT_OF(mode_fields); i++)
        if (ib_get(data, mode_fields[i].enabled))
            return true;
    return false;
}

static void want_modes(const struct policy *policy, const struct port *port, uint8_t *wanted)
{
    for (const struct mode_field *f = mode_fields; f < mode_fields + COUNT_OF(mode_fields); f++) {
        uint8_t code = ((const uint8_t *)policy)[f->policy_offset];

        if (code == 0 || !has_field(port, f) || !has_field(port->peer, f))
            continue;

        uint8_t modes = resolve(port, f, code);
        /* Without a legacy speed or a width in common, the link would never train again. */
        if (!f->none && !(modes & ib_get(port->peer->info, f->supported)))
            continue;
        if (modes != resolve(port, f, (uint8_t)ib_get(port->info, f->enabled)))
            ib_set(wanted, f->enabled, modes);
    }
}

uint16_t wanted_sm_lid(const struct device *device)
{
    uint16_t lid = 0;

    FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device), choose_sm_lid)
        lid = lid ? lid : hooks->choose_sm_lid(device);
    return lid ? lid : sweep_of(device)->tenure.sm_lid;
}

static void want_address(const struct policy *policy, const struct port *port, uint8_t *wanted)
{
    const struct device *device = device_of(port);
    uint64_t sm_lid = ib_get(port->info, PI_SM_LID);

    ib_set(wanted, PI_M_KEY, policy->m_key);
    ib_set(wanted, PI_M_KEY_LEASE, policy->m_key_lease_period);
    ib_set(wanted, PI_M_KEY_PROTECTION, policy->m_key_protection_level);
    ib_set(wanted, PI_GID_PREFIX, policy->subnet_prefix);
    ib_set(wanted, PI_LID, device_work(device)->lids.lid);
    ib_set(wanted, PI_LMC, device_work(device)->lids.lmc);
    ib_set(wanted, PI_SM_SL, policy->sm_sl);
    ib_set(wanted, PI_SUBNET_TIMEOUT, policy->subnet_timeout);
    /* A running host is pointed at us last of all, when its requests can get here. */
    if (is_switch(port) || port_state(port) != PORT_ACTIVE || sm_lid == 0 ||
        sm_lid > LID_UNICAST_MAX)
        ib_set(wanted, PI_SM_LID, wanted_sm_lid(device));
}

static void want_link(const struct policy *policy, const struct port *port, uint8_t *wanted)
{
    bool is_leaf = !is_switch(port->peer);

    ib_set(wanted, PI_LINK_DOWN_DEFAULT, PHYSICAL_POLLING);
    ib_set(wanted, PI_LOCAL_PHY_ERRORS, policy->local_phy_errors_threshold);
    ib_set(wanted, PI_OVERRUN_ERRORS, policy->overrun_errors_threshold);
    if (!(port->refused & REFUSED_MODES))
        want_modes(policy, port, wanted);
    if (port->node->type == NODE_ROUTER)
        ib_set(wanted, PI_HOQ_LIFE, policy->leaf_head_of_queue_lifetime);
    if (!is_switch(port))
        return;
    ib_set(wanted, PI_HOQ_LIFE,
           is_leaf ? policy->leaf_head_of_queue_lifetime : policy->head_of_queue_lifetime);
    ib_set(wanted, PI_VL_STALL_COUNT,
           is_leaf ? policy->leaf_vl_stall_count : policy->vl_stall_count);
}

void granted_port_info(const struct port *port, uint8_t *wanted)
{
    const struct policy *policy = policy_of(device_of(port));

    memcpy(wanted, port->info, PORT_INFO_SIZE);
    if (port_is_end(port))
        want_address(policy, port, wanted);
    if (is_base_port0(port))
        return;
    ib_set(wanted, PI_NEIGHBOR_MTU, negotiate(port, PI_NEIGHBOR_MTU, PI_MTU_CAP, MTU_HIGHEST));
    ib_set(wanted, PI_OPERATIONAL_VLS, wanted_vls(port));
    if (port->peer)
        want_link(policy, port, wanted);
    FOR_EACH_PROGRAM_HOOK (hooks, sweep_of(device_of(port)), want_port_info)
        hooks->want_port_info(port, wanted);
}

void wanted_port_info(const struct port *port, uint8_t *wanted)
{
    static const struct {
        enum hazard hazard;
        ib_field field;
    } fields[] = {
        {HAZARD_M_KEY, PI_M_KEY},
        {HAZARD_M_KEY, PI_M_KEY_LEASE},
        {HAZARD_M_KEY, PI_M_KEY_PROTECTION},
        {HAZARD_PROTECTION_LOSS, PI_M_KEY_PROTECTION},
        {HAZARD_PROTECTION_LOSS, PI_ENFORCE_INBOUND},
        {HAZARD_PROTECTION_LOSS, PI_ENFORCE_OUTBOUND},
        {HAZARD_LINK_RESET, PI_NEIGHBOR_MTU},
        {HAZARD_LINK_RESET, PI_OPERATIONAL_VLS},
    };

    granted_port_info(port, wanted);
    if (!port->hazards && !port_work(port)->unexamined)
        return;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (hazard_holds_back(port, fields[i].hazard))
            ib_set(wanted, fields[i].field, ib_get(port->info, fields[i].field));
}

void wanted_to_wire(const struct port *port, uint8_t *data)
{
    uint64_t mtu = ib_get(data, PI_NEIGHBOR_MTU), mtu_cap = ib_get(data, PI_MTU_CAP);

    ib_set(data, PI_STATE, PORT_NO_CHANGE);
    ib_set(data, PI_PHYSICAL_STATE, 0);
    if (ib_get(data, PI_LINK_DOWN_DEFAULT) == ib_get(port->info, PI_LINK_DOWN_DEFAULT))
        ib_set(data, PI_LINK_DOWN_DEFAULT, 0);
    if (mtu == 0 || mtu > mtu_cap)
        ib_set(data, PI_NEIGHBOR_MTU, MAX(mtu_cap, 1));
    for (const struct mode_field *f = mode_fields; f < mode_fields + COUNT_OF(mode_fields); f++) {
        uint64_t modes = ib_get(data, f->enabled);

        if (modes == ib_get(port->info, f->enabled))
            ib_set(data, f->enabled, 0);
        else if (modes == 0)
            ib_set(data, f->enabled, f->none);
        else if (modes == ib_get(port->info, f->supported))
            ib_set(data, f->enabled, f->all);
    }
}
