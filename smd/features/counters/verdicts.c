#include "smd/features/counters/verdicts.h"

#include <stdio.h>

#define KEY_NUMBER IB_FIELD(64, 8)

static void make_key(uint8_t *key, uint64_t guid, uint8_t number)
{
    ib_set(key, KEY_GUID, guid);
    ib_set(key, KEY_NUMBER, number);
}

const struct verdict *verdict_find(const struct sorted *list, uint64_t guid, uint8_t number)
{
    uint8_t key[VERDICT_KEY_SIZE] = {0};

    make_key(key, guid, number);
    return sorted_find(list, key, sizeof(key));
}

struct verdict *verdict_put(struct sorted *list, uint64_t guid, uint8_t number,
                            const State__Verdict *record)
{
    struct verdict *verdict = xcalloc(1, sizeof(*verdict));

    *verdict = (struct verdict){
        .guid = guid, .number = number, .erring = record->erring, .congested = record->congested};
    make_key(verdict->key, guid, number);
    snprintf(verdict->cause, sizeof(verdict->cause), "%s", record->erring ? record->erring : "");
    make_printable(verdict->cause);
    free(sorted_remove(list, verdict->key, VERDICT_KEY_SIZE));
    sorted_insert(list, verdict, VERDICT_KEY_SIZE);
    return verdict;
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    struct sorted *list = fabric->parts[TABLE_VERDICTS];

    if (value)
        verdict_put(list, ib_get(key, KEY_GUID), (uint8_t)ib_get(key, KEY_NUMBER),
                    (const State__Verdict *)value);
    else
        free(sorted_remove(list, key, VERDICT_KEY_SIZE));
    return true;
}

static void close_verdicts(struct fabric *fabric)
{
    sorted_free_all(fabric->parts[TABLE_VERDICTS]);
}

/* It needs no merge: a link that still errs is found again. */
const struct table verdicts_table = {
    .id = TABLE_VERDICTS,
    .name = "verdicts",
    .format = 2,
    .is_automatic = true,
    .message = &state__verdict__descriptor,
    .key_size = VERDICT_KEY_SIZE,
    .part_size = sizeof(struct sorted),
    .close = close_verdicts,
    .apply = apply,
};

const struct sorted *verdicts_stored(const struct fabric *fabric)
{
    return fabric->parts[TABLE_VERDICTS];
}

void verdicts_store(struct fabric *fabric, const struct sorted *list)
{
    const struct sorted *stored = verdicts_stored(fabric);

    for (size_t i = stored->count; i-- > 0;) {
        const struct verdict *old = stored->items[i];

        if (!sorted_find(list, old->key, VERDICT_KEY_SIZE))
            fabric_erase(fabric, &verdicts_table, old->key);
    }
    for (size_t i = 0; i < list->count; i++) {
        struct verdict *verdict = list->items[i];
        State__Verdict record = STATE__VERDICT__INIT;

        record.erring = verdict->erring ? verdict->cause : NULL;
        record.has_congested = record.congested = verdict->congested;
        fabric_put(fabric, &verdicts_table, verdict->key, &record.base);
    }
}
