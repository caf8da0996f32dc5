#include "smd/features/tenants/follow.h"

#include "base/bits.h"
#include "smd/features/multicast/group_life.h"
#include "smd/features/multicast/group_values.h"
#include "smd/features/multicast/upkeep.h"
#include "smd/features/services/services.h"
#include "smd/sa/access.h"

void follow_note(struct follow *follow, uint16_t pkey)
{
    bit_set(follow->noted, pkey);
    follow->any_noted = true;
}

uint64_t follow_goal(const struct follow *follow)
{
    return follow->passes + (follow->stage != FOLLOW_IDLE) + follow->any_noted;
}

/* These three return false if the slice ends first. */

static bool name_groups(struct follow *follow, struct sm *sm, struct slice *slice)
{
    for (; follow->next_pkey <= PKEY_BASE; follow->next_pkey++) {
        if (!follow->current[follow->next_pkey / 64]) {
            follow->next_pkey |= 63;
        } else if (bit_test(follow->current, follow->next_pkey)) {
            if (!slice_has_time(slice))
                return false;
            upkeep_name_tenants_group(sm, (uint16_t)follow->next_pkey);
        }
    }
    return true;
}

/* A group may end with any leave, and its members with it. */
static bool end_lost_memberships(struct sm *sm, const uint8_t *mgid, struct slice *slice)
{
    const struct group *group = groups_find(sm->fabric, mgid);

    for (size_t i = group ? group->members.count : 0; group && i-- > 0;) {
        const struct group_member *member = group_member_at(group, i);

        if (guid_is_granted(sm->fabric, member->port_guid, member_guid(member),
                            group->settings.pkey))
            continue;
        multicast_leave(sm, member, member->join_state);
        if (!slice_has_time(slice))
            return false;
        group = groups_find(sm->fabric, mgid);
    }
    return true;
}

static bool check_groups(struct follow *follow, struct sm *sm, struct slice *slice)
{
    const struct sorted *groups = groups_all(sm->fabric);
    uint8_t *mgid = follow->next_key;

    for (size_t i = sorted_seek(groups, mgid, GID_SIZE); i < groups->count; i++) {
        const struct group *group = groups->items[i];

        if (!bit_test(follow->current, group->settings.pkey & PKEY_BASE))
            continue;
        memcpy(mgid, group->mgid, GID_SIZE);
        if (!slice_has_time(slice))
            return false;
        group_follow_broadcast(sm->fabric, group);
        multicast_release_unnamed(sm, groups_find(sm->fabric, mgid));
        if (!end_lost_memberships(sm, mgid, slice))
            return false;
        i -= !groups_find(sm->fabric, mgid);
    }
    return true;
}

/* A service goes with its provider. If that is a group, it goes with the port that registered it.
 */
static bool may_stay(const struct fabric *fabric, const struct service *service)
{
    const uint8_t *gid = SA_AT(service->record, SR_GID);
    uint64_t guid = gid_is_multicast(gid) ? service->owner : ib_get(gid, GID_GUID);
    uint64_t port_guid = guid_owner(fabric, guid).port_guid;

    return guid_is_granted(fabric, port_guid ? port_guid : guid, guid,
                           (uint16_t)ib_get(service->record, SR_PKEY));
}

static_assert(SERVICE_KEY_SIZE <= sizeof(((struct follow *)0)->next_key), "room for the key");

static bool check_services(struct follow *follow, struct sm *sm, struct slice *slice)
{
    const struct sorted *services = services_all(sm->fabric);

    for (size_t i = sorted_seek(services, follow->next_key, SERVICE_KEY_SIZE); i < services->count;
         i++) {
        const struct service *service = services->items[i];

        if (!bit_test(follow->current, ib_get(service->record, SR_PKEY) & PKEY_BASE))
            continue;
        memcpy(follow->next_key, service->record, SERVICE_KEY_SIZE);
        if (!slice_has_time(slice))
            return false;
        if (!may_stay(sm->fabric, service)) {
            fabric_erase(sm->fabric, &services_table, follow->next_key);
            i--;
        }
    }
    return true;
}

bool follow_step(struct follow *follow, struct sm *sm)
{
    static bool (*const stages[])(struct follow *, struct sm *, struct slice *) = {
        [FOLLOW_NAMING] = name_groups,
        [FOLLOW_GROUPS] = check_groups,
        [FOLLOW_SERVICES] = check_services,
    };
    struct slice slice = {0};

    if (follow->stage == FOLLOW_IDLE && follow->any_noted) {
        memcpy(follow->current, follow->noted, sizeof(follow->noted));
        memset(follow->noted, 0, sizeof(follow->noted));
        follow->any_noted = false;
        follow->next_pkey = 0;
        follow->stage = FOLLOW_NAMING;
        sm->needs_step = true;
    }
    while (follow->stage != FOLLOW_IDLE && stages[follow->stage](follow, sm, &slice)) {
        memset(follow->next_key, 0, sizeof(follow->next_key));
        follow->passes += follow->stage == FOLLOW_SERVICES;
        follow->stage = follow->stage == FOLLOW_SERVICES ? FOLLOW_IDLE : follow->stage + 1;
    }
    return follow->stage != FOLLOW_IDLE || follow->any_noted;
}
