#include "smd/sa/receipts.h"

#include "base/sorted.h"
#include "proto/sa.pb-c.h"
#include "smd/ib/sa_wire.h"

#define KEY_SIZE 2
#define SLOT_COUNT 4096
enum {
    KEY_SLOT = IB_FIELD(0, 16)
};

struct receipt {
    uint8_t key[KEY_SIZE];
    uint64_t request_digest;
    size_t size;
    uint8_t answer[];
};

static struct sorted *receipts_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_RECEIPTS];
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Receipt *record = (const State__Receipt *)value;

    if (record && (record->answer.len == 0 || record->answer.len > SA_DATA_SIZE))
        return false;
    free(sorted_remove(receipts_in(fabric), key, KEY_SIZE));
    if (record) {
        struct receipt *receipt = xcalloc(1, sizeof(*receipt) + record->answer.len);

        memcpy(receipt->key, key, KEY_SIZE);
        receipt->request_digest = record->request_digest;
        receipt->size = record->answer.len;
        memcpy(receipt->answer, record->answer.data, receipt->size);
        sorted_insert(receipts_in(fabric), receipt, KEY_SIZE);
    }
    return true;
}

static void close_receipts(struct fabric *fabric)
{
    sorted_free_all(receipts_in(fabric));
}

const struct table receipts_table = {
    .id = TABLE_RECEIPTS,
    .name = "receipts",
    .message = &state__receipt__descriptor,
    .key_size = KEY_SIZE,
    .part_size = sizeof(struct sorted),
    .close = close_receipts,
    .apply = apply,
};

struct bytes receipts_find(const struct fabric *fabric, uint64_t request_digest)
{
    uint8_t key[KEY_SIZE] = {0};

    ib_set(key, KEY_SLOT, request_digest % SLOT_COUNT);
    const struct receipt *receipt = sorted_find(receipts_in(fabric), key, KEY_SIZE);
    if (!receipt || receipt->request_digest != request_digest)
        return (struct bytes){0};
    return (struct bytes){receipt->answer, receipt->size};
}

void receipts_put(struct fabric *fabric, uint64_t request_digest, struct bytes answer)
{
    State__Receipt record = STATE__RECEIPT__INIT;
    uint8_t key[KEY_SIZE] = {0};

    ib_set(key, KEY_SLOT, request_digest % SLOT_COUNT);
    record.request_digest = request_digest;
    record.answer = (ProtobufCBinaryData){answer.size, (uint8_t *)answer.data};
    fabric_put(fabric, &receipts_table, key, &record.base);
}
