/* Writes alias GUIDs into GUIDInfo. A port that never had an alias is left alone. */
#include "smd/features/aliases/aliases.h"
#include "smd/program/internal.h"

#define GUID_AT(index) IB_FIELD(64 * (index), 64)

static bool holds(const struct port *port, unsigned block, const uint8_t *data)
{
    if (block * GUIDS_PER_BLOCK >= port->guid_count || notes_of(port)->guids_stale)
        return false;
    for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++)
        if (port->guids[block * GUIDS_PER_BLOCK + i] != ib_get(data, GUID_AT(i)))
            return false;
    return true;
}

/* Every block up to the last that has an alias, or had one. */
static unsigned block_count(const struct port *port)
{
    if (!port_is_end(port) || !port_is_ready(port) || notes_of(port)->aliases_pending)
        return 0;

    uint32_t used = aliases_blocks(device_of(port)->sweep->fabric, port->guid);
    unsigned count = used ? 32U - (unsigned)__builtin_clz(used) : 0;
    unsigned capacity = (ib_get(port->info, PI_GUID_CAP) + GUIDS_PER_BLOCK - 1) / GUIDS_PER_BLOCK;
    return MIN(MAX(count, port->guid_count / GUIDS_PER_BLOCK), capacity);
}

bool guids_differ(const struct port *port)
{
    uint8_t data[SMP_DATA_SIZE];

    for (unsigned block = block_count(port); block-- > 0;) {
        aliases_block(device_of(port)->sweep->fabric, port->guid, block, data);
        if (!holds(port, block, data))
            return true;
    }
    return false;
}

static bool shows(const struct mad_result *result, const uint8_t *wanted)
{
    return result->outcome == MAD_ANSWERED && memcmp(result->data, wanted, SMP_DATA_SIZE) == 0;
}

/* Takes what the port holds. A block that it will not show counts as empty. */
static void take(struct notes *notes, const struct mad_result *result)
{
    struct port *port = notes->port;
    uint64_t *block = port->guids + (size_t)result->request->modifier * GUIDS_PER_BLOCK;

    if (result->outcome == MAD_LOST) {
        /* One loss proves nothing. */
        if (notes->device->failures > 0 && !result->abandoned)
            refusal_note(port, REFUSED_GUIDS, REFUSED_GUIDS);
        notes->guids_stale = true;
        port_fail(notes, "its alias GUIDs");
        return;
    }
    for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++)
        block[i] = result->outcome == MAD_ANSWERED ? ib_get(result->data, GUID_AT(i)) : 0;
    notes->device->dirty = true;
}

static void on_written(struct notes *notes, const struct mad_result *result)
{
    if (result->outcome == MAD_LOST || shows(result, result->request->data))
        take(notes, result);
    else
        ask_get(notes, ATTR_GUID_INFO, result->request->modifier, take);
}

static void on_read(struct notes *notes, const struct mad_result *result)
{
    uint32_t block = result->request->modifier;
    uint8_t wanted[SMP_DATA_SIZE];

    aliases_block(notes->device->sweep->fabric, notes->port->guid, block, wanted);
    take(notes, result);
    if (notes->aliases_pending || notes->device->sweep->round.outdated)
        notes->guids_stale = true;
    else if (result->outcome != MAD_LOST && !shows(result, wanted))
        ask_set(notes, ATTR_GUID_INFO, block, wanted, on_written);
}

void guids_judge(struct device *device)
{
    struct port *port = device->end;

    if (port_is_ready(port) && !notes_of(port)->aliases_pending &&
        (!notes_of(port)->guids_stale || block_count(port) == 0))
        refusal_note(port, REFUSED_GUIDS, guids_differ(port) ? REFUSED_GUIDS : 0);
}

void guids_write(struct notes *notes)
{
    struct port *port = notes->port;
    unsigned count = block_count(port), known = port->guid_count / GUIDS_PER_BLOCK;
    uint8_t data[SMP_DATA_SIZE];

    if (count == 0)
        return;
    if (count > known) {
        port->guids = xreallocarray(port->guids, count, SMP_DATA_SIZE);
        memset(port->guids + port->guid_count, 0, (size_t)(count - known) * SMP_DATA_SIZE);
        port->guid_count = (uint16_t)(count * GUIDS_PER_BLOCK);
    }
    if (notes->guids_stale)
        known = 0;
    notes->guids_stale = false;
    for (unsigned block = 0; block < count; block++) {
        aliases_block(notes->device->sweep->fabric, port->guid, block, data);
        if (block >= known)
            ask_get(notes, ATTR_GUID_INFO, block, on_read);
        else if (!holds(port, block, data))
            ask_set(notes, ATTR_GUID_INFO, block, data, on_written);
    }
}
