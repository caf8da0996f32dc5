/* Multicast: the groups that hosts join and that the policy names. Forwarding makes the trees. */
#include "smd/features/feature.h"
#include "smd/config/keys.h"
#include "smd/config/reader.h"
#include "smd/core/policy.h"
#include "smd/features/multicast/commands.h"
#include "smd/features/multicast/group_life.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/multicast/renewals.h"
#include "smd/features/multicast/sa_records.h"
#include "smd/features/multicast/settings.h"
#include "smd/features/multicast/state.h"
#include "smd/features/multicast/upkeep.h"
#include "smd/features/partitions/pkeys.h"
#include "smd/features/partitions/settings.h"
#include "smd/program/state.h"

#define NO_RATE_LIMIT 63
#define ORIGINAL_RATE_MAX 18 /* 300 Gb/s */

static bool parse_rate_limit(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t code;

    if (!text_to_number(text, &code) || code != NO_RATE_LIMIT)
        return read_rate(reader, key->name, text, field);
    *(uint8_t *)field = NO_RATE_LIMIT;
    return true;
}

static const struct key_type type_rate_limit = {.parse = parse_rate_limit,
                                                .print = key_print_number};

static const struct key keys[] = {
    CLUSTER_KEY(multicast_settings, disable_multicast, &type_bool, "FALSE", TO_SWITCHES),
    CLUSTER_KEY(multicast_settings, consolidate_ipv6_snm_req, &type_bool, "FALSE"),
    CLUSTER_KEY(multicast_settings, mcgroup_join_validation, &type_bool, "TRUE"),
    CLUSTER_KEY(multicast_settings, ipoib_mcgroup_creation_validation, &type_bool, "TRUE"),
    CLUSTER_KEY(multicast_settings, max_rate_enum, &type_rate_limit, "63"),
    CLUSTER_KEY(multicast_settings, use_original_extended_sa_rates_only, &type_bool, "FALSE"),
    {0},
};

static bool settle_keys(struct policy *policy, const struct origin *origin UNUSED)
{
    struct multicast_settings *settings = policy->settings[FEATURE_MULTICAST];
    struct partitions_settings *partitions = policy->settings[FEATURE_PARTITIONS];

    if (settings->use_original_extended_sa_rates_only)
        settings->max_rate_enum = MIN(settings->max_rate_enum, ORIGINAL_RATE_MAX);
    partitions->groups_apply = !settings->disable_multicast;
    return true;
}

static void close_multicast(struct sm *sm)
{
    for (size_t i = 0; i < REFUSALS_KEPT; i++)
        free(multicast_state(sm)->refusals[i].why);
    renewals_forget(sm);
}

static void step_down(struct sm *sm)
{
    multicast_state(sm)->upkeep = (struct upkeep){0};
    renewals_forget(sm);
}

static usec_t step(struct sm *sm, usec_t now)
{
    if (!sm->leading)
        return NEVER;

    usec_t due = renewals_step(sm, now);
    return upkeep_step(sm) ? now : due;
}

/* The new policy may have the address of the old. */
static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key, bool erased UNUSED)
{
    const struct group *group =
        table == TABLE_GROUPS && sweep_is_leading(sm->sweep) ? groups_find(sm->fabric, key) : NULL;

    if (group && group->settings.altered)
        sweep_replan(sm->sweep);
    if (table == TABLE_POLICY)
        multicast_state(sm)->upkeep.policy = NULL;
}

static void port_changed(struct sm *sm, uint64_t port_guid, bool in_service)
{
    const struct group_member *member;

    while (!in_service && (member = groups_of_port(sm->fabric, port_guid)))
        multicast_leave(sm, member, member->join_state);
}

/* Reasons for a port to reregister, and the end of a group's mark as altered. */

static bool is_in_altered_group(const struct device *device)
{
    const struct fabric *fabric = device->view->fabric;

    if (!groups_any_altered(fabric))
        return false;
    for (const struct group_member *member = groups_of_port(fabric, device->end->guid); member;
         member = member->next)
        if (!member->proxy && member->group->settings.altered)
            return true;
    return false;
}

/* The other P_Keys keep their indexes. */
static bool gets_other_first_pkey(const struct port *end)
{
    uint16_t *wanted = pkeys_wanted(end);
    bool other = wanted && (wanted[0] ^ end->pkeys[0]) & PKEY_BASE;

    free(wanted);
    return other;
}

/*
 * Linux also forgets memberships without a leave when its LID changes, or their P_Key moves. Only
 * a reregistration shows which.
 */
static bool needs_reregistration(const struct device *device)
{
    const struct port *end = device->end;

    return is_in_altered_group(device) ||
           (device_work(device)->unsettled && groups_of_port(device->view->fabric, end->guid) &&
            (port_lid(end) != device_work(device)->lids.lid || gets_other_first_pkey(end)));
}

static void enrol_all(struct sweep *sweep)
{
    devices_enrol_all(sweep->view);
}

static bool has_altered_groups(const struct sweep *sweep)
{
    return groups_any_altered(sweep->fabric) != NULL;
}

/* Their ports' debts are published. A group that is altered after the plan breaks the round off. */
static bool unmark_groups(struct sweep *sweep)
{
    struct slice slice = {0};
    const struct group *marked;

    while ((marked = groups_any_altered(sweep->fabric)) && slice_has_time(&slice)) {
        struct group group = *marked;

        group.settings.altered = false;
        groups_put(sweep->fabric, group.mgid, &group.settings);
    }
    if (!marked && sweep->fabric->policy->no_clients_rereg)
        log_warning("groups have new values, which their members get only when they join again, "
                    "as no_clients_rereg is set");
    else if (!marked)
        log_notice("groups have new values: asking their members to reregister");
    return !marked;
}

static const struct phase phases[] = {
    {STAGE_ENROL, "planning", has_altered_groups, .begin = enrol_all},
    {STAGE_PUBLISH, "publishing", has_altered_groups, .step = unmark_groups},
    {0},
};

static const struct program_hooks program = {
    .phases = phases,
    .needs_reregistration = needs_reregistration,
    .telling_to_reregister = renewals_expect,
    .told_to_reregister = renewals_start,
    .is_renewing = renewals_are_awaited,
};

const struct feature multicast_feature = {
    .keys = keys,
    .settle_keys = settle_keys,
    .tables = LIST_OF(table, &groups_table, &members_table),
    .sa = &multicast_sa,
    .state_size = sizeof(struct multicast_state),
    .close = close_multicast,
    .step_down = step_down,
    .step = step,
    .record_changed = record_changed,
    .port_changed = port_changed,
    .control = &multicast_control,
    .program = &program,
};
