/* Tenants: commands that make partitions and change their members. Partitions has the records. */
#include "smd/features/feature.h"
#include "smd/core/policy.h"
#include "smd/features/services/services.h"
#include "smd/features/tenants/commands.h"
#include "smd/features/tenants/hosts.h"
#include "smd/features/tenants/removals.h"
#include "smd/features/tenants/state.h"
#include "smd/program/state.h"

static const struct alarm_kind partition_clash_alarm = {.name = "partition-clash",
                                                        .of_tenure = true};

static void review_clashes(struct fabric *fabric)
{
    const struct partitions *file = policy_partitions(fabric->policy);

    for (size_t i = 0; tenants_of(fabric)->existing && !fabric->policy->found && i < file->count;
         i++) {
        const struct tenant *tenant = tenant_find(fabric, file->list[i].pkey);

        if (tenant_exists(tenant)) {
            alarm_raise(&fabric->alarms, &partition_clash_alarm, 0,
                        "partition %s is not in force, as the file's %s has its P_Key, 0x%04x: "
                        "delete one of them",
                        tenant->partition.name, file->list[i].name, file->list[i].pkey);
            return;
        }
    }
    alarm_clear_kind(&fabric->alarms, &partition_clash_alarm);
}

/* A predecessor may not have finished with a removal. */
static void lead(struct sm *sm)
{
    const struct sorted *tenants = &tenants_of(sm->fabric)->list;

    *tenants_state(sm) = (struct tenants_state){0};
    for (size_t i = 0; i < tenants->count; i++) {
        const struct tenant *tenant = tenants->items[i];

        if (tenant_has_removals(tenant))
            follow_note(&tenants_state(sm)->follow, tenant->partition.pkey);
    }
}

static usec_t step(struct sm *sm, usec_t now)
{
    struct tenants_state *state = tenants_state(sm);

    if (!sm->leading)
        return NEVER;
    if (!state->clashes_are_known)
        review_clashes(sm->fabric);
    state->clashes_are_known = true;
    return follow_step(&state->follow, sm) ? now : NEVER;
}

static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key, bool erased)
{
    struct tenants_state *state = tenants_state(sm);

    if (table == TABLE_POLICY || table == TABLE_TENANTS)
        state->clashes_are_known = false;
    /* A merge may bring a service of a port that this side has removed. */
    if (table == TABLE_SERVICES && !erased && sm->sweep->tenure.doubting &&
        tenant_find(sm->fabric, (uint16_t)ib_get(key, SR_PKEY)))
        follow_note(&state->follow, ib_get(key, SR_PKEY) & PKEY_BASE);
    if (!sm->leading || erased || (table != TABLE_TENANTS && table != TABLE_TENANT_MEMBERS))
        return;

    uint16_t pkey = (uint16_t)ib_get(key, TENANT_KEY_PKEY);
    const struct tenant *tenant = tenant_find(sm->fabric, pkey);
    /* A new member changes no group, unless it brings its partition back. */
    if (table == TABLE_TENANTS || !tenant->record || tenant->record->deleted ||
        !tenant_member_counts(tenant_member_find(sm->fabric, pkey, ib_get(key, TENANT_KEY_GUID))))
        follow_note(&state->follow, pkey);
    sm->needs_step = true;
}

static const struct phase phases[] = {
    {STAGE_ASSIGN, "planning", hosts_are_members, .visit = hosts_admit},
    {0},
};

const struct feature tenants_feature = {
    .program = &(const struct program_hooks){.phases = phases},
    .control = &tenants_control,
    .manager = &tenants_manager,
    .state_size = sizeof(struct tenants_state),
    .lead = lead,
    .step = step,
    .record_changed = record_changed,
};
