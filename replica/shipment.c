#include "replica/shipment.h"

#include "replica/wire.h"

#define PART_SIZE ((size_t)64 << 10)
#define PART_RECORDS 512

void shipment_gather(struct shipment *shipment, struct replica *replica, bool for_merge,
                     uint64_t after)
{
    shipment_clear(shipment);
    shipment->reader = record_reader_new(&replica->records);
    shipment->merging = for_merge ? replica : NULL;
    shipment->after = after;
}

static bool is_wanted(const struct shipment *shipment, const struct record *record)
{
    const struct replica *replica = shipment->merging;

    return !replica || (record->sequence > shipment->after &&
                        replica->hooks.merges(replica->hooks.context, record->key));
}

static void release_part(struct shipment *shipment)
{
    while (shipment->count > 0)
        record_release(shipment->records[--shipment->count]);
}

static void take_part(struct shipment *shipment, struct slice *slice)
{
    for (size_t size = 0; size < PART_SIZE && shipment->count < PART_RECORDS &&
                          !record_reader_is_done(shipment->reader);) {
        if (slice && !slice_has_time(slice))
            return;

        struct record *record = record_reader_take(shipment->reader);

        if (!is_wanted(shipment, record)) {
            record_release(record);
            continue;
        }
        shipment->records =
            grow(shipment->records, &shipment->capacity, shipment->count + 1, sizeof(record));
        shipment->records[shipment->count++] = record;
        size += record->key.size + record->value.size;
    }
}

void shipment_fill(struct shipment *shipment, Wire__Part *part, struct slice *slice)
{
    release_part(shipment);
    take_part(shipment, slice);

    struct record **records = shipment->records;
    size_t count = shipment->count;
    part->index = shipment->parts++;
    shipment->total += count;
    part->n_changes = count;
    part->changes = changes_new(count);
    for (size_t i = 0; i < count; i++) {
        change_fill(part->changes[i], records[i]->key, records[i]->value);
        part->changes[i]->has_sequence = true;
        part->changes[i]->sequence = records[i]->sequence;
    }
    part->has_last = part->last = record_reader_is_done(shipment->reader);
}

void shipment_clear(struct shipment *shipment)
{
    release_part(shipment);
    record_reader_free(shipment->reader);
    free(shipment->records);
    *shipment = (struct shipment){0};
}
