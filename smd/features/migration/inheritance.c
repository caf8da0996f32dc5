#include "smd/features/migration/inheritance.h"

#include <stdio.h>
#include <xxhash.h>

#include "base/bits.h"
#include "smd/core/policy.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/lids/addresses.h"
#include "smd/features/lids/lids.h"
#include "smd/features/partitions/pkeys.h"
#include "smd/features/partitions/records.h"
#include "smd/features/vports/phases.h"
#include "smd/features/vports/plan.h"
#include "smd/program/hazards.h"
#include "smd/program/ports.h"
#include "smd/program/wanted.h"
#include "smd/topology/links.h"

/* The harm: what a running port holds, against what the policy would give it. */

/* Each check returns the harm, in words that follow the port's name, or NULL. */
typedef char harm_text[512];

#define HARM(text, ...) (snprintf(text, sizeof(harm_text), __VA_ARGS__), text)

/* Once a port has been examined, what the policy asks of it is the operator's own doing. */
static void judge(struct port *port, enum hazard hazard, const char *harm)
{
    if (port_work(port)->unexamined || port->hazards >> hazard & 1)
        hazard_judge(port, hazard, harm);
}

typedef uint64_t pkey_bits[(UINT16_MAX + 1) / 64];

static void list_pkeys(pkey_bits bits, const uint16_t *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bit_set(bits, table[i]);
}

/* A full key does all that the limited one can. */
static bool covers(const pkey_bits bits, uint16_t pkey)
{
    return !(pkey & PKEY_BASE) || bit_test(bits, pkey) || bit_test(bits, pkey | PKEY_FULL);
}

static const char *pkey_gain(const struct port *port, const uint16_t *granted, harm_text text)
{
    pkey_bits before = {0};

    list_pkeys(before, port->pkeys, port->pkey_count);
    for (size_t i = 0; i < port->pkey_count; i++)
        if (!covers(before, granted[i]))
            return HARM(text, "gains %s of partition 0x%04x",
                        granted[i] & PKEY_FULL ? "full membership" : "limited membership",
                        granted[i] & PKEY_BASE);
    return NULL;
}

static const char *pkey_loss(const struct port *port, const uint16_t *granted, harm_text text)
{
    bool is_a_managers =
        port_capabilities(port) & CAP_IS_SM || ib_get(port->info, PI_SM_LID) == port_lid(port);
    pkey_bits after = {0};

    list_pkeys(after, granted, port->pkey_count);
    for (size_t i = 0; i < port->pkey_count; i++) {
        uint16_t pkey = port->pkeys[i], base = pkey & PKEY_BASE;

        if (!covers(after, base))
            return HARM(text, "loses partition 0x%04x", base);
        /* Another manager's port has that only for being the manager's. */
        if (!covers(after, pkey) && !(base == PKEY_DEFAULT && is_a_managers))
            return HARM(text, "loses full membership of partition 0x%04x", base);
        if (base && (granted[i] & PKEY_BASE) != base)
            return HARM(text, "loses P_Key 0x%04x from index %zu", pkey, i);
    }
    return NULL;
}

/* An operator who changes this port's partitions means it. An edit elsewhere says nothing of it. */
static bool grant_has_changed(const struct port *port, const uint16_t *granted)
{
    uint64_t *hash = port_part(port, FEATURE_MIGRATION), before = *hash; /* 0 at first */

    *hash = XXH3_64bits(granted, port->pkey_count * sizeof(*granted));
    return before && before != *hash && !port_work(port)->unexamined;
}

/* So does one whose command gave it a partition or took one away, under whichever master. */
static bool was_changed_by_command(const struct port *port)
{
    const struct sorted *members = tenant_members_with_guid(view_of(port)->fabric, port->guid);
    struct pkeys held = {port->pkeys, port->pkey_count};

    for (size_t i = 0; i < members->count; i++) {
        const struct tenant_member *member = members->items[i];

        if (tenant_member_counts(member) != !!pkeys_find(held, member->tenant->partition.pkey))
            return true;
    }
    return false;
}

typedef const char *pkey_check(const struct port *port, const uint16_t *granted, harm_text text);

/* The port's running virtual ports are judged, and held back, along with it. */
static const char *pkey_harm(const struct port *port, const uint16_t *granted, pkey_check *check,
                             harm_text text)
{
    if (granted && check(port, granted, text))
        return text;
    FOR_EACH_VPORT (vport, vports_held(port)) {
        uint16_t table[VPORT_PKEYS_MAX];
        struct port holder = *port;
        harm_text harm;

        holder.pkeys = vport->pkeys;
        holder.pkey_count = vport->pkey_count;
        vport_lay_pkeys(view_of(port)->fabric, vport, table);
        if (vport_is_in_service(vport) && check(&holder, table, harm))
            return HARM(text, "has the virtual port " GUID_FORMAT ", which %.200s", vport->guid,
                        harm);
    }
    return NULL;
}

static void examine_pkeys(struct port *port)
{
    uint16_t *granted =
        port_is_end(port) && !port_is_cluster_members(port) ? pkeys_by_policy(port) : NULL;
    harm_text text;
    bool counts = port_is_end(port) &&
                  !(granted && (grant_has_changed(port, granted) || was_changed_by_command(port)));

    judge(port, HAZARD_PKEY_GAIN, counts ? pkey_harm(port, granted, pkey_gain, text) : NULL);
    judge(port, HAZARD_PKEY_LOSS, counts ? pkey_harm(port, granted, pkey_loss, text) : NULL);
    free(granted);
}

static bool changes(const struct port *port, const uint8_t *wanted, ib_field field)
{
    return ib_get(wanted, field) != ib_get(port->info, field);
}

static bool lowers(const struct port *port, const uint8_t *wanted, ib_field field)
{
    return ib_get(wanted, field) < ib_get(port->info, field);
}

static const char *m_key_harm(const struct port *port)
{
    uint64_t keys[M_KEYS_MAX], key = ib_get(port->info, PI_M_KEY);
    size_t count = fabric_m_keys(view_of(port)->fabric, keys);

    if (seen(port)->link == LINK_UNANSWERED)
        return "leads to a running node that does not answer, as one with another M_Key would";
    if (!port_is_end(port))
        return NULL;
    if (!key)
        return ib_get(port->info, PI_M_KEY_PROTECTION) ? "hides an M_Key that is not smd's" : NULL;
    for (size_t i = 0; i < count; i++)
        if (keys[i] == key)
            return NULL;
    return keys[0] ? "holds an M_Key that is not smd's" : "holds an M_Key, and smd has none";
}

static const char *protection_loss(const struct port *port, const uint8_t *wanted)
{
    if (lowers(port, wanted, PI_ENFORCE_INBOUND) || lowers(port, wanted, PI_ENFORCE_OUTBOUND))
        return "stops enforcing partitions";
    return ib_get(port->info, PI_M_KEY) && !changes(port, wanted, PI_M_KEY) &&
                   lowers(port, wanted, PI_M_KEY_PROTECTION)
               ? "gets a lower M_Key protection level"
               : NULL;
}

static const char *link_reset(const struct port *port, const uint8_t *wanted)
{
    bool differs =
        changes(port, wanted, PI_NEIGHBOR_MTU) || changes(port, wanted, PI_OPERATIONAL_VLS);

    return differs && !is_switch(port) && device_of(port) != view_of(port)->own
               ? "is reset, since the ends of its link disagree on the MTU or the VLs"
               : NULL;
}

static void examine_address(struct port *port, const uint8_t *wanted)
{
    const struct device *device = device_of(port);
    unsigned lmc = addresses_policy_lmc(device), held_lmc = ib_get(port->info, PI_LMC);
    bool moves_by_design = device == device->view->own && policy_of(device)->master_sm_lid;
    bool is_new = port_work(port)->unexamined;
    harm_text text;

    if (!port_lid(port))
        return;
    if (is_new && changes(port, wanted, PI_GID_PREFIX))
        hazard_incur(port, HAZARD_PREFIX_CHANGE,
                     HARM(text, "goes from subnet prefix " GUID_FORMAT " to " GUID_FORMAT,
                          ib_get(port->info, PI_GID_PREFIX), ib_get(wanted, PI_GID_PREFIX)));
    if (moves_by_design)
        return;
    if (is_new && changes(port, wanted, PI_LID))
        hazard_incur(
            port, HAZARD_LID_CHANGE,
            HARM(text, "goes from LID %u to %u", port_lid(port), device_work(device)->lids.lid));
    judge(port, HAZARD_LID_CHANGE,
          lmc != held_lmc ? HARM(text, "goes from LMC %u to %u", held_lmc, lmc) : NULL);
}

static bool is_read(const struct port *port)
{
    return port_is_ready(port) && !pkeys_are_unknown(port) && !vports_are_unread(port);
}

static const char *unread(const struct port *port, harm_text text)
{
    if (port->peer && !device_is_known(device_of(port->peer)))
        return HARM(text, "leads to %s, which runs but answers only in part",
                    port_name(policy_of(device_of(port)), port->peer).text);
    return is_read(port) ? NULL : "cannot be read in full, so what smd would change is unknown";
}

static void examine_port(struct port *port)
{
    uint8_t wanted[PORT_INFO_SIZE];
    harm_text text;

    judge(port, HAZARD_M_KEY, m_key_harm(port));
    if (link_is_unresolved(port) && port_work(port)->unexamined)
        hazards_set_standing(port, port->hazards | 1U << HAZARD_UNREAD); /* counted as the above */
    else
        judge(port, HAZARD_UNREAD, unread(port, text));
    if (!is_read(port))
        return;
    granted_port_info(port, wanted);
    examine_pkeys(port);
    judge(port, HAZARD_PROTECTION_LOSS, protection_loss(port, wanted));
    judge(port, HAZARD_LINK_RESET, link_reset(port, wanted));
    if (port_is_end(port))
        examine_address(port, wanted);
    port_work(port)->unexamined = false;
}

/* Whether another manager left adaptive routing on. A switch that refuses or ignores it has none.
 */

static bool *vendor_read_is_due(const struct device *device)
{
    return device_part(device, FEATURE_MIGRATION);
}

static void on_adaptive_routing(struct port *port, const struct mad_result *result)
{
    bool enabled = result->outcome == MAD_ANSWERED && ib_get(result->data, ARI_ENABLED);

    if (result->outcome == MAD_LOST)
        return;
    hazard_judge(port, HAZARD_ADAPTIVE_ROUTING,
                 enabled ? "is of a switch with adaptive routing on, whose groups smd never renews"
                         : NULL);
}

static void vendor_read(struct device *device)
{
    struct port *end = device->end;

    if (!*vendor_read_is_due(device) || !port_is_ready(end))
        return;
    *vendor_read_is_due(device) = false;
    if (is_switch(end) && node_may_be_nvidias(end->node))
        ask_get(end, ATTR_ADAPTIVE_ROUTING_INFO, 0, on_adaptive_routing);
}

/* Which running ports are another manager's work, and so are examined. */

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
    FOR_EACH_LISTED (device, &sweep->view->all)
        FOR_EACH_PORT (port, device)
            unread->any |= port->hazards >> HAZARD_UNREAD & 1;
    return unread->any;
}

/* Whether another manager brought the port up; or, for a switch's port 0, any of its links. */
static bool runs_by_anothers_doing(const struct port *port)
{
    if (port->number > 0)
        return port->known && port_state(port) == PORT_ACTIVE && !port_work(port)->armed_here;
    FOR_EACH_PORT (each, device_of(port))
        if (each->number > 0 && runs_by_anothers_doing(each))
            return true;
    return false;
}

/* Before LIDs are given out. */
static void prepare(struct device *device)
{
    struct sweep *sweep = sweep_of(device);
    struct hazards *hazards = &sweep->tenure.hazards;
    bool running = device_carries_traffic(device);
    /* A device that runs with no LID of ours was out of reach when the fabric was taken over. */
    bool inherited =
        running && (hazards->inheriting ||
                    (!lids_of(sweep->fabric, device->end->guid).lid && any_is_unread(sweep)));

    FOR_EACH_PORT (port, device) {
        if (!running || (!port_is_end(port) && port_state(port) != PORT_ACTIVE))
            hazards_forget(port);
        else if ((inherited && runs_by_anothers_doing(port)) || port->hazards >> HAZARD_UNREAD & 1)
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
    FOR_EACH_PORT (port, device)
        if (port->hazards || port_work(port)->unexamined)
            examine_port(port);
    *vendor_read_is_due(device) |=
        sweep_of(device)->tenure.doubting && device_carries_traffic(device);
}

/* What stands may have been mended meanwhile. */
static void port_doubted(struct port *port)
{
    *vendor_read_is_due(device_of(port)) |= port_is_end(port) && port->hazards;
}

static void attached(struct device *device)
{
    port_doubted(device->end);
}

const struct discovery_hooks migration_discovery = {
    .port_size = sizeof(uint64_t), /* a hash of the P_Keys that it was last granted */
    .device_size = sizeof(bool),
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
