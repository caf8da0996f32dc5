#include "smd/features/multicast/groups.h"

#include <utlist.h>

#include "base/guid_table.h"
#include "proto/sa.pb-c.h"

#define GUID_SIZE 8

struct mlid {
    struct group *groups;
    uint64_t version;
};

/* What one port has joined and created. */
struct holder {
    uint64_t port_guid;
    struct group_member *members;
    size_t joined, created;
};

struct groups {
    struct sorted defined;
    struct sorted awaited; /* groups known only from members whose records came first */
    struct group *altered;
    struct guid_table holders;
    size_t member_count;
    uint64_t version;

    struct mlid *mlids; /* from LID_MULTICAST_MIN, as far as any was ever used */
    size_t mlid_count, mlid_capacity;
    size_t top; /* one past the last in use */
    size_t lowest_free;
};

static struct groups *groups_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_GROUPS];
}

static struct holder *need_holder(struct groups *groups, uint64_t port_guid)
{
    struct holder *holder = guid_table_find(&groups->holders, port_guid);

    if (!holder) {
        holder = xcalloc(1, sizeof(*holder));
        holder->port_guid = port_guid;
        guid_table_add(&groups->holders, port_guid, holder);
    }
    return holder;
}

static void release_holder(struct groups *groups, struct holder *holder)
{
    if (holder->joined || holder->created)
        return;
    guid_table_remove(&groups->holders, holder->port_guid, holder);
    free(holder);
}

static bool is_defined(const struct group *group)
{
    return group->settings.mlid != 0;
}

/* Notes a change to a defined group, and returns its MLID's entry. */
static struct mlid *touch(struct groups *groups, const struct group *group)
{
    size_t index = group->settings.mlid - LID_MULTICAST_MIN;

    groups->mlids = grow(groups->mlids, &groups->mlid_capacity, index + 1, sizeof(struct mlid));
    while (groups->mlid_count <= index)
        groups->mlids[groups->mlid_count++] = (struct mlid){0};
    groups->mlids[index].version = ++groups->version;
    return &groups->mlids[index];
}

static void define(struct groups *groups, struct group *group)
{
    struct mlid *mlid = touch(groups, group);

    DL_APPEND2(mlid->groups, group, prev_on_mlid, next_on_mlid);
    groups->top = MAX(groups->top, (size_t)(mlid - groups->mlids) + 1);
    while (groups->lowest_free < groups->top && groups->mlids[groups->lowest_free].groups)
        groups->lowest_free++;
    need_holder(groups, group->settings.creator)->created++;
    if (group->settings.altered)
        DL_APPEND2(groups->altered, group, prev_altered, next_altered);
}

static void undefine(struct groups *groups, struct group *group)
{
    struct mlid *mlid = touch(groups, group);
    struct holder *creator = need_holder(groups, group->settings.creator);

    DL_DELETE2(mlid->groups, group, prev_on_mlid, next_on_mlid);
    if (!mlid->groups)
        groups->lowest_free = MIN(groups->lowest_free, (size_t)(mlid - groups->mlids));
    while (groups->top > 0 && !groups->mlids[groups->top - 1].groups)
        groups->top--;
    if (group->settings.altered)
        DL_DELETE2(groups->altered, group, prev_altered, next_altered);
    creator->created--;
    release_holder(groups, creator);
    group->settings = (struct group_settings){0};
}

static struct group *new_group(const uint8_t *mgid)
{
    struct group *group = xcalloc(1, sizeof(*group));

    memcpy(group->mgid, mgid, GID_SIZE);
    return group;
}

static void free_group(struct group *group)
{
    sorted_free_all(&group->members);
    free(group);
}

/* Keeps a group without a record only for the sake of its members. */
static void await(struct groups *groups, struct group *group)
{
    if (group->members.count)
        sorted_insert(&groups->awaited, group, GID_SIZE);
    else
        free_group(group);
}

static bool is_valid(const State__Group *record)
{
    return record->mlid >= LID_MULTICAST_MIN && record->mlid <= LID_MULTICAST_MAX &&
           record->pkey <= UINT16_MAX && (record->mtu | record->rate | record->lifetime) < 64 &&
           (record->sl | record->scope) < 16 && (record->tclass | record->hop_limit) <= UINT8_MAX &&
           record->flow_label < 1U << 20;
}

static bool apply_group(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Group *record = (const State__Group *)value;
    struct groups *groups = groups_in(fabric);
    if (record && !is_valid(record))
        return false;

    struct group *group = sorted_find(&groups->defined, key, GID_SIZE);
    bool was_defined = group != NULL;
    if (was_defined)
        undefine(groups, group);
    else
        group = sorted_remove(&groups->awaited, key, GID_SIZE);
    if (!group)
        group = new_group(key);
    if (!record) {
        sorted_remove(&groups->defined, key, GID_SIZE);
        await(groups, group);
        return true;
    }
    if (!was_defined)
        sorted_insert(&groups->defined, group, GID_SIZE);
    group->settings = (struct group_settings){
        .qkey = record->qkey,
        .flow_label = record->flow_label,
        .mlid = (uint16_t)record->mlid,
        .pkey = (uint16_t)record->pkey,
        .mtu = (uint8_t)record->mtu,
        .rate = (uint8_t)record->rate,
        .lifetime = (uint8_t)record->lifetime,
        .sl = (uint8_t)record->sl,
        .tclass = (uint8_t)record->tclass,
        .hop_limit = (uint8_t)record->hop_limit,
        .scope = (uint8_t)record->scope,
        .permanent = record->permanent,
        .altered = record->altered,
        .creator = record->creator,
        .request_digest = record->request_digest,
    };
    define(groups, group);
    return true;
}

static void remove_member(struct groups *groups, struct group *group, const uint8_t *guid)
{
    struct group_member *member = sorted_remove(&group->members, guid, GUID_SIZE);
    if (!member)
        return;

    struct holder *holder = need_holder(groups, member->port_guid);
    DL_DELETE(holder->members, member);
    holder->joined--;
    release_holder(groups, holder);
    group->sustainers -= (member->join_state & JOIN_SUSTAINS) != 0;
    groups->member_count--;
    free(member);
}

static void add_member(struct groups *groups, struct group *group, const uint8_t *guid,
                       const State__Member *record)
{
    struct group_member *member = xcalloc(1, sizeof(*member));
    struct holder *holder = need_holder(groups, record->port_guid);

    memcpy(member->guid, guid, GUID_SIZE);
    member->prefix = record->prefix;
    member->port_guid = record->port_guid;
    member->join_state = (uint8_t)record->join_state;
    member->proxy = record->proxy;
    member->group = group;
    sorted_insert(&group->members, member, GUID_SIZE);
    DL_APPEND(holder->members, member);
    holder->joined++;
    group->sustainers += (member->join_state & JOIN_SUSTAINS) != 0;
    groups->member_count++;
}

static bool apply_member(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Member *record = (const State__Member *)value;
    struct groups *groups = groups_in(fabric);
    if (record && (record->join_state == 0 || record->join_state > 15))
        return false;

    struct group *group = sorted_find(&groups->defined, key, GID_SIZE);
    if (!group)
        group = sorted_remove(&groups->awaited, key, GID_SIZE);
    if (!group)
        group = new_group(key);
    remove_member(groups, group, key + GID_SIZE);
    if (record)
        add_member(groups, group, key + GID_SIZE, record);
    if (is_defined(group))
        touch(groups, group);
    else
        await(groups, group);
    return true;
}

static void free_groups(struct sorted *list)
{
    for (size_t i = 0; i < list->count; i++)
        free_group(list->items[i]);
    free(list->items);
}

static void close_groups(struct fabric *fabric)
{
    struct groups *groups = groups_in(fabric);

    guid_table_free_all(&groups->holders);
    free_groups(&groups->defined);
    free_groups(&groups->awaited);
    free(groups->mlids);
}

/* Neither merges: after a split, hosts are told to join again. */
const struct table groups_table = {
    .id = TABLE_GROUPS,
    .name = "groups",
    .message = &state__group__descriptor,
    .key_size = GID_SIZE,
    .part_size = sizeof(struct groups),
    .close = close_groups,
    .apply = apply_group,
};

const struct table members_table = {
    .id = TABLE_MEMBERS,
    .name = "members",
    .message = &state__member__descriptor,
    .key_size = GID_SIZE + GUID_SIZE,
    .apply = apply_member,
};

const struct sorted *groups_all(const struct fabric *fabric)
{
    return &groups_in(fabric)->defined;
}

const struct group *groups_find(const struct fabric *fabric, const uint8_t *mgid)
{
    return sorted_find(&groups_in(fabric)->defined, mgid, GID_SIZE);
}

static struct mlid mlid_entry(const struct groups *groups, uint16_t mlid)
{
    size_t index = (uint16_t)(mlid - LID_MULTICAST_MIN);

    return index < groups->mlid_count ? groups->mlids[index] : (struct mlid){0};
}

const struct group *groups_on_mlid(const struct fabric *fabric, uint16_t mlid)
{
    return mlid_entry(groups_in(fabric), mlid).groups;
}

const struct group *groups_any_altered(const struct fabric *fabric)
{
    return groups_in(fabric)->altered;
}

uint16_t groups_top_mlid(const struct fabric *fabric)
{
    return (uint16_t)(LID_MULTICAST_MIN + groups_in(fabric)->top - 1);
}

uint16_t groups_free_mlid(const struct fabric *fabric)
{
    return (uint16_t)(LID_MULTICAST_MIN + groups_in(fabric)->lowest_free);
}

uint64_t groups_version(const struct fabric *fabric)
{
    return groups_in(fabric)->version;
}

uint64_t groups_mlid_version(const struct fabric *fabric, uint16_t mlid)
{
    return mlid_entry(groups_in(fabric), mlid).version;
}

const struct group_member *group_member(const struct group *group, const uint8_t *guid)
{
    return sorted_find(&group->members, guid, GUID_SIZE);
}

const struct group_member *groups_of_port(const struct fabric *fabric, uint64_t port_guid)
{
    const struct holder *holder = guid_table_find(&groups_in(fabric)->holders, port_guid);

    return holder ? holder->members : NULL;
}

size_t groups_member_count(const struct fabric *fabric)
{
    return groups_in(fabric)->member_count;
}

size_t groups_joined_by(const struct fabric *fabric, uint64_t port_guid)
{
    const struct holder *holder = guid_table_find(&groups_in(fabric)->holders, port_guid);

    return holder ? holder->joined : 0;
}

size_t groups_created_by(const struct fabric *fabric, uint64_t port_guid)
{
    const struct holder *holder = guid_table_find(&groups_in(fabric)->holders, port_guid);

    return holder ? holder->created : 0;
}

void groups_put(struct fabric *fabric, const uint8_t *mgid, const struct group_settings *settings)
{
    State__Group record = STATE__GROUP__INIT;

    record.mlid = settings->mlid;
    record.pkey = settings->pkey;
    record.qkey = settings->qkey;
    record.mtu = settings->mtu;
    record.rate = settings->rate;
    record.lifetime = settings->lifetime;
    record.sl = settings->sl;
    record.tclass = settings->tclass;
    record.flow_label = settings->flow_label;
    record.hop_limit = settings->hop_limit;
    record.scope = settings->scope;
    record.permanent = settings->permanent;
    record.has_altered = record.altered = settings->altered;
    record.creator = settings->creator;
    record.request_digest = settings->request_digest;
    fabric_put(fabric, &groups_table, mgid, &record.base);
}

void groups_put_member(struct fabric *fabric, const uint8_t *mgid,
                       const struct group_member *member)
{
    State__Member record = STATE__MEMBER__INIT;
    uint8_t key[GID_SIZE + GUID_SIZE];

    memcpy(key, mgid, GID_SIZE);
    memcpy(key + GID_SIZE, member->guid, GUID_SIZE);
    record.prefix = member->prefix;
    record.port_guid = member->port_guid;
    record.join_state = member->join_state;
    record.proxy = member->proxy;
    if (member->join_state)
        fabric_put(fabric, &members_table, key, &record.base);
    else
        fabric_erase(fabric, &members_table, key);
}

bool groups_have_committed(const struct fabric *fabric, const uint8_t *mgid, const uint8_t *guid)
{
    uint8_t key[GID_SIZE + GUID_SIZE];

    memcpy(key, mgid, GID_SIZE);
    memcpy(key + GID_SIZE, guid, GUID_SIZE);
    return fabric_has_committed(fabric, &members_table, key) &&
           fabric_has_committed(fabric, &groups_table, mgid);
}

/* Members go first, so that none is left without its group if the writes are parted. */
void groups_erase(struct fabric *fabric, const uint8_t *mgid)
{
    const struct group *group = groups_find(fabric, mgid);

    while (group && group->members.count) {
        struct group_member leaver = *group_member_at(group, group->members.count - 1);

        leaver.join_state = 0;
        groups_put_member(fabric, mgid, &leaver);
    }
    fabric_erase(fabric, &groups_table, mgid);
}
