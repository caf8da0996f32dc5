#include "smd/features/multicast/joins.h"

#include <stdarg.h>
#include <stdio.h>

#include "smd/features/multicast/group_life.h"
#include "smd/features/multicast/group_values.h"
#include "smd/features/multicast/renewals.h"
#include "smd/features/multicast/sa_records.h"
#include "smd/features/multicast/settings.h"
#include "smd/features/multicast/state.h"
#include "smd/features/multicast/upkeep.h"
#include "smd/features/partitions/whole.h"

#define CREATE_COMPONENTS                                                                          \
    (JOIN_COMPONENTS | SA_BIT(MC_HAS_QKEY) | SA_BIT(MC_HAS_TCLASS) | SA_BIT(MC_HAS_PKEY) |         \
     SA_BIT(MC_HAS_SL) | SA_BIT(MC_HAS_FLOW_LABEL))
/* What a join must agree on with its group, and an IPoIB group with its broadcast group. */
#define SHARED_COMPONENTS                                                                          \
    (SA_BIT(MC_HAS_QKEY) | SA_BIT(MC_HAS_TCLASS) | SA_BIT(MC_HAS_PKEY) | SA_BIT(MC_HAS_SL) |       \
     SA_BIT(MC_HAS_FLOW_LABEL) | SA_BIT(MC_HAS_HOP_LIMIT))
#define CAPACITY_COMPONENTS (SA_BIT(MC_HAS_MTU) | SA_BIT(MC_HAS_RATE))

#define LIFETIME_MAX 63
#define MGID_SUBNET IB_FIELD(32, 64)

struct join {
    struct query *query;
    const struct endport *joiner; /* the PortGID's, once that is checked */
    uint8_t mgid[GID_SIZE];
    uint8_t states;
    const struct group *group;     /* NULL if it is to be created */
    const struct group *broadcast; /* that a new group must be like, or NULL */
    struct group_settings settings;
};

PRINTF_LIKE(3, 4)
static uint16_t refuse(const struct join *join, uint16_t status, const char *format, ...)
{
    struct query *query = join->query;
    const struct port *port = (join->joiner ? join->joiner : query->requester)->port;
    struct multicast_state *state = multicast_state(query->sm);
    struct refused_join *refusal = &state->refusals[state->next_refusal++ % REFUSALS_KEPT];
    char why[256];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why, sizeof(why), format, arguments);
    va_end(arguments);
    free(refusal->why);
    *refusal = (struct refused_join){port->guid,
                                     xasprintf("group %s: %s", gid_text(join->mgid).text, why)};
    log_limited(&state->refusal_log, query->now, LEVEL_WARNING, "refused to join %s to %s",
                link_name(query->fabric->policy, port).text, refusal->why);
    return status;
}

const char *joins_last_refusal(const struct sm *sm, uint64_t port_guid)
{
    const struct multicast_state *state = multicast_state(sm);

    for (size_t age = 1; age <= REFUSALS_KEPT; age++) {
        const struct refused_join *refusal =
            &state->refusals[(state->next_refusal - age) % REFUSALS_KEPT];

        if (refusal->port_guid == port_guid)
            return refusal->why;
    }
    return NULL;
}

static struct constraint constraint_for(const struct query *query, ib_field field,
                                        unsigned component)
{
    return constraint_asked(query->wanted, field, query->mask, component);
}

bool member_constraints_are_valid(const struct query *query)
{
    return constraints_are_valid(constraint_for(query, MC_MTU, MC_HAS_MTU),
                                 constraint_for(query, MC_RATE, MC_HAS_RATE));
}

bool may_change_member(const struct query *query, const struct group_member *member)
{
    return guid_principal(query->fabric, member->port_guid, member_guid(member)) ==
               query->requester->principal ||
           (member->proxy && pkeys_find(query->requester->held, member->group->settings.pkey));
}

/* The name of the first of these components in which the request differs from a group, or NULL. */
static const char *disagreement(const struct query *query, const struct group *group,
                                uint64_t components)
{
    uint8_t record[MEMBER_RECORD_SIZE] = {0};

    multicast_record(record, group->mgid, &group->settings, NULL);
    const struct sa_component *component =
        sa_mismatch(&query->kind->layout, query->mask & components, query->wanted, record, false);
    return component ? component->name : NULL;
}

static uint16_t check_request(struct join *join)
{
    const struct query *query = join->query;
    const uint8_t *gid = SA_AT(query->wanted, MC_PORT_GID);

    if (!query_names_all(query, JOIN_COMPONENTS))
        return refuse(join, SA_TOO_FEW_COMPONENTS, "a join needs MGID, PortGID and JoinState");
    if (!member_constraints_are_valid(query))
        return refuse(join, SA_INVALID, "it asks for an MTU or a rate that does not exist");
    if (!gid_is_local(query->fabric, gid))
        return refuse(join, SA_INVALID_GID, "PortGID %s is of another subnet", gid_text(gid).text);

    const struct endport *joiner = directory_by_gid(query->directory, gid);
    if (!joiner || !endports_share_pkey(joiner, query->requester))
        return refuse(join, SA_INVALID, "PortGID %s is of no port that it can see",
                      gid_text(gid).text);
    join->joiner = joiner;
    if (multicast_settings(query->fabric->policy)->disable_multicast)
        return refuse(join, SA_INVALID, "disable_multicast is set");
    if (!join->states)
        return refuse(join, SA_INVALID, "JoinState is 0");
    return SA_OK;
}

/* Derived from the request, so that a repeat finds the group that it made, even at a new master. */
static void invent_mgid(struct join *join)
{
    const struct query *query = join->query;
    uint64_t digest = query_digest(query);

    ib_set(join->mgid, MGID_MARK, MGID_MARK_VALUE);
    ib_set(join->mgid, MGID_FLAGS, MGID_TRANSIENT);
    ib_set(join->mgid, MGID_SCOPE,
           query_names(query, MC_HAS_SCOPE) ? ib_get(query->wanted, MC_SCOPE) : SCOPE_LINK_LOCAL);
    ib_set(join->mgid, MGID_SIGNATURE, SIGNATURE_SA);
    ib_set(join->mgid, MGID_SUBNET, query->fabric->policy->subnet_prefix);
    for (uint64_t tail = digest;; tail++) {
        ib_set(join->mgid, MGID_TAIL, tail);

        const struct group *group = groups_find(query->fabric, join->mgid);
        if (!group || group->settings.request_digest == digest)
            break;
    }
    join->settings.request_digest = digest;
}

/* For a group of IPoIB, whose MGID names its partition. */
static uint16_t refuse_without_broadcast(const struct join *join, uint16_t status)
{
    uint16_t pkey = (uint16_t)ib_get(join->mgid, MGID_PKEY) & PKEY_BASE;
    const struct partition *partition = partition_find(join->query->fabric, pkey);

    if (partition && !partition->ipoib)
        return refuse(
            join, status,
            "its partition has no IPoIB broadcast group: partition %s lacks the ipoib flag",
            partition->name);
    if (!partition)
        return refuse(join, status,
                      "its partition has no IPoIB broadcast group: no partition with the ipoib "
                      "flag has P_Key 0x%04x",
                      pkey);
    return refuse(join, status, "its partition has no IPoIB broadcast group");
}

static uint16_t check_ipoib_group(struct join *join)
{
    uint8_t broadcast[GID_SIZE];

    mgid_broadcast_of(join->mgid, broadcast);
    if (memcmp(broadcast, join->mgid, GID_SIZE) == 0)
        return SA_OK;

    join->broadcast = groups_find(join->query->fabric, broadcast);
    if (!join->broadcast)
        return refuse_without_broadcast(join, SA_INVALID);

    const char *component =
        disagreement(join->query, join->broadcast, SHARED_COMPONENTS | CAPACITY_COMPONENTS);
    return component
               ? refuse(join, SA_INVALID, "its %s differs from the broadcast group's", component)
               : SA_OK;
}

static uint16_t check_mgid(struct join *join)
{
    uint64_t signature = ib_get(join->mgid, MGID_SIGNATURE);

    if (!gid_is_multicast(join->mgid))
        return refuse(join, SA_INVALID, "that is not a multicast GID");
    if (join->settings.request_digest ||
        !multicast_settings(join->query->fabric->policy)->ipoib_mcgroup_creation_validation)
        return SA_OK;
    if (mgid_is_ipoib(join->mgid))
        return check_ipoib_group(join);
    if (ib_get(join->mgid, MGID_FLAGS) > MGID_TRANSIENT)
        return refuse(join, SA_INVALID, "the MGID has reserved flags set");
    if (signature == SIGNATURE_SA && ib_get(join->mgid, MGID_SCOPE) == SCOPE_LINK_LOCAL)
        return refuse(join, SA_INVALID, "only the SA gives out such MGIDs");
    return SA_OK;
}

/* "Exactly" is taken as asked, so that check_port can say what the port lacks. */
static uint16_t choose_settings(struct join *join)
{
    const struct query *query = join->query;
    const uint8_t *wanted = query->wanted;
    const struct policy *policy = query->fabric->policy;
    struct group_settings *settings = &join->settings;
    struct capacity link = join->joiner->capacity;
    struct constraint mtu_constraint = constraint_for(query, MC_MTU, MC_HAS_MTU);
    struct constraint rate_constraint = constraint_for(query, MC_RATE, MC_HAS_RATE);
    struct constraint life_constraint = constraint_for(query, MC_LIFETIME, MC_HAS_LIFETIME);
    code_set rates = rates_up_to_code(multicast_settings(policy)->max_rate_enum);

    int mtu = code_select(mtu_constraint,
                          mtu_constraint.selector == SELECT_EXACTLY ? MTU_4096 : link.mtu, MTU_256);
    int lifetime = code_select(life_constraint, policy->subnet_timeout, 0);
    if (lifetime < 0)
        lifetime =
            code_select(life_constraint, (uint8_t)MIN(life_constraint.value + 1, LIFETIME_MAX), 0);
    settings->rate =
        rate_constraint.selector == SELECT_EXACTLY
            ? rate_select(rate_constraint, rate_constraint.value, rates)
            : rate_select(rate_constraint, link.rate, rates & join->joiner->known_rates);
    if (mtu < 0 || lifetime < 0 || settings->rate == RATE_NONE)
        return refuse(join, SA_INVALID, "no group can have the %s that it asks for",
                      mtu < 0        ? "MTU"
                      : lifetime < 0 ? "PacketLifeTime"
                                     : "rate");

    settings->mtu = (uint8_t)mtu;
    settings->lifetime = (uint8_t)lifetime;
    settings->qkey = (uint32_t)ib_get(wanted, MC_QKEY);
    settings->pkey = (uint16_t)ib_get(wanted, MC_PKEY);
    settings->tclass = (uint8_t)ib_get(wanted, MC_TCLASS);
    settings->sl = (uint8_t)ib_get(wanted, MC_SL);
    settings->flow_label = (uint32_t)ib_get(wanted, MC_FLOW_LABEL);
    settings->hop_limit = (uint8_t)ib_get(wanted, MC_HOP_LIMIT);
    settings->scope = (uint8_t)ib_get(join->mgid, MGID_SCOPE);
    settings->creator = query->requester->port->guid;
    if (join->broadcast) {
        settings->mtu = join->broadcast->settings.mtu;
        settings->rate = join->broadcast->settings.rate;
        settings->hop_limit = join->broadcast->settings.hop_limit;
    }
    return SA_OK;
}

static uint16_t choose_mlid(struct join *join)
{
    const struct query *query = join->query;
    unsigned mlids = multicast_mlid_count(query->sm);
    uint16_t preferred =
        query_names(query, MC_HAS_MLID) ? (uint16_t)ib_get(query->wanted, MC_MLID) : 0;
    size_t created = groups_created_by(query->fabric, query->requester->port->guid);

    if (created >= MAX(mlids / MLID_SHARE_PER_PORT, 1))
        return refuse(join, SA_NO_RESOURCES,
                      "the port has created %zu groups, which is its share of the MLIDs", created);
    if (groups_all(query->fabric)->count >= GROUPS_MAX)
        return refuse(join, SA_NO_RESOURCES, "there are %d groups already", GROUPS_MAX);
    join->settings.mlid = multicast_choose_mlid(query->sm, join->mgid, preferred);
    if (!join->settings.mlid)
        return refuse(join, SA_NO_RESOURCES, "all %u MLIDs that the switches hold are in use",
                      mlids);
    return SA_OK;
}

static uint16_t plan_group(struct join *join)
{
    if (!(join->states & JOIN_SUSTAINS))
        return refuse(join, SA_INVALID, "it does not exist, and only a full member can create it");
    if (!query_names_all(join->query, CREATE_COMPONENTS) && mgid_is_broadcast(join->mgid))
        return refuse_without_broadcast(join, SA_TOO_FEW_COMPONENTS);
    if (!query_names_all(join->query, CREATE_COMPONENTS))
        return refuse(join, SA_TOO_FEW_COMPONENTS,
                      "it does not exist, and the join lacks the components to create it");

    uint16_t status = check_mgid(join);
    if (status == SA_OK)
        status = choose_settings(join);
    if (status == SA_OK && group_would_be_altered(join->query->fabric, join->mgid, &join->settings))
        return refuse(join, SA_INVALID, "its values differ from the broadcast group's");
    return status == SA_OK ? choose_mlid(join) : status;
}

static uint16_t check_group(struct join *join)
{
    const struct query *query = join->query;
    uint64_t components =
        CAPACITY_COMPONENTS |
        (multicast_settings(query->fabric->policy)->mcgroup_join_validation ? SHARED_COMPONENTS
                                                                            : 0);
    /* A repeat of the request that made the group agrees with it, whatever its selectors. */
    const char *component =
        join->settings.request_digest ? NULL : disagreement(query, join->group, components);

    join->settings = join->group->settings;
    return component ? refuse(join, SA_INVALID, "its %s is not the group's", component) : SA_OK;
}

static uint16_t refuse_slow_link(const struct join *join, uint8_t rate)
{
    const struct port *port = join->joiner->port;
    struct speed_source ours = port_speed_source(port);
    struct speed_source theirs = port_speed_source(port->peer ? port->peer : port);
    struct link_mode active = link_mode_active(&ours),
                     best = link_mode_expected(port, &ours, &theirs);
    char capability[64] = "";

    if (link_mode_mbps(active) < link_mode_mbps(best))
        snprintf(capability, sizeof(capability), ", below its capability of %s",
                 link_mode_name(best).text);
    return refuse(join, SA_INVALID, "the group's rate is %s Gb/s, and the link's is %s Gb/s (%s%s)",
                  rate_name(join->settings.rate), rate_name(rate), link_mode_name(active).text,
                  capability);
}

static uint16_t check_port(const struct join *join)
{
    const struct endport *joiner = join->joiner;
    struct capacity link = joiner->capacity;
    uint8_t own_mtu = (uint8_t)ib_get(joiner->port->info, PI_MTU_CAP);

    if (!pkeys_find(joiner->usable, join->settings.pkey))
        return refuse(join, SA_INVALID,
                      pkeys_find(joiner->held, join->settings.pkey)
                          ? "its switch port drops the packets of partition 0x%04x"
                          : "the port is not in partition 0x%04x",
                      join->settings.pkey & PKEY_BASE);
    if (rate_compare(link.rate, join->settings.rate) < 0)
        return refuse_slow_link(join, link.rate);
    if (link.mtu < join->settings.mtu)
        return refuse(join, SA_INVALID, "the group's MTU is %u, and the link's is %u%s",
                      mtu_bytes(join->settings.mtu), mtu_bytes(link.mtu),
                      link.mtu < own_mtu ? ", below the port's capability" : "");
    return SA_OK;
}

static uint16_t admit(const struct join *join)
{
    struct query *query = join->query;
    struct fabric *fabric = query->fabric;
    const uint8_t *gid = SA_AT(query->wanted, MC_PORT_GID), *guid = SA_AT(gid, GID_GUID);
    const struct group_member *old = join->group ? group_member(join->group, guid) : NULL;
    bool repeats_proxy = old && old->proxy && !(join->states & ~old->join_state);

    if (old && !repeats_proxy && !may_change_member(query, old))
        return refuse(join, SA_INVALID, "%s",
                      old->proxy ? "only the group's partition may change a proxy join"
                                 : "it joined by itself, so no other port may change that");
    /* A port may still hold a P_Key that it has lost, after its memberships have ended. */
    if (!old &&
        !guid_is_granted(fabric, join->joiner->port->guid, join->joiner->guid, join->settings.pkey))
        return refuse(join, SA_INVALID, "the port is no longer in partition 0x%04x",
                      join->settings.pkey & PKEY_BASE);
    if (!old && (groups_joined_by(fabric, join->joiner->port->guid) >= MEMBERSHIPS_PER_PORT_MAX ||
                 groups_member_count(fabric) >= MEMBERSHIPS_MAX))
        return refuse(join, SA_NO_RESOURCES, "there are too many memberships");

    struct group_member member = {
        .prefix = fabric->policy->subnet_prefix,
        .port_guid = join->joiner->port->guid,
        .join_state = join->states | (old ? old->join_state : 0),
        .proxy = join->joiner->principal != query->requester->principal,
    };
    memcpy(member.guid, guid, sizeof(member.guid));
    if (!join->group)
        multicast_create(query->sm, join->mgid, &join->settings);
    if (!old || old->join_state != member.join_state || old->proxy != member.proxy ||
        old->port_guid != member.port_guid || old->prefix != member.prefix)
        groups_put_member(fabric, join->mgid, &member);
    renewals_note_join(query->sm, member.port_guid, join->mgid, guid);
    /* A rejoin promises nothing new, and so need not wait for others' changes or a dead standby. */
    query->reveals_promise = !groups_have_committed(fabric, join->mgid, guid);

    member.prefix = ib_get(gid, GID_PREFIX);
    multicast_record(query_append(query), join->mgid, &join->settings, &member);
    return SA_OK;
}

uint16_t join_group(struct query *query)
{
    struct join join = {.query = query, .states = (uint8_t)ib_get(query->wanted, MC_JOIN_STATE)};

    memcpy(join.mgid, SA_AT(query->wanted, MC_MGID), GID_SIZE);
    uint16_t status = check_request(&join);
    if (status != SA_OK)
        return status;

    assert(join.joiner);
    /* P_Key 0 names no partition. osmtest sends it, and means the default one. */
    if (!(ib_get(query->wanted, MC_PKEY) & PKEY_BASE))
        ib_set(query->wanted, MC_PKEY, PKEY_FULL | PKEY_DEFAULT);
    upkeep_settle(query->sm);
    if (gid_is_zero(join.mgid))
        invent_mgid(&join);
    join.group = groups_find(query->fabric, join.mgid);
    /* A host may rejoin before the upkeep has come to this group. */
    if (join.group)
        group_follow_broadcast(query->fabric, join.group);
    status = join.group ? check_group(&join) : plan_group(&join);
    if (status == SA_OK)
        status = check_port(&join);
    return status == SA_OK ? admit(&join) : status;
}
