#include "replica/wire.h"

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

void send_envelope(struct replica *replica, const struct member *to, Wire__Envelope *envelope)
{
    envelope->base.descriptor = &wire__envelope__descriptor;
    envelope->version = PROTOCOL_VERSION;
    envelope->from = (char *)replica->settings.name;
    envelope->incarnation = replica->incarnation;
    replica->hooks.send(replica->hooks.context, to->peer.name, message_pack(&envelope->base));
}
