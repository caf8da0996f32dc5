#include "smd/features/reports/subscriptions.h"

#include "proto/sa.pb-c.h"

#define ANY_NUMBER 0xffff

struct subscriptions {
    struct sorted list;
    size_t for_any;
    uint32_t by_low_byte[UINT8_MAX + 1]; /* of the trap number */
};

static struct subscriptions *subscriptions_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_SUBSCRIPTIONS];
}

static void tally(struct subscriptions *subscriptions, const uint8_t *key, int change)
{
    uint64_t number = ib_get(key + SUBSCRIPTION_INFO, II_NUMBER);

    if (number == ANY_NUMBER)
        subscriptions->for_any += (size_t)change;
    else
        subscriptions->by_low_byte[number & UINT8_MAX] += (uint32_t)change;
}

static bool is_valid(const State__Subscription *record)
{
    return record->response_time < 32 && record->sl < 16 &&
           (!record->has_gid || record->gid.len == GID_SIZE);
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Subscription *record = (const State__Subscription *)value;
    struct subscriptions *subscriptions = subscriptions_in(fabric);
    if (record && !is_valid(record))
        return false;

    struct subscription *entry = sorted_remove(&subscriptions->list, key, SUBSCRIPTION_KEY_SIZE);
    tally(subscriptions, key, (record != NULL) - (entry != NULL));
    free(entry);
    if (record) {
        entry = xcalloc(1, sizeof(*entry));
        memcpy(entry->key, key, SUBSCRIPTION_KEY_SIZE);
        entry->response_time = (uint8_t)record->response_time;
        entry->sl = (uint8_t)record->sl;
        entry->trusted = record->trusted;
        entry->has_grh = record->has_gid;
        if (record->has_gid)
            memcpy(entry->gid, record->gid.data, GID_SIZE);
        sorted_insert(&subscriptions->list, entry, SUBSCRIPTION_KEY_SIZE);
    }
    return true;
}

static void merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs)
{
    if (is_valid((const State__Subscription *)theirs) &&
        !sorted_find(&subscriptions_in(fabric)->list, key, SUBSCRIPTION_KEY_SIZE))
        fabric_put(fabric, &subscriptions_table, key, theirs);
}

static void close_subscriptions(struct fabric *fabric)
{
    sorted_free_all(&subscriptions_in(fabric)->list);
}

const struct table subscriptions_table = {
    .id = TABLE_SUBSCRIPTIONS,
    .name = "subscriptions",
    .message = &state__subscription__descriptor,
    .key_size = SUBSCRIPTION_KEY_SIZE,
    .part_size = sizeof(struct subscriptions),
    .close = close_subscriptions,
    .apply = apply,
    .merge = merge,
};

const struct sorted *subscriptions_all(const struct fabric *fabric)
{
    return &subscriptions_in(fabric)->list;
}

const struct subscription *subscriptions_first(const struct fabric *fabric, uint64_t port_guid)
{
    uint8_t port[SUBSCRIPTION_INFO] = {0};

    ib_set(port, SUBSCRIPTION_PORT, port_guid);
    return sorted_find(&subscriptions_in(fabric)->list, port, sizeof(port));
}

bool subscriptions_may_want(const struct fabric *fabric, uint16_t number)
{
    return subscriptions_in(fabric)->for_any ||
           subscriptions_in(fabric)->by_low_byte[number & UINT8_MAX];
}

void subscriptions_put(struct fabric *fabric, const struct subscription *subscription)
{
    State__Subscription record = STATE__SUBSCRIPTION__INIT;

    record.response_time = subscription->response_time;
    record.sl = subscription->sl;
    record.trusted = subscription->trusted;
    record.has_gid = subscription->has_grh;
    record.gid = (ProtobufCBinaryData){GID_SIZE, (uint8_t *)subscription->gid};
    fabric_put(fabric, &subscriptions_table, subscription->key, &record.base);
}
