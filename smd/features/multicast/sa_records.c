#include "smd/features/multicast/sa_records.h"

#include "smd/features/multicast/group_life.h"
#include "smd/features/multicast/joins.h"
#include "smd/features/multicast/settings.h"

#define MEMBER_COMPONENTS                                                                          \
    (SA_BIT(MC_HAS_PORT_GID) | SA_BIT(MC_HAS_JOIN_STATE) | SA_BIT(MC_HAS_PROXY))

static void offer_member(struct query *query, const struct group *group,
                         const struct group_member *member, uint64_t ignored)
{
    uint8_t record[MEMBER_RECORD_SIZE] = {0};

    multicast_record(record, group->mgid, &group->settings, member);
    uint8_t *shown = query_offer(query, record, ignored);
    if (shown && !query->trusted) {
        memset(shown, 0, MEMBER_RECORD_SIZE);
        multicast_record(shown, group->mgid, &group->settings, NULL);
    }
}

/* Without the SA_Key, a requester learns of groups but not of their members. */
static void offer_group(struct query *query, const void *item)
{
    const struct group *group = item;
    const uint8_t *gid = SA_AT(query->wanted, MC_PORT_GID);

    if (!pkeys_find(query->requester->held, group->settings.pkey))
        return;
    if (query_names(query, MC_HAS_PORT_GID)) {
        const struct group_member *member = group_member(group, SA_AT(gid, GID_GUID));

        if (member)
            offer_member(query, group, member, SA_BIT(MC_HAS_PORT_GID));
    } else if (!query->trusted) {
        offer_member(query, group, NULL, MEMBER_COMPONENTS);
    } else {
        for (size_t i = 0; i < group->members.count; i++)
            offer_member(query, group, group_member_at(group, i), 0);
    }
}

static uint16_t read_members(struct query *query)
{
    if (!member_constraints_are_valid(query))
        return SA_INVALID;
    if (!query_names(query, MC_HAS_MGID))
        return query_scan_list(query, groups_all(query->fabric), GID_SIZE, offer_group);

    const struct group *group = groups_find(query->fabric, SA_AT(query->wanted, MC_MGID));
    if (group)
        offer_group(query, group);
    return SA_OK;
}

static uint16_t leave_group(struct query *query)
{
    const uint8_t *gid = SA_AT(query->wanted, MC_PORT_GID);
    uint8_t states = (uint8_t)ib_get(query->wanted, MC_JOIN_STATE);

    if (!query_names_all(query, JOIN_COMPONENTS))
        return SA_TOO_FEW_COMPONENTS;
    if (!member_constraints_are_valid(query))
        return SA_INVALID;
    if (!gid_is_local(query->fabric, gid))
        return SA_INVALID_GID;

    const struct group *group = groups_find(query->fabric, SA_AT(query->wanted, MC_MGID));
    const struct group_member *member = group ? group_member(group, SA_AT(gid, GID_GUID)) : NULL;
    query->needs_receipt = true;
    if (!member || !states || states & ~member->join_state || !may_change_member(query, member))
        return SA_INVALID;

    uint8_t *record = query_append(query);
    multicast_record(record, group->mgid, &group->settings, NULL);
    memcpy(SA_AT(record, MC_PORT_GID), gid, GID_SIZE);
    ib_set(record, MC_JOIN_STATE, member->join_state & ~states);
    multicast_leave(query->sm, member, states);
    return SA_OK;
}

static struct sa_capabilities capabilities(const struct policy *policy)
{
    return (struct sa_capabilities){
        multicast_settings(policy)->disable_multicast ? 0 : SA_CAP_MULTICAST,
        SA_CAP2_SEND_ONLY_FULL};
}

static const struct sa_record member_record = {
    .layout = SA_LAYOUT(SA_MEMBER_RECORD, MEMBER_RECORD_SIZE, member_components),
    .get = read_members,
    .set = join_group,
    .remove = leave_group,
    .is_promise = true,
};

const struct sa_extension multicast_sa = {
    .records = LIST_OF(sa_record, &member_record),
    .capabilities = capabilities,
};
