#include "smd/features/multicast/group_values.h"

#include "smd/features/multicast/settings.h"
#include "smd/ib/mgid.h"
#include "smd/ib/sa_match.h"

struct group_settings group_values_named(const struct policy *policy,
                                         const struct policy_group *named)
{
    return (struct group_settings){
        .qkey = named->qkey,
        .flow_label = named->flow_label,
        .pkey = named->pkey,
        .mtu = named->mtu,
        .rate = rate_select((struct constraint){SELECT_BEST, 0}, named->rate,
                            rates_up_to_code(multicast_settings(policy)->max_rate_enum)),
        .lifetime = policy->subnet_timeout,
        .sl = named->sl,
        .tclass = named->tclass,
        .hop_limit = named->hop_limit,
        .scope = named->scope,
        .permanent = true,
    };
}

static bool is_of_rdma_cm(const uint8_t *mgid)
{
    uint64_t signature = ib_get(mgid, MGID_SIGNATURE);

    return signature == SIGNATURE_CM_IPV4 || signature == SIGNATURE_CM_IPV6;
}

const struct group *group_broadcast(const struct fabric *fabric, const uint8_t *mgid)
{
    uint8_t broadcast[GID_SIZE];

    if (!mgid_is_ipoib(mgid) && !is_of_rdma_cm(mgid))
        return NULL;
    mgid_broadcast_of(mgid, broadcast);
    return groups_find(fabric, broadcast);
}

/* In what hosts put in their packets, and demand when they join. */
static bool values_differ(const struct group_settings *a, const struct group_settings *b)
{
    return a->qkey != b->qkey || a->mtu != b->mtu || a->rate != b->rate || a->sl != b->sl ||
           a->tclass != b->tclass || a->flow_label != b->flow_label || a->hop_limit != b->hop_limit;
}

/* rdma_cm has a Q_Key of its own, and leaves the MTU, the rate and the hop limit to the SA. */
static struct group_settings following(const uint8_t *mgid, struct group_settings values,
                                       const struct group_settings *broadcast)
{
    /* Its creator chose another partition than the MGID names, so it carries nobody's IP. */
    if ((values.pkey ^ broadcast->pkey) & PKEY_BASE)
        return values;
    values.sl = broadcast->sl;
    values.tclass = broadcast->tclass;
    values.flow_label = broadcast->flow_label;
    if (is_of_rdma_cm(mgid))
        return values;
    values.qkey = broadcast->qkey;
    values.mtu = broadcast->mtu;
    values.rate = broadcast->rate;
    values.hop_limit = broadcast->hop_limit;
    return values;
}

void group_alter(struct fabric *fabric, const struct group *group, struct group_settings values)
{
    uint8_t mgid[GID_SIZE];

    memcpy(mgid, group->mgid, GID_SIZE);
    values.mlid = group->settings.mlid;
    values.altered = group->settings.altered ||
                     (group->members.count > 0 && values_differ(&values, &group->settings));
    groups_put(fabric, mgid, &values);
}

/* A site that lets groups differ from their broadcast group keeps them so, until that changes. */
static bool must_follow(const struct policy *policy, bool broadcast_changes)
{
    return multicast_settings(policy)->ipoib_mcgroup_creation_validation || broadcast_changes;
}

/* Only the policy's broadcast groups count, so that no host can have a group altered. */
static struct group_settings values_now(const struct fabric *fabric, const uint8_t *mgid,
                                        const struct group_settings *own)
{
    const struct group *broadcast = group_broadcast(fabric, mgid);

    if (own->permanent || !broadcast || !broadcast->settings.permanent ||
        !must_follow(fabric->policy, broadcast->settings.altered))
        return *own;
    return following(mgid, *own, &broadcast->settings);
}

bool group_would_be_altered(const struct fabric *fabric, const uint8_t *mgid,
                            const struct group_settings *settings)
{
    struct group_settings values = values_now(fabric, mgid, settings);

    return values_differ(&values, settings);
}

void group_follow_broadcast(struct fabric *fabric, const struct group *group)
{
    struct group_settings values = values_now(fabric, group->mgid, &group->settings);

    if (values_differ(&values, &group->settings))
        group_alter(fabric, group, values);
}

static struct group_settings as_named_by(const struct policy *policy, const struct group *group)
{
    const struct policy_group *named = policy_group(policy, group->mgid);

    return named ? group_values_named(policy, named) : group->settings;
}

static struct group_settings values_under(const struct fabric *fabric, const struct policy *policy,
                                          const struct group *group)
{
    const struct group *broadcast = group_broadcast(fabric, group->mgid);
    if (!broadcast || !policy_group(policy, broadcast->mgid) || policy_group(policy, group->mgid))
        return as_named_by(policy, group);

    struct group_settings model = as_named_by(policy, broadcast);
    return must_follow(policy, values_differ(&model, &broadcast->settings))
               ? following(group->mgid, group->settings, &model)
               : group->settings;
}

bool port_would_rejoin(const struct fabric *fabric, const struct policy *policy, uint64_t port_guid)
{
    for (const struct group_member *member = groups_of_port(fabric, port_guid); member;
         member = member->next) {
        struct group_settings values = values_under(fabric, policy, member->group);

        if (!member->proxy && values_differ(&values, &member->group->settings))
            return true;
    }
    return false;
}
