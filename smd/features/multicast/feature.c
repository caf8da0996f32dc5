/* Multicast: the groups that hosts join and that the policy names. Forwarding makes the trees. */
#include "smd/features/feature.h"
#include "smd/core/policy.h"
#include "smd/features/multicast/commands.h"
#include "smd/features/multicast/group_life.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/multicast/renewals.h"
#include "smd/features/multicast/sa_records.h"
#include "smd/features/multicast/settings.h"
#include "smd/features/multicast/state.h"
#include "smd/features/multicast/upkeep.h"

static void close_multicast(struct sm *sm)
{
    for (size_t i = 0; i < REFUSALS_KEPT; i++)
        free(multicast_state(sm)->refusals[i].why);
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
static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key UNUSED,
                           bool erased UNUSED)
{
    if (table == TABLE_POLICY)
        multicast_state(sm)->upkeep.policy = NULL;
}

static void port_changed(struct sm *sm, uint64_t port_guid, bool in_service)
{
    const struct group_member *member;

    while (!in_service && (member = groups_of_port(sm->fabric, port_guid)))
        multicast_leave(sm, member, member->join_state);
}

const struct feature multicast_feature = {
    .config = &multicast_schema,
    .tables = LIST_OF(table, &groups_table, &members_table),
    .sa = &multicast_sa,
    .state_size = sizeof(struct multicast_state),
    .close = close_multicast,
    .step_down = step_down,
    .step = step,
    .record_changed = record_changed,
    .port_changed = port_changed,
    .control = &multicast_control,
};
