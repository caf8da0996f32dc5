#include "smd/features/reports/notices.h"

#include "proto/sa.pb-c.h"
#include "smd/ib/mad.h"

struct notices {
    struct sorted list;
    uint64_t last_serial; /* that this node has seen */
};

static struct notices *notices_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_NOTICES];
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Notice *record = (const State__Notice *)value;
    struct notices *notices = notices_in(fabric);
    uint64_t serial = ib_get(key, NOTICE_KEY_SERIAL);

    if (record && (record->notice.len != NOTICE_SIZE || serial == 0 || serial > INT64_MAX))
        return false;
    free(sorted_remove(&notices->list, key, NOTICE_KEY_SIZE));
    if (!record)
        return true;

    struct notice *notice = xcalloc(1, sizeof(*notice) + record->n_pkeys * sizeof(uint16_t));
    memcpy(notice->key, key, NOTICE_KEY_SIZE);
    notice->serial = serial;
    memcpy(notice->wire, record->notice.data, NOTICE_SIZE);
    notice->pkey_count = record->n_pkeys;
    for (size_t i = 0; i < record->n_pkeys; i++)
        notice->pkeys[i] = (uint16_t)record->pkeys[i];
    sorted_insert(&notices->list, notice, NOTICE_KEY_SIZE);
    notices->last_serial = MAX(notices->last_serial, serial);
    return true;
}

static void close_notices(struct fabric *fabric)
{
    sorted_free_all(&notices_in(fabric)->list);
}

const struct table notices_table = {
    .id = TABLE_NOTICES,
    .name = "notices",
    .message = &state__notice__descriptor,
    .key_size = NOTICE_KEY_SIZE,
    .part_size = sizeof(struct notices),
    .close = close_notices,
    .apply = apply,
};

const struct sorted *notices_all(const struct fabric *fabric)
{
    return &notices_in(fabric)->list;
}

const struct notice *notices_after(const struct fabric *fabric, uint64_t serial)
{
    uint8_t key[NOTICE_KEY_SIZE] = {0};

    ib_set(key, NOTICE_KEY_SERIAL, serial);
    return sorted_after(&notices_in(fabric)->list, key, NOTICE_KEY_SIZE);
}

void notices_add(struct fabric *fabric, const uint8_t *wire, const uint16_t *pkeys, size_t count)
{
    State__Notice record = STATE__NOTICE__INIT;
    uint8_t key[NOTICE_KEY_SIZE] = {0};

    ib_set(key, NOTICE_KEY_SERIAL, notices_in(fabric)->last_serial + 1);
    record.notice = (ProtobufCBinaryData){NOTICE_SIZE, (uint8_t *)wire};
    record.pkeys = xcalloc(count + 1, sizeof(*record.pkeys));
    for (size_t i = 0; i < count; i++)
        if (pkeys[i] & ~PKEY_FULL)
            record.pkeys[record.n_pkeys++] = pkeys[i];
    fabric_put(fabric, &notices_table, key, &record.base);
    free(record.pkeys);
}
