/* Cuts records into parts small enough that heartbeats pass between them, and that all of
 * those in flight can be taken in within a turn. */
#include "replica/internal.h"

#define PART_SIZE ((size_t)64 << 10)

void shipment_gather(struct shipment *shipment, struct replica *replica, bool for_merge,
                     uint64_t after)
{
    shipment_clear(shipment);
    shipment->records = xcalloc(record_set_count(&replica->records), sizeof(*shipment->records));
    for (struct record *record = replica->records.first; record; record = record->hh.next)
        if (!for_merge || (record->sequence > after &&
                           replica->hooks.merges(replica->hooks.context, record->key)))
            shipment->records[shipment->count++] = record_hold(record);
}

void shipment_fill(struct shipment *shipment, Wire__Part *part)
{
    struct record **records = shipment->records + shipment->next;
    size_t count = 0;

    for (size_t size = 0; shipment->next + count < shipment->count && size < PART_SIZE; count++)
        size += records[count]->key.size + records[count]->value.size;

    part->index = shipment->parts++;
    part->n_changes = count;
    part->changes = changes_new(count);
    for (size_t i = 0; i < count; i++) {
        change_fill(part->changes[i], records[i]->key, records[i]->value);
        part->changes[i]->has_sequence = true;
        part->changes[i]->sequence = records[i]->sequence;
    }
    shipment->next += count;
    part->has_last = part->last = shipment->next == shipment->count;
}

void shipment_clear(struct shipment *shipment)
{
    for (size_t i = 0; i < shipment->count; i++)
        record_release(shipment->records[i]);
    free(shipment->records);
    *shipment = (struct shipment){0};
}
