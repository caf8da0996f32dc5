/*
 * The format, big-endian: a version byte, the signature (8 bytes), most_crowded (4) and the size of
 * the whole (4). Then for each switch, from the top: its GUID (8), a length byte, and that many
 * bytes in which bit p % 8 of byte p / 8 says that routes could use port p. Last may come
 * most_hosts (4) and judged_hosts (4), as the bytes of a switch with GUID 0, which a release that
 * does not know them passes over.
 */
#include "smd/route/memory.h"

#include "smd/route/order.h"

#define VERSION 1
#define HEADER_SIZE 17
#define SWITCH_HEADER_SIZE 9
#define COUNTS_SIZE 8

static uint64_t get_number(const uint8_t *data, unsigned size)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < size; i++)
        value = value << 8 | data[i];
    return value;
}

static uint8_t *put_number(uint8_t *data, unsigned size, uint64_t value)
{
    for (unsigned i = size; i-- > 0; value >>= 8)
        data[i] = (uint8_t)value;
    return data + size;
}

uint8_t *memory_encode(const struct memory *memory, const struct net *net, size_t *size)
{
    uint8_t *data = xcalloc(
        HEADER_SIZE + ((size_t)net->node_count + 1) * (SWITCH_HEADER_SIZE + PORT_SLOTS / 8), 1);
    uint8_t *next = put_number(data, 1, VERSION);

    next = put_number(next, 8, memory->signature);
    next = put_number(next, 4, memory->most_crowded) + 4;
    for (uint32_t i = 0; i < net->node_count; i++) {
        uint8_t *ports = next + SWITCH_HEADER_SIZE;
        unsigned length = 0;

        FOR_EACH_CHANNEL (c, net, memory->order[i]) {
            ports[net->channels[c].port / 8] |= 1U << net->channels[c].port % 8;
            length = net->channels[c].port / 8 + 1;
        }
        next = put_number(next, 8, net->nodes[memory->order[i]].guid);
        next = put_number(next, 1, length) + length;
    }
    next = put_number(next + 8, 1, COUNTS_SIZE);
    next = put_number(next, 4, memory->most_hosts);
    next = put_number(next, 4, memory->judged_hosts);
    *size = (size_t)(next - data);
    put_number(data + 13, 4, *size);
    return data;
}

/* Returns how many of the net's nodes it put in the order, or 0 if the bytes are cut short. */
static uint32_t decode_switches(struct memory *memory, const struct net *net, struct bytes bytes)
{
    bool *seen = xcalloc(net->node_count, sizeof *seen);
    size_t offset = HEADER_SIZE;
    uint32_t count = 0;

    while (offset + SWITCH_HEADER_SIZE <= bytes.size) {
        uint64_t guid = get_number(bytes.data + offset, 8);
        uint32_t node = net_find(net, guid);
        const uint8_t *ports = bytes.data + offset + SWITCH_HEADER_SIZE;
        unsigned length = ports[-1];

        offset += SWITCH_HEADER_SIZE + length;
        if (offset <= bytes.size && guid == 0 && length >= COUNTS_SIZE) {
            memory->most_hosts = (uint32_t)get_number(ports, 4);
            memory->judged_hosts = (uint32_t)get_number(ports + 4, 4);
        }
        if (offset > bytes.size || node == NO_NODE || seen[node])
            continue;
        seen[node] = true;
        memory->order[count++] = node;
        for (unsigned port = 1; port < MIN(length * 8, PORT_SLOTS); port++)
            memory->lost_link[node] |=
                ports[port / 8] >> port % 8 & 1 && net_channel(net, node, port) == NO_CHANNEL;
        FOR_EACH_CHANNEL (c, net, node) {
            unsigned port = net->channels[c].port;
            memory->gained[c] = port / 8 >= length || !(ports[port / 8] >> port % 8 & 1);
        }
    }
    free(seen);
    return offset == bytes.size ? count : 0;
}

bool memory_decode(struct memory *memory, const struct net *net, struct bytes bytes)
{
    *memory = (struct memory){0};
    if (bytes.size < HEADER_SIZE || bytes.data[0] != VERSION ||
        get_number(bytes.data + 13, 4) != bytes.size)
        return false;
    memory->signature = get_number(bytes.data + 1, 8);
    memory->most_crowded = (uint32_t)get_number(bytes.data + 9, 4);
    memory->most_hosts = memory->judged_hosts = net->host_count;
    memory->order = xcalloc(net->node_count, sizeof *memory->order);
    memory->gained = xcalloc(net->channel_count, sizeof *memory->gained);
    memory->lost_link = xcalloc(net->node_count, sizeof *memory->lost_link);
    for (uint32_t c = 0; c < net->channel_count; c++)
        memory->gained[c] = true;

    uint32_t count = decode_switches(memory, net, bytes);
    if (count == 0) {
        memory_free(memory);
        return false;
    }
    order_complete(net, memory->order, count);
    for (uint32_t c = 0; c < net->channel_count; c++)
        memory->any_gained |= memory->gained[c];
    return true;
}

void memory_free(struct memory *memory)
{
    free(memory->order);
    free(memory->gained);
    free(memory->lost_link);
    *memory = (struct memory){0};
}
