#include "smd/features/multicast/group_life.h"

#include "smd/features/multicast/group_values.h"
#include "smd/features/multicast/settings.h"
#include "smd/features/multicast/state.h"
#include "smd/features/partitions/whole.h"
#include "smd/features/reports/announce.h"
#include "smd/ib/sa_match.h"
#include "smd/topology/topology.h"

#define MLID_COUNT (LID_MULTICAST_MAX - LID_MULTICAST_MIN + 1)

/* IPv6 gives every address a group ff1S:601b:PKEY::1:ffXX:XXXX, for neighbour discovery. */
#define SOLICITED_PREFIX_SIZE 13
enum {
    SOLICITED_MIDDLE = IB_FIELD(48, 56),
    SOLICITED_ADDRESS = IB_FIELD(104, 24),
};

unsigned multicast_mlid_count(struct sm *sm)
{
    struct multicast_state *state = multicast_state(sm);
    const struct topology *topology = sm->fabric->topology;
    if (state->mlid_count && state->mlid_count_version == topology_version(topology))
        return state->mlid_count;

    size_t count;
    struct node *const *nodes = topology_nodes(topology, &count);
    state->mlid_count = MLID_COUNT;
    state->mlid_count_version = topology_version(topology);
    for (size_t i = 0; i < count; i++) {
        unsigned capacity = (unsigned)ib_get(nodes[i]->switch_info, SI_MULTICAST_CAP);

        if (nodes[i]->type == NODE_SWITCH && capacity)
            state->mlid_count = MIN(state->mlid_count, capacity);
    }
    return state->mlid_count;
}

static bool is_solicited_node(const uint8_t *mgid)
{
    return ib_get(mgid, MGID_SIGNATURE) == SIGNATURE_IPV6 &&
           ib_get(mgid, SOLICITED_MIDDLE) == 0x1ff;
}

/* The MLID of another solicited-node group of the same partition and scope, or 0. */
static uint16_t shared_mlid(const struct fabric *fabric, const uint8_t *mgid)
{
    const struct group *first = sorted_find(groups_all(fabric), mgid, SOLICITED_PREFIX_SIZE);
    if (!first || multicast_settings(fabric->policy)->consolidate_ipv6_snm_req)
        return first ? first->settings.mlid : 0;

    uint64_t seed = ib_get(mgid, SOLICITED_ADDRESS);
    unsigned used = groups_top_mlid(fabric) + 1U - LID_MULTICAST_MIN;
    unsigned start = (unsigned)(random_next(&seed) % used);
    for (unsigned i = 0; i < used; i++) {
        uint16_t mlid = (uint16_t)(LID_MULTICAST_MIN + (start + i) % used);
        const struct group *group = groups_on_mlid(fabric, mlid);

        if (group && memcmp(group->mgid, mgid, SOLICITED_PREFIX_SIZE) == 0)
            return mlid;
    }
    return first->settings.mlid;
}

uint16_t multicast_choose_mlid(struct sm *sm, const uint8_t *mgid, uint16_t preferred)
{
    const struct fabric *fabric = sm->fabric;
    unsigned count = multicast_mlid_count(sm), end = LID_MULTICAST_MIN + count;
    uint16_t lowest = groups_free_mlid(fabric), shared = 0;

    if (preferred >= LID_MULTICAST_MIN && preferred < end && !groups_on_mlid(fabric, preferred))
        return preferred;
    /* These groups are as many as the hosts and nearly idle, so they leave half for the others. */
    if (is_solicited_node(mgid) &&
        (multicast_settings(fabric->policy)->consolidate_ipv6_snm_req || lowest >= end - count / 2))
        shared = shared_mlid(fabric, mgid);
    if (shared)
        return shared;
    return lowest < end ? lowest : 0;
}

void multicast_create(struct sm *sm, const uint8_t *mgid, const struct group_settings *settings)
{
    groups_put(sm->fabric, mgid, settings);
    announce_gid(sm, TRAP_GROUP_CREATED, mgid,
                 (struct pkeys){&(uint16_t){settings->pkey | PKEY_FULL}, 1});
}

static void end_unless_sustained(struct sm *sm, const uint8_t *mgid)
{
    const struct group *group = groups_find(sm->fabric, mgid);
    if (!group || group->sustainers || group->settings.permanent)
        return;

    uint16_t pkey = group->settings.pkey | PKEY_FULL;
    groups_erase(sm->fabric, mgid);
    announce_gid(sm, TRAP_GROUP_DELETED, mgid, (struct pkeys){&pkey, 1});
}

void multicast_leave(struct sm *sm, const struct group_member *member, uint8_t states)
{
    struct group_member rest = *member;
    uint8_t mgid[GID_SIZE];

    memcpy(mgid, member->group->mgid, GID_SIZE);
    rest.join_state &= (uint8_t)~states;
    groups_put_member(sm->fabric, mgid, &rest);
    end_unless_sustained(sm, mgid);
}

/* A group that exists keeps its MLID and its members, whatever else changes. */
bool multicast_keep_named(struct sm *sm, const struct policy_group *named)
{
    struct fabric *fabric = sm->fabric;
    const struct group *group = groups_find(fabric, named->mgid);
    struct group_settings settings = group_values_named(fabric->policy, named);

    if (group) {
        group_alter(fabric, group, settings);
        return true;
    }
    settings.mlid = multicast_choose_mlid(sm, named->mgid, 0);
    if (settings.mlid)
        multicast_create(sm, named->mgid, &settings);
    return settings.mlid != 0;
}

void multicast_release_unnamed(struct sm *sm, const struct group *group)
{
    const struct policy *policy = sm->fabric->policy;

    if (!group->settings.permanent || (!multicast_settings(policy)->disable_multicast &&
                                       partitions_name_group(sm->fabric, group->mgid)))
        return;

    struct group released = *group;
    released.settings.permanent = false;
    groups_put(sm->fabric, released.mgid, &released.settings);
    end_unless_sustained(sm, released.mgid);
}

void multicast_record(uint8_t *record, const uint8_t *mgid, const struct group_settings *settings,
                      const struct group_member *member)
{
    memcpy(SA_AT(record, MC_MGID), mgid, GID_SIZE);
    ib_set(record, MC_QKEY, settings->qkey);
    ib_set(record, MC_MLID, settings->mlid);
    constraint_set_exactly(record, MC_MTU, settings->mtu);
    ib_set(record, MC_TCLASS, settings->tclass);
    ib_set(record, MC_PKEY, settings->pkey);
    constraint_set_exactly(record, MC_RATE, settings->rate);
    constraint_set_exactly(record, MC_LIFETIME, settings->lifetime);
    ib_set(record, MC_SL, settings->sl);
    ib_set(record, MC_FLOW_LABEL, settings->flow_label);
    ib_set(record, MC_HOP_LIMIT, settings->hop_limit);
    ib_set(record, MC_SCOPE, settings->scope);
    if (!member)
        return;

    uint8_t *gid = SA_AT(record, MC_PORT_GID);
    ib_set(gid, GID_PREFIX, member->prefix);
    memcpy(SA_AT(gid, GID_GUID), member->guid, sizeof(member->guid));
    ib_set(record, MC_JOIN_STATE, member->join_state);
    ib_set(record, MC_PROXY, member->proxy);
}
