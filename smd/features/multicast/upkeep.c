#include "smd/features/multicast/upkeep.h"

#include "smd/features/multicast/group_life.h"
#include "smd/features/multicast/group_values.h"
#include "smd/features/multicast/settings.h"
#include "smd/features/multicast/state.h"
#include "smd/features/partitions/whole.h"
#include "smd/sa/access.h"

static const struct alarm_kind mlids_exhausted_alarm = {.name = "mlids-exhausted",
                                                        .of_tenure = true};

static void advance(struct upkeep *upkeep)
{
    upkeep->stage++;
    upkeep->groups.state = PASS_NEW;
}

/* After the last group, it returns NULL and goes on to the next stage. */
static const struct group *next_group(const struct fabric *fabric, struct upkeep *upkeep)
{
    const struct group *group = sorted_next(groups_all(fabric), GID_SIZE, &upkeep->groups, NULL);

    if (!group)
        advance(upkeep);
    return group;
}

static void keep_next_named(struct sm *sm, struct upkeep *upkeep)
{
    struct policy_group named;

    if (!multicast_settings(upkeep->policy)->disable_multicast &&
        partitions_next_group(sm->fabric, &upkeep->named, &named)) {
        upkeep->without_mlid += !multicast_keep_named(sm, &named);
        return;
    }
    if (upkeep->without_mlid)
        alarm_raise(&sm->fabric->alarms, &mlids_exhausted_alarm, 0,
                    "%zu of the partitions' groups have no MLID: the switches hold only %u",
                    upkeep->without_mlid, multicast_mlid_count(sm));
    else
        alarm_clear_kind(&sm->fabric->alarms, &mlids_exhausted_alarm);
    advance(upkeep);
}

static bool may_stay(const struct fabric *fabric, const struct group_member *member)
{
    return topology_port(fabric->topology, member->port_guid) &&
           !multicast_settings(fabric->policy)->disable_multicast &&
           guid_is_granted(fabric, member->port_guid, member_guid(member),
                           member->group->settings.pkey);
}

/* One at a time, since a group may be as large as the fabric. */
static void check_next_membership(struct sm *sm, struct upkeep *upkeep)
{
    const struct group *group = groups_find(sm->fabric, upkeep->groups.key);
    const struct group_member *member =
        group ? sorted_next(&group->members, sizeof(member->guid), &upkeep->members, NULL) : NULL;

    if (!member)
        upkeep->members.state = next_group(sm->fabric, upkeep) ? PASS_NEW : PASS_OVER;
    else if (!may_stay(sm->fabric, member))
        multicast_leave(sm, member, member->join_state);
}

static void do_one_piece(struct sm *sm, struct upkeep *upkeep)
{
    uint64_t version = groups_version(sm->fabric);
    const struct group *group;

    if (upkeep->stage == UPKEEP_NAMING) {
        keep_next_named(sm, upkeep);
    } else if (upkeep->stage == UPKEEP_MEMBERSHIPS) {
        check_next_membership(sm, upkeep);
    } else if ((group = next_group(sm->fabric, upkeep))) {
        if (upkeep->stage == UPKEEP_RELEASING)
            multicast_release_unnamed(sm, group);
        else
            group_follow_broadcast(sm->fabric, group);
    }
    if (groups_version(sm->fabric) != version) {
        journal_mark(&sm->fabric->journal);
        sm->needs_step = true;
    }
}

/* Starts again if the policy is new, or an MLID has come free for a group that lacks one. */
static struct upkeep *current_upkeep(struct sm *sm)
{
    struct upkeep *upkeep = &multicast_state(sm)->upkeep;

    if (upkeep->policy != sm->fabric->policy ||
        (upkeep->stage > UPKEEP_NAMING && upkeep->without_mlid &&
         groups_free_mlid(sm->fabric) < LID_MULTICAST_MIN + multicast_mlid_count(sm)))
        *upkeep = (struct upkeep){.policy = sm->fabric->policy, .groups.state = PASS_NEW};
    return upkeep;
}

void upkeep_settle(struct sm *sm)
{
    for (struct upkeep *upkeep = current_upkeep(sm); upkeep->stage <= UPKEEP_NAMING;)
        do_one_piece(sm, upkeep);
}

/* If it gets no MLID, the upkeep raises the alarm and tries again. */
void upkeep_name_tenants_group(struct sm *sm, uint16_t pkey)
{
    struct upkeep *upkeep = &multicast_state(sm)->upkeep;
    struct policy_group named;

    if (!multicast_settings(sm->fabric->policy)->disable_multicast &&
        (tenant_broadcast_group(sm->fabric, pkey, &named) ? !multicast_keep_named(sm, &named)
                                                          : upkeep->without_mlid > 0))
        upkeep->policy = NULL;
}

bool upkeep_step(struct sm *sm)
{
    struct upkeep *upkeep = current_upkeep(sm);

    for (struct slice slice = {0}; upkeep->stage != UPKEEP_DONE && slice_has_time(&slice);)
        do_one_piece(sm, upkeep);
    return current_upkeep(sm)->stage != UPKEEP_DONE;
}
