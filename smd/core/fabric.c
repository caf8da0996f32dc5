#include "smd/core/fabric.h"

#include <utlist.h>

#include "base/message.h"
#include "replica/formats.h"
#include "replica/journal.h"
#include "smd/config/policy.h"
#include "smd/features/feature.h"

#define ERASURES_AT_ONCE 1024

uint32_t records_newest_format(void)
{
    uint32_t newest = FORMAT_FIRST;

    FOR_EACH_FEATURE (feature, tables)
        for (const struct table *const *table = feature->tables; *table; table++)
            newest = MAX(newest, (*table)->format);
    return newest;
}

void *record_take(const ProtobufCMessage *value)
{
    const ProtobufCMessageDescriptor *type = value->descriptor;
    void *taken = xmemdup(value, type->sizeof_message);

    protobuf_c_message_init(type, (ProtobufCMessage *)value);
    return taken;
}

static const struct table *table_of(const struct fabric *fabric, struct bytes key)
{
    const struct table *table = key.size > 0 ? fabric->tables[key.data[0]] : NULL;

    return table && table->key_size + 1 == key.size ? table : NULL;
}

static void open_table(struct fabric *fabric, const struct table *table)
{
    assert(table->id != 0 && !fabric->tables[table->id]);
    fabric->tables[table->id] = table;
    fabric->table_formats[table->id] = table->format;
    if (table->part_size)
        fabric->parts[table->id] = xcalloc(1, table->part_size);
    if (table->open)
        table->open(fabric);
}

static void write_unreplicated(void *fabric, struct bytes key, struct bytes value)
{
    bool applied = fabric_apply(fabric, key, value);

    assert(applied);
}

static uint64_t mark_unreplicated(void *fabric UNUSED)
{
    return 0;
}

static bool committed_unreplicated(void *fabric UNUSED, uint64_t mark UNUSED)
{
    return true;
}

struct fabric *fabric_new(const struct policy *own_policy)
{
    struct fabric *fabric = xcalloc(1, sizeof(*fabric));

    fabric->policy = fabric->own_policy = own_policy;
    fabric->journal = (struct journal){fabric,
                                       write_unreplicated,
                                       mark_unreplicated,
                                       committed_unreplicated,
                                       committed_unreplicated,
                                       NULL};
    FOR_EACH_FEATURE (feature, tables)
        for (const struct table *const *table = feature->tables; *table; table++)
            open_table(fabric, *table);
    return fabric;
}

void fabric_free(struct fabric *fabric)
{
    if (!fabric)
        return;
    for (size_t id = 0; id < TABLE_NUMBERS; id++) {
        const struct table *table = fabric->tables[id];

        if (table && table->close)
            table->close(fabric);
        if (table && table->part_size)
            free(fabric->parts[id]);
    }
    alarms_free(&fabric->alarms);
    free(fabric);
}

/* An operator's records stay writable while any is held, or they could not be deleted. */
static bool is_past_limit(const struct fabric *fabric, const struct table *table)
{
    uint32_t limit = fabric->policy->record_format_max;

    return limit && table->format > limit && fabric->replica &&
           (table->is_automatic || replica_held_format(fabric->replica) < table->format);
}

bool fabric_may_use(const struct fabric *fabric, const struct table *table, struct error *why)
{
    struct error reason, ignored;

    why = why ? why : &ignored;
    if (is_past_limit(fabric, table))
        return fail_with(
            why, "%s cannot be used: record format %u is needed, and record_format_max is %u",
            table->name, table->format, fabric->policy->record_format_max);
    return !fabric->replica || replica_allows_format(fabric->replica, table->format, &reason) ||
           fail_with(why, "%s cannot be used yet: %s", table->name, reason.text);
}

/* `whole` has room for RECORD_KEY_MAX bytes. */
static struct bytes whole_key_of(const struct table *table, const uint8_t *key, uint8_t *whole)
{
    assert(table->key_size < RECORD_KEY_MAX);
    whole[0] = table->id;
    if (table->key_size)
        memcpy(whole + 1, key, table->key_size);
    return (struct bytes){whole, table->key_size + 1};
}

/* Takes the value. */
static void write_record(struct fabric *fabric, const struct table *table, const uint8_t *key,
                         struct bytes value)
{
    const struct journal *journal = &fabric->journal;
    uint8_t whole[RECORD_KEY_MAX];
    struct bytes whole_key = whole_key_of(table, key, whole);

    assert(value.size <= RECORD_VALUE_MAX);
    if (journal->give && value.size > RECORD_VALUE_LARGE) {
        journal->give(journal->context, whole_key, value);
    } else {
        journal->write(journal->context, whole_key, value);
        bytes_free(value);
    }
}

void fabric_put(struct fabric *fabric, const struct table *table, const uint8_t *key,
                const ProtobufCMessage *value)
{
    struct error why;

    if (fabric_may_use(fabric, table, &why))
        write_record(fabric, table, key, message_pack(value));
    else
        alarm_raise(&fabric->alarms, &record_refused_alarm, table->id,
                    "a record was written too early and has not been stored; this is a bug: %s",
                    why.text);
}

void fabric_erase(struct fabric *fabric, const struct table *table, const uint8_t *key)
{
    write_record(fabric, table, key, (struct bytes){0});
}

bool fabric_has_committed(const struct fabric *fabric, const struct table *table,
                          const uint8_t *key)
{
    uint8_t whole[RECORD_KEY_MAX];

    return fabric->replica &&
           replica_has_committed(fabric->replica, whole_key_of(table, key, whole));
}

bool fabric_erase_past_limit(struct fabric *fabric)
{
    const uint8_t *keys[ERASURES_AT_ONCE];

    for (size_t id = 0; fabric->policy->record_format_max && id < TABLE_NUMBERS; id++) {
        const struct table *table = fabric->tables[id];
        size_t count = table && table->is_automatic && is_past_limit(fabric, table)
                           ? replica_keys_of_table(fabric->replica, table->id, keys, COUNT_OF(keys))
                           : 0;

        for (size_t i = 0; i < count; i++)
            fabric_erase(fabric, table, keys[i]);
        if (count)
            return true;
    }
    return false;
}

static ProtobufCMessage *unpack(const struct table *table, struct bytes value)
{
    return value.data ? protobuf_c_message_unpack(table->message, NULL, value.size, value.data)
                      : NULL;
}

bool fabric_apply(struct fabric *fabric, struct bytes key, struct bytes value)
{
    const struct table *table = table_of(fabric, key);
    if (!table)
        return false;

    ProtobufCMessage *message = unpack(table, value);
    bool applied = (message || !value.data) && table->apply(fabric, key.data + 1, message);
    protobuf_c_message_free_unpacked(message, NULL);
    for (struct fabric_watcher *each = fabric->watchers; applied && each; each = each->next)
        each->changed(each->context, table->id, key.data + 1, !value.data);
    return applied;
}

bool fabric_prepare(struct fabric *fabric, struct bytes key, struct bytes value)
{
    const struct table *table = table_of(fabric, key);

    return !table || !table->prepare || !value.data || table->prepare(fabric, value);
}

bool fabric_prepare_merge(struct fabric *fabric, struct bytes key, struct bytes value)
{
    const struct table *table = table_of(fabric, key);

    return !table || !table->prepare_merge || table->prepare_merge(fabric, value);
}

bool fabric_merges(const struct fabric *fabric, struct bytes key)
{
    const struct table *table = table_of(fabric, key);

    return table && table->merge;
}

void fabric_merge(struct fabric *fabric, struct bytes key, struct bytes value)
{
    const struct table *table = table_of(fabric, key);
    ProtobufCMessage *message = table && table->merge ? unpack(table, value) : NULL;

    if (message)
        table->merge(fabric, key.data + 1, message);
    protobuf_c_message_free_unpacked(message, NULL);
}

void fabric_watch(struct fabric *fabric, struct fabric_watcher *watcher)
{
    LL_PREPEND(fabric->watchers, watcher);
}

void fabric_unwatch(struct fabric *fabric, struct fabric_watcher *watcher)
{
    LL_DELETE(fabric->watchers, watcher);
}
