/*
 * The format: a header; then for each switch, from the top, its GUID, a length, and that many bytes
 * in which bit p % 8 of byte p / 8 says that routes could use port p; for port 0, that it was a
 * stub. Last may come the counts of hosts, as the bytes of a switch with GUID 0, which a release
 * that does not know them passes over.
 */
#include "smd/route/memory.h"

#include "smd/ib/field.h"
#include "smd/route/order.h"

#define VERSION 1
#define HEADER_SIZE 17
#define SWITCH_HEADER_SIZE 9
#define COUNTS_SIZE 8

enum {
    HEADER_VERSION = IB_FIELD(0, 8),
    HEADER_SIGNATURE = IB_FIELD(8, 64),
    HEADER_MOST_CROWDED = IB_FIELD(72, 32),
    HEADER_WHOLE_SIZE = IB_FIELD(104, 32),
    SWITCH_GUID = IB_FIELD(0, 64),
    SWITCH_LENGTH = IB_FIELD(64, 8),
    SWITCH_MOST_HOSTS = IB_FIELD(72, 32),
    SWITCH_JUDGED_HOSTS = IB_FIELD(104, 32),
};

uint8_t *memory_encode(const struct memory *memory, const struct net *net, size_t *size)
{
    uint8_t *data = xcalloc(
        HEADER_SIZE + ((size_t)net->node_count + 1) * (SWITCH_HEADER_SIZE + PORT_SLOTS / 8), 1);
    uint8_t *next = data + HEADER_SIZE;

    ib_set(data, HEADER_VERSION, VERSION);
    ib_set(data, HEADER_SIGNATURE, memory->signature);
    ib_set(data, HEADER_MOST_CROWDED, memory->most_crowded);
    for (uint32_t i = 0; i < net->node_count; i++) {
        uint8_t *ports = next + SWITCH_HEADER_SIZE;
        unsigned length = 0;

        FOR_EACH_CHANNEL (c, net, memory->order[i]) {
            ports[net->channels[c].port / 8] |= 1U << net->channels[c].port % 8;
            length = net->channels[c].port / 8 + 1;
        }
        ports[0] |= net->nodes[memory->order[i]].stub;
        ib_set(next, SWITCH_GUID, net->nodes[memory->order[i]].guid);
        ib_set(next, SWITCH_LENGTH, length);
        next = ports + length;
    }
    ib_set(next, SWITCH_LENGTH, COUNTS_SIZE);
    ib_set(next, SWITCH_MOST_HOSTS, memory->most_hosts);
    ib_set(next, SWITCH_JUDGED_HOSTS, memory->judged_hosts);
    *size = (size_t)(next - data) + SWITCH_HEADER_SIZE + COUNTS_SIZE;
    ib_set(data, HEADER_WHOLE_SIZE, *size);
    return data;
}

/* To the routes that may cross them again, the links of a former stub are new. */
static void regain_links(struct memory *memory, const struct net *net, const bool *was_stub)
{
    for (uint32_t node = 0; node < net->node_count; node++) {
        if (!was_stub[node] || net->nodes[node].stub)
            continue;
        FOR_EACH_CHANNEL (c, net, node)
            memory->gained[c] = memory->gained[net->channels[c].reverse] = true;
    }
}

/* Returns how many of the net's nodes it put in the order, or 0 if the bytes are cut short. */
static uint32_t decode_switches(struct memory *memory, const struct net *net, struct bytes bytes)
{
    bool *seen = BY_NODE(net, bool), *was_stub = BY_NODE(net, bool);
    size_t offset = HEADER_SIZE;
    uint32_t count = 0;

    while (offset + SWITCH_HEADER_SIZE <= bytes.size) {
        const uint8_t *entry = bytes.data + offset, *ports = entry + SWITCH_HEADER_SIZE;
        uint64_t guid = ib_get(entry, SWITCH_GUID);
        uint32_t node = net_find(net, guid);
        unsigned length = ib_get(entry, SWITCH_LENGTH);

        offset += SWITCH_HEADER_SIZE + length;
        if (offset <= bytes.size && guid == 0 && length >= COUNTS_SIZE) {
            memory->most_hosts = (uint32_t)ib_get(entry, SWITCH_MOST_HOSTS);
            memory->judged_hosts = (uint32_t)ib_get(entry, SWITCH_JUDGED_HOSTS);
        }
        if (offset > bytes.size || node == NO_NODE || seen[node])
            continue;
        seen[node] = true;
        memory->order[count++] = node;
        was_stub[node] = length > 0 && ports[0] & 1;
        for (unsigned port = 1; port < MIN(length * 8, PORT_SLOTS); port++)
            memory->lost_link[node] |=
                ports[port / 8] >> port % 8 & 1 && net_channel(net, node, port) == NO_CHANNEL;
        FOR_EACH_CHANNEL (c, net, node) {
            unsigned port = net->channels[c].port;
            memory->gained[c] = port / 8 >= length || !(ports[port / 8] >> port % 8 & 1);
        }
    }
    regain_links(memory, net, was_stub);
    return offset == bytes.size ? count : 0;
}

bool memory_decode(struct memory *memory, const struct net *net, struct bytes bytes)
{
    *memory = (struct memory){0};
    if (bytes.size < HEADER_SIZE || ib_get(bytes.data, HEADER_VERSION) != VERSION ||
        ib_get(bytes.data, HEADER_WHOLE_SIZE) != bytes.size)
        return false;
    memory->signature = ib_get(bytes.data, HEADER_SIGNATURE);
    memory->most_crowded = (uint32_t)ib_get(bytes.data, HEADER_MOST_CROWDED);
    memory->most_hosts = memory->judged_hosts = net->host_count;
    memory->order = BY_NODE(net, uint32_t);
    memory->gained = BY_CHANNEL(net, bool);
    memory->lost_link = BY_NODE(net, bool);
    memset(memory->gained, true, net->channel_count);

    uint32_t count = decode_switches(memory, net, bytes);
    if (count == 0) {
        *memory = (struct memory){0};
        return false;
    }
    order_complete(net, memory->order, count);
    memory->any_gained = memchr(memory->gained, true, net->channel_count) != NULL;
    return true;
}
