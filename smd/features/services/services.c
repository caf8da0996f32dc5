#include "smd/features/services/services.h"

#include <utlist.h>

#include "proto/sa.pb-c.h"

#define LEASE_MS_MAX ((uint64_t)SERVICE_LEASE_FOREVER * 1000)
#define OWNER_SIZE 8
enum {
    BY_OWNER_GUID = IB_FIELD(0, 64)
};

struct entry {
    struct service service;
    uint8_t by_owner[OWNER_SIZE + SERVICE_KEY_SIZE];
    struct entry *prev, *next; /* among those whose lease is not yet counting */
};

struct services {
    struct sorted entries;
    struct sorted by_owner; /* points into the entries */
    struct entry *uncounted;
};

static struct services *services_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_SERVICES];
}

static bool is_valid(const uint8_t *key, const State__Service *record)
{
    return record->record.len == SERVICE_RECORD_SIZE && record->remaining_ms <= LEASE_MS_MAX &&
           memcmp(record->record.data, key, SERVICE_KEY_SIZE) == 0;
}

static void remove_entry(struct services *services, const uint8_t *key)
{
    struct entry *entry = sorted_remove(&services->entries, key, SERVICE_KEY_SIZE);
    if (!entry)
        return;

    sorted_remove(&services->by_owner, entry->by_owner, sizeof(entry->by_owner));
    if (!entry->service.counting)
        DL_DELETE(services->uncounted, entry);
    free(entry);
}

static void add_entry(struct services *services, const State__Service *record)
{
    struct entry *entry = xcalloc(1, sizeof(*entry));
    struct service *service = &entry->service;

    memcpy(service->record, record->record.data, SERVICE_RECORD_SIZE);
    service->owner = record->owner;
    service->remaining = record->has_remaining_ms ? (usec_t)record->remaining_ms * MSEC : NEVER;
    service->renewals = record->renewals;
    ib_set(entry->by_owner, BY_OWNER_GUID, service->owner);
    memcpy(entry->by_owner + OWNER_SIZE, service->record, SERVICE_KEY_SIZE);
    DL_APPEND(services->uncounted, entry);
    sorted_insert(&services->by_owner, entry->by_owner, sizeof(entry->by_owner));
    sorted_insert(&services->entries, entry, SERVICE_KEY_SIZE);
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Service *record = (const State__Service *)value;

    if (record && !is_valid(key, record))
        return false;
    remove_entry(services_in(fabric), key);
    if (record)
        add_entry(services_in(fabric), record);
    return true;
}

static void merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs)
{
    if (is_valid(key, (const State__Service *)theirs) && !services_find(fabric, key))
        fabric_put(fabric, &services_table, key, theirs);
}

static void close_services(struct fabric *fabric)
{
    sorted_free_all(&services_in(fabric)->entries);
    free(services_in(fabric)->by_owner.items);
}

const struct table services_table = {
    .id = TABLE_SERVICES,
    .name = "services",
    .message = &state__service__descriptor,
    .key_size = SERVICE_KEY_SIZE,
    .part_size = sizeof(struct services),
    .close = close_services,
    .apply = apply,
    .merge = merge,
};

const struct sorted *services_all(const struct fabric *fabric)
{
    return &services_in(fabric)->entries;
}

const struct service *services_find(const struct fabric *fabric, const uint8_t *key)
{
    return sorted_find(&services_in(fabric)->entries, key, SERVICE_KEY_SIZE);
}

size_t services_owned_by(const struct fabric *fabric, uint64_t port_guid)
{
    uint8_t owner[OWNER_SIZE] = {0};

    ib_set(owner, BY_OWNER_GUID, port_guid);
    return sorted_count(&services_in(fabric)->by_owner, owner, OWNER_SIZE);
}

usec_t services_count_leases(struct fabric *fabric, usec_t now)
{
    usec_t first = NEVER;

    for (struct entry *entry = services_in(fabric)->uncounted; entry; entry = entry->next) {
        struct service *service = &entry->service;

        service->counting = true;
        service->expires = service->remaining == NEVER ? NEVER : now + service->remaining;
        first = MIN(first, service->expires);
    }
    services_in(fabric)->uncounted = NULL;
    return first;
}

void services_put(struct fabric *fabric, const struct service *service)
{
    State__Service record = STATE__SERVICE__INIT;
    uint8_t wire[SERVICE_RECORD_SIZE]; /* `service` may be the entry that this replaces */

    memcpy(wire, service->record, sizeof(wire));
    record.record = (ProtobufCBinaryData){sizeof(wire), wire};
    record.owner = service->owner;
    if (service->remaining != NEVER) {
        record.has_remaining_ms = record.has_renewals = true;
        record.remaining_ms = (uint64_t)((service->remaining + MSEC - 1) / MSEC);
        record.renewals = service->renewals;
    }
    fabric_put(fabric, &services_table, wire, &record.base);
}
