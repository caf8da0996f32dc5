#include "smd/features/tenants/change.h"

#include <ctype.h>
#include <stdio.h>

#include "smd/features/tenants/inherited.h"
#include "smd/sa/access.h"

#define REFUSE(failure, ...) (fail_with(error, __VA_ARGS__), failure)

static bool adds_members(const struct tenant_change *change)
{
    for (size_t i = 0; i < change->count; i++)
        if (!change->members[i].remove)
            return true;
    return false;
}

static bool has_settings(const struct tenant_change *change)
{
    return change->ipoib != UNCHANGED || change->mtu != UNCHANGED || change->rate != UNCHANGED ||
           change->sl != UNCHANGED;
}

static bool only_takes_away(const struct tenant_change *change)
{
    return !change->create && !change->replace && !has_settings(change) && !adds_members(change);
}

static const char *name_for(const struct tenant_change *change, char room[PARTITION_NAME_SIZE])
{
    snprintf(room, PARTITION_NAME_SIZE, "api_pkey_0x%x", change->pkey);
    return change->name ? change->name : room;
}

/* Checking. */

/* No name can be taken for a P_Key or an option, or breaks a filter or a file. */
static bool name_is_valid(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_.-", *at))
            return false;
    return (isalpha((unsigned char)*name) || *name == '_') && strlen(name) < PARTITION_NAME_SIZE;
}

static const struct partition *partition_named(const struct fabric *fabric, const char *name)
{
    const struct partitions *file = policy_partitions(fabric->policy);
    const struct sorted *namesakes = tenants_named(fabric, name);

    for (size_t i = 0; i < file->count; i++)
        if (strcasecmp(file->list[i].name, name) == 0)
            return &file->list[i];
    for (size_t i = 0; i < namesakes->count; i++)
        if (tenant_exists(namesakes->items[i]))
            return &((const struct tenant *)namesakes->items[i])->partition;
    return NULL;
}

static enum change_failure check_creation(const struct fabric *fabric,
                                          const struct tenant_change *change, struct error *error)
{
    char room[PARTITION_NAME_SIZE];
    const char *name = name_for(change, room);
    const struct partition *namesake = partition_named(fabric, name);

    if (!change->create)
        return REFUSE(CHANGE_NOT_FOUND, "no partition has P_Key 0x%04x", change->pkey);
    if (namesake)
        return REFUSE(CHANGE_CONFLICT, "the name %s is taken, by the partition with P_Key 0x%04x",
                      name, namesake->pkey);
    if (tenants_of(fabric)->existing >= TENANTS_MAX)
        return REFUSE(CHANGE_CONFLICT, "commands have made %d partitions already", TENANTS_MAX);
    return CHANGE_OK;
}

static enum change_failure check_partition(const struct fabric *fabric,
                                           const struct tenant_change *change, struct error *error)
{
    const struct tenant *tenant = tenant_find(fabric, change->pkey);
    const struct partition *files = file_partition(fabric, fabric->policy, change->pkey);
    const struct partition *inherited = inherited_partition(fabric, change->pkey);
    const struct partition *own = tenant_exists(tenant) ? &tenant->partition : inherited;

    if (change->name && !name_is_valid(change->name))
        return REFUSE(CHANGE_INVALID,
                      "bad name '%.80s': use up to %d letters, digits, '_', '.' and '-', and start "
                      "with a letter",
                      change->name, PARTITION_NAME_SIZE - 1);
    if (change->delete &&!only_takes_away(change))
        return REFUSE(CHANGE_INVALID, "a partition cannot be deleted and changed at once");
    if (files && !inherited && !(tenant_exists(tenant) && only_takes_away(change)))
        return REFUSE(CHANGE_CONFLICT,
                      "P_Key 0x%04x belongs to partition %s, which only the partitions file can "
                      "change",
                      files->pkey, files->name);
    if (!own)
        return only_takes_away(change) ? CHANGE_OK : check_creation(fabric, change, error);
    if (change->name && strcasecmp(change->name, own->name) != 0)
        return REFUSE(CHANGE_CONFLICT, "P_Key 0x%04x belongs to partition %s", change->pkey,
                      own->name);
    return CHANGE_OK;
}

static bool table_is_full(const struct fabric *fabric, const struct port *port, uint16_t pkey)
{
    struct pkey_set room;
    struct pkeys granted = pkeys_granted(fabric, port->guid, &room);

    return port->pkey_count && !port_keeps_found_pkeys(port) && !pkeys_find(granted, pkey) &&
           granted.count >= port->pkey_count;
}

static enum change_failure check_members(const struct fabric *fabric,
                                         const struct tenant_change *change, struct error *error)
{
    const struct tenants *tenants = tenants_of(fabric);
    size_t records = tenants->member_records;

    if (change->count > CHANGE_MEMBERS_MAX)
        return REFUSE(CHANGE_INVALID, "one change may name at most %d ports", CHANGE_MEMBERS_MAX);
    for (size_t i = 0; i < change->count; i++) {
        uint64_t guid = change->members[i].guid;
        const struct port *port = topology_port(fabric->topology, guid);

        if (change->members[i].remove)
            continue;
        if (port && table_is_full(fabric, port, change->pkey))
            return REFUSE(CHANGE_CONFLICT,
                          "%s (" GUID_FORMAT ") has no room: its table holds only %u P_Keys",
                          port_name(fabric->policy, port).text, guid, port->pkey_count);
        if (!tenant_member_find(fabric, change->pkey, guid) && ++records > TENANT_MEMBERS_MAX)
            return REFUSE(CHANGE_CONFLICT,
                          "there is room for %d members. %zu of those are removals, which are "
                          "remembered until all the cluster's nodes are in sync",
                          TENANT_MEMBERS_MAX, tenants->member_records - tenants->members);
    }
    return CHANGE_OK;
}

/* Writing. Even a repeat gets a new stamp: it is the last word, should histories be merged. */

struct writer {
    struct fabric *fabric;
    const struct tenant_change *change;
    struct change_effect *effect;
    size_t capacity; /* of effect->touched */
};

static const struct tenant *tenant_of(const struct writer *writer)
{
    return tenant_find(writer->fabric, writer->change->pkey);
}

static uint64_t stamp_after(const struct writer *writer, uint64_t earlier)
{
    return MAX(writer->change->time_ms, earlier + 1);
}

static void touch(struct writer *writer, uint64_t guid)
{
    struct guid_list *list = &writer->effect->touched;

    list->guids = grow(list->guids, &writer->capacity, list->count + 1, sizeof(guid));
    list->guids[list->count++] = guid;
}

static void put_tenant(const struct writer *writer, State__Tenant record)
{
    record.stamp = stamp_after(writer, MAX(record.stamp, record.cleared));
    record.has_deleted = record.deleted;
    record.has_cleared = record.cleared != 0;
    record.has_ipoib = record.ipoib;
    record.has_mtu = record.mtu != 0;
    record.has_rate = record.rate != 0;
    record.has_sl = record.sl != 0;
    tenant_put(writer->fabric, writer->change->pkey, &record);
}

/* The record of a tenant that does not exist. Members that it had before stay out. */
static State__Tenant blank_record(const struct writer *writer, char room[PARTITION_NAME_SIZE])
{
    const struct tenant *tenant = tenant_of(writer);
    State__Tenant record = STATE__TENANT__INIT;

    record.name = (char *)name_for(writer->change, room);
    record.ipoib = record.deleted = true;
    if (tenant && tenant->record) {
        record.stamp = tenant->record->stamp;
        record.cleared = tenant->record->cleared;
    }
    for (size_t i = 0; tenant && i < tenant->members.count; i++) {
        const struct tenant_member *member = tenant->members.items[i];

        if (!member->record->removed)
            record.cleared = MAX(record.cleared, member->record->stamp);
    }
    return record;
}

static bool set_value(uint32_t *field, int value)
{
    bool differs = value != UNCHANGED && *field != (uint32_t)value;

    if (differs)
        *field = (uint32_t)value;
    return differs;
}

/* Members come and go without a word on the rest, which the other side of a split may have had. */
static void write_settings(const struct writer *writer)
{
    const struct tenant_change *change = writer->change;
    struct change_effect *effect = writer->effect;
    char room[PARTITION_NAME_SIZE];
    State__Tenant record =
        effect->existed ? *tenant_of(writer)->record : blank_record(writer, room);
    uint32_t ipoib = (uint32_t)record.ipoib;

    effect->configured = set_value(&ipoib, change->ipoib);
    effect->configured |= set_value(&record.mtu, change->mtu);
    effect->configured |= set_value(&record.rate, change->rate);
    effect->configured |= set_value(&record.sl, change->sl);
    record.ipoib = ipoib != 0;
    if (!effect->configured && !record.deleted && change->count > 0)
        return;
    record.deleted = false;
    put_tenant(writer, record);
}

/* `cleared` is what the tenant's is, or is about to be. */
static void write_member(struct writer *writer, const struct member_change *wanted,
                         uint64_t cleared)
{
    const struct tenant_change *change = writer->change;
    const struct tenant_member *old =
        tenant_member_find(writer->fabric, change->pkey, wanted->guid);
    bool counted = tenant_member_counts(old);
    State__TenantMember record = STATE__TENANT_MEMBER__INIT;

    touch(writer, wanted->guid);
    if (!old && wanted->remove && tenants_of(writer->fabric)->member_records >= TENANT_MEMBERS_MAX)
        return;
    record.stamp = stamp_after(writer, MAX(old ? old->record->stamp : 0, cleared));
    record.tenant = wanted->remove ? 0 : tenant_of(writer)->name_hash;
    record.has_removed = record.removed = wanted->remove;
    record.has_limited = record.limited = wanted->limited;
    record.has_index0 = record.index0 = wanted->index0;
    record.host = wanted->host || !old || (!counted && !wanted->remove) ? (char *)wanted->host
                                                                        : old->record->host;

    bool repeats = counted && !wanted->remove && old->record->limited == record.limited &&
                   old->record->index0 == record.index0;
    record.has_apart = record.apart =
        record.host && !wanted->host && (!repeats || change->replace || old->record->apart);
    record.has_since = true;
    record.since = repeats ? old->record->since : record.stamp;
    record.by = repeats ? old->record->by : (char *)change->by;
    writer->effect->added += !wanted->remove && !repeats;
    writer->effect->removed += wanted->remove && counted;
    tenant_member_put(writer->fabric, change->pkey, wanted->guid, &record);
}

/* A stamp that no member's is above. */
static uint64_t stamp_to_clear(const struct writer *writer)
{
    const struct tenant *tenant = tenant_of(writer);
    uint64_t stamp = MAX(writer->change->time_ms, tenant->record->cleared);

    for (size_t i = 0; i < tenant->members.count; i++)
        stamp = MAX(stamp, ((const struct tenant_member *)tenant->members.items[i])->record->stamp);
    return stamp;
}

/* One record ends all the members whose stamps are not above `cleared`, however many they are. */
static void clear(struct writer *writer, uint64_t cleared, bool deleted)
{
    const struct tenant *tenant = tenant_of(writer);
    State__Tenant record = *tenant->record;

    for (size_t i = 0; i < tenant->members.count; i++) {
        const struct tenant_member *member = tenant->members.items[i];

        if (tenant_member_counts(member) && member->record->stamp <= cleared) {
            touch(writer, member->guid);
            writer->effect->removed++;
        }
    }
    record.cleared = cleared;
    record.deleted = deleted;
    put_tenant(writer, record);
}

/* A repeat must wait for the ports that the first attempt may have left unwritten. */
static void touch_former_members(struct writer *writer)
{
    const struct tenant *tenant = tenant_of(writer);

    for (size_t i = 0; i < tenant->members.count; i++)
        if (!tenant_member_counts(tenant->members.items[i]))
            touch(writer, ((const struct tenant_member *)tenant->members.items[i])->guid);
}

static void write_change(struct writer *writer)
{
    const struct tenant_change *change = writer->change;
    bool clears = change->replace || change->delete;
    char room[PARTITION_NAME_SIZE];

    if (!only_takes_away(change))
        write_settings(writer);
    else if (change->delete &&(!tenant_of(writer) || !tenant_of(writer)->record))
        put_tenant(writer, blank_record(writer, room));

    const struct tenant *tenant = tenant_of(writer);
    uint64_t cleared = tenant && tenant->record ? tenant->record->cleared : 0;
    if (clears) {
        cleared = stamp_to_clear(writer);
        touch_former_members(writer);
    }
    for (size_t i = 0; i < change->count; i++)
        write_member(writer, &change->members[i], cleared);
    if (clears)
        clear(writer, cleared, change->delete);

    /* This clears nothing: a member that the other side of a split has added brings it back. */
    tenant = tenant_of(writer);
    if (change->vanish && writer->effect->removed && tenant_exists(tenant) &&
        tenant->member_count == 0)
        clear(writer, tenant->record->cleared, true);
}

enum change_failure tenant_change_make(struct fabric *fabric, const struct tenant_change *change,
                                       struct change_effect *effect, struct error *error)
{
    enum change_failure failure = check_partition(fabric, change, error);

    if (!failure)
        failure = check_members(fabric, change, error);
    if (failure)
        return failure;
    if (!fabric_may_use(fabric, &tenants_table, error))
        return CHANGE_UNAVAILABLE;
    if (alarm_is_raised(&fabric->alarms, "store-failed"))
        return REFUSE(CHANGE_UNAVAILABLE, "the master cannot write its store");
    if (inherited_partition(fabric, change->pkey))
        inherited_take_over(fabric, change->pkey, change->time_ms);
    effect->existed = tenant_exists(tenant_find(fabric, change->pkey));
    write_change(&(struct writer){fabric, change, effect, 0});
    return CHANGE_OK;
}
