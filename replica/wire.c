#include "replica/wire.h"

#define PART_SIZE ((size_t)64 << 10)
#define PART_RECORDS 512

struct record_change change_from_wire(Wire__Change *change, uint64_t sequence)
{
    return (struct record_change){
        .key = from_wire(change->key),
        .value = change->has_value ? from_wire(change->value) : (struct bytes){0},
        .sequence = sequence,
        .owner = &change->value.data,
    };
}

/* Keys that start with 0 hold the replica's own place in the store. */
bool key_is_valid(struct bytes key)
{
    return key.size > 0 && key.size <= RECORD_KEY_MAX && key.data[0] != 0;
}

bool change_is_valid(const struct record_change *change)
{
    return key_is_valid(change->key) && change->value.size <= RECORD_VALUE_MAX;
}

Wire__Change **changes_new(size_t count)
{
    /* An even number of pointers keeps the messages behind them aligned on 32-bit machines. */
    size_t pointers = count + count % 2;
    Wire__Change **list = xcalloc(pointers, sizeof(*list) + sizeof(**list));
    Wire__Change *changes = (Wire__Change *)(list + pointers);

    for (size_t i = 0; i < count; i++) {
        list[i] = &changes[i];
        wire__change__init(list[i]);
    }
    return list;
}

void change_fill(Wire__Change *change, struct bytes key, struct bytes value)
{
    change->key = to_wire(key);
    change->has_value = value.data != NULL;
    change->value = to_wire(value);
}

void send_envelope(struct replica *replica, struct member *to, Wire__Envelope *envelope)
{
    envelope->base.descriptor = &wire__envelope__descriptor;
    envelope->version = PROTOCOL_VERSION;
    envelope->from = (char *)replica->settings.name;
    envelope->incarnation = replica->incarnation;
    envelope->has_serial = to->peer.path_count > 1;
    envelope->serial = ++to->serial;
    replica->messages_sent++;
    replica->hooks.send(replica->hooks.context, to->peer.name, message_pack(&envelope->base));
}

void shipment_clear(struct shipment *shipment)
{
    record_reader_free(shipment->reader);
    wire__history__free_unpacked(shipment->history, NULL);
    *shipment = (struct shipment){0};
}

void shipment_begin_snapshot(struct shipment *shipment, struct replica *replica)
{
    shipment_clear(shipment);
    shipment->reader = record_reader_new(&replica->records);
    shipment->history = history_message(&replica->history);
    history_progress(&replica->history, replica->records.digest, replica_held_format(replica),
                     &shipment->at);
}

void shipment_begin_merge(struct shipment *shipment, struct replica *replica, uint64_t after)
{
    shipment_clear(shipment);
    shipment->reader = record_reader_new(&replica->records);
    shipment->after = after;
}

/* Returns how many records it took. The caller releases them. */
static size_t take_part(struct shipment *shipment, struct replica *replica, struct record **records)
{
    bool is_snapshot = shipment->history;
    size_t count = 0, size = 0;

    while (size < PART_SIZE && count < PART_RECORDS && !record_reader_is_done(shipment->reader) &&
           (is_snapshot || slice_has_time(&replica->slice))) {
        struct record *record = record_reader_take(shipment->reader);

        if (is_snapshot || (record->sequence > shipment->after &&
                            replica->hooks.merges(replica->hooks.context, record->key))) {
            records[count++] = record;
            size += record->key.size + record->value.size;
        } else {
            record_release(record);
        }
    }
    return count;
}

bool shipment_send(struct shipment *shipment, struct replica *replica, struct member *to,
                   uint64_t epoch, uint32_t session)
{
    struct record *records[PART_RECORDS];
    Wire__Part part = WIRE__PART__INIT;

    part.epoch = epoch;
    part.session = session;
    part.index = shipment->parts++;
    part.n_changes = take_part(shipment, replica, records);
    part.changes = changes_new(part.n_changes);
    for (size_t i = 0; i < part.n_changes; i++) {
        change_fill(part.changes[i], records[i]->key, records[i]->value);
        part.changes[i]->has_sequence = true;
        part.changes[i]->sequence = records[i]->sequence;
    }
    part.has_last = part.last = record_reader_is_done(shipment->reader);
    if (part.last && shipment->history) {
        part.progress = &shipment->at.progress;
        part.history = shipment->history;
    }
    if (shipment->history)
        send_envelope(
            replica, to,
            &(Wire__Envelope){.body_case = WIRE__ENVELOPE__BODY_SNAPSHOT, .snapshot = &part});
    else
        send_envelope(replica, to,
                      &(Wire__Envelope){.body_case = WIRE__ENVELOPE__BODY_MERGE, .merge = &part});
    shipment->total += part.n_changes;
    for (size_t i = 0; i < part.n_changes; i++)
        record_release(records[i]);
    free(part.changes);
    return part.last;
}
