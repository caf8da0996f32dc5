/* The tables of a device, and their capacities. Storage grows only as blocks are written. */
#include "tests/model/internal.h"

#define WORD(index) IB_FIELD(16 * (index), 16)
#define ALL_EXITS 0x10000
#define ALL_ENTRIES 0x20000

static void *extend(void *table, size_t *size, size_t needed, size_t unit, int fill)
{
    size_t old = *size;

    table = grow(table, size, needed, unit);
    memset((uint8_t *)table + old * unit, fill, (*size - old) * unit);
    return table;
}

uint16_t firmware_lft(const struct access *access)
{
    struct model_node *node = access->entry->node;
    uint64_t first = (uint64_t)access->modifier * LIDS_PER_BLOCK;

    if (first >= ib_get(node->switch_info, SI_LINEAR_CAP))
        return model_violation(node, "there is no forwarding block %" PRIu32, access->modifier);
    if (access->set) {
        for (unsigned i = 0; i < LIDS_PER_BLOCK; i++)
            if (access->data[i] > node->port_count && access->data[i] != LFT_NO_PORT)
                return model_violation(node, "a route to port %u", access->data[i]);
        node->lft = extend(node->lft, &node->lft_size, first + LIDS_PER_BLOCK, 1, LFT_NO_PORT);
        memcpy(node->lft + first, access->data, LIDS_PER_BLOCK);
    }
    for (unsigned i = 0; !access->set && i < LIDS_PER_BLOCK; i++)
        access->data[i] = first + i < node->lft_size ? node->lft[first + i] : LFT_NO_PORT;
    return 0;
}

uint16_t firmware_mft(const struct access *access)
{
    struct model_node *node = access->entry->node;
    size_t first = (access->modifier & 0xfffffff) * (size_t)MLIDS_PER_BLOCK;
    unsigned position = access->modifier >> 28, positions = model_node_positions(node);

    if (first >= ib_get(node->switch_info, SI_MULTICAST_CAP) || position >= positions)
        return model_violation(node, "there is no multicast block 0x%" PRIx32, access->modifier);
    unsigned ports = MIN(node->port_count + 1 - position * PORTS_PER_POSITION, PORTS_PER_POSITION);
    if (access->set)
        node->mft = extend(node->mft, &node->mft_size, (first + MLIDS_PER_BLOCK) * positions,
                           sizeof(*node->mft), 0);
    for (unsigned i = 0; i < MLIDS_PER_BLOCK; i++) {
        size_t at = (first + i) * positions + position;

        if (!access->set)
            ib_set(access->data, WORD(i), at < node->mft_size ? node->mft[at] : 0);
        else if (ib_get(access->data, WORD(i)) >> ports)
            return model_violation(node, "a multicast route to a port that does not exist");
        else
            node->mft[at] = ib_get(access->data, WORD(i));
    }
    return 0;
}

static uint16_t set_pkeys(struct model_port *port, unsigned first, const uint8_t *data)
{
    unsigned capacity = model_port_pkey_capacity(port);
    bool changed = false;

    for (unsigned i = capacity - first; i < PKEYS_PER_BLOCK; i++)
        if (ib_get(data, WORD(i)) & ~PKEY_FULL)
            return model_violation(port->node, "port %u holds %u P_Keys", port->number, capacity);
    if (!port->pkeys) {
        port->pkeys = xcalloc(capacity, sizeof(*port->pkeys));
        port->pkeys[0] = PKEY_FULL | PKEY_DEFAULT;
    }
    for (unsigned i = 0; i < PKEYS_PER_BLOCK && first + i < capacity; i++) {
        changed |= port->pkeys[first + i] != ib_get(data, WORD(i));
        port->pkeys[first + i] = ib_get(data, WORD(i));
    }
    if (changed)
        kernel_notify(port, MODEL_PKEY_CHANGE);
    return 0;
}

/* An adapter ignores the port number in a table's modifier. */
static struct model_port *table_port(const struct access *access, uint32_t number)
{
    return access_port(access, access->entry->node->type == NODE_SWITCH ? number : 0);
}

uint16_t firmware_pkeys(const struct access *access)
{
    struct model_port *port = table_port(access, access->modifier >> 16);
    unsigned first = (access->modifier & 0xffff) * PKEYS_PER_BLOCK;

    if (!port)
        return STATUS_BAD_FIELD;
    if (first >= model_port_pkey_capacity(port))
        return model_violation(port->node, "port %u has no P_Key %u", port->number, first);
    uint16_t status = access->set ? set_pkeys(port, first, access->data) : 0;
    for (unsigned i = 0; i < PKEYS_PER_BLOCK; i++)
        ib_set(access->data, WORD(i), model_pkey(port, first + i));
    return status;
}

uint16_t firmware_guids(const struct access *access)
{
    struct model_port *port = access_port(access, 0);
    uint64_t first = (uint64_t)access->modifier * GUIDS_PER_BLOCK;
    unsigned capacity = ib_get(port->info, PI_GUID_CAP);

    if (first >= capacity)
        return model_violation(port->node, "there is no GUID block %" PRIu32, access->modifier);
    if (access->set && !port->alias_guids)
        port->alias_guids = xcalloc(capacity, sizeof(*port->alias_guids));
    for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++) {
        if (access->set && first + i < capacity)
            port->alias_guids[first + i] = ib_get(access->data, IB_FIELD(64 * i, 64));
        ib_set(access->data, IB_FIELD(64 * i, 64), model_alias_guid(port, first + i));
    }
    if (access->set)
        kernel_notify(port, MODEL_GID_CHANGE);
    return 0;
}

static void set_sl_to_vl(struct model_port *exit, unsigned entry, bool all, const uint8_t *data)
{
    unsigned entries = exit->node->port_count + 1U;

    if (!exit->sl_to_vl)
        exit->sl_to_vl = xcalloc(entries, SL_TO_VL_SIZE);
    for (unsigned i = 0; i < entries; i++)
        if (all || i == entry)
            memcpy(exit->sl_to_vl[i], data, SL_TO_VL_SIZE);
}

uint16_t firmware_sl_to_vl(const struct access *access)
{
    struct model_node *node = access->entry->node;
    uint32_t modifier = node->type == NODE_SWITCH ? access->modifier : 0;
    struct model_port *exit = access_port(access, modifier & 0xff);
    unsigned entry = modifier >> 8 & 0xff;

    if (!exit)
        return STATUS_BAD_FIELD;
    if (model_port_is_end(exit) && !model_port_has(exit, CAP_SL_MAPPING))
        return STATUS_BAD_ATTRIBUTE;
    if (!exit->number && !ib_get(node->switch_info, SI_ENHANCED_PORT0))
        return model_violation(node, "a base port 0 has no SL to VL table");
    if (modifier >> 16 && node->refuses_optimized_mapping)
        return STATUS_BAD_FIELD;
    if (entry > node->port_count ||
        (modifier >> 16 && !ib_get(node->switch_info, SI_OPTIMIZED_SL_TO_VL)))
        return model_violation(node, "there is no SL to VL table 0x%" PRIx32, modifier);
    for (unsigned i = 0; access->set && i <= node->port_count; i++)
        if (i == exit->number || modifier & ALL_EXITS)
            set_sl_to_vl(&node->ports[i], entry, modifier & ALL_ENTRIES, access->data);
    memset(access->data, 0, SMP_DATA_SIZE);
    if (exit->sl_to_vl)
        memcpy(access->data, exit->sl_to_vl[entry], SL_TO_VL_SIZE);
    return 0;
}

/* Blocks 1 and 2 are the low-priority table, and 3 and 4 the high one. */
uint16_t firmware_vl_arbitration(const struct access *access)
{
    struct model_port *port = table_port(access, access->modifier & 0xffff);
    unsigned block = (access->modifier >> 16) - 1;

    if (!port)
        return STATUS_BAD_FIELD;
    unsigned capacity =
        ib_get(port->info, block < 2 ? PI_VL_ARBITRATION_LOW_CAP : PI_VL_ARBITRATION_HIGH_CAP);
    if (block >= MODEL_VL_ARBITRATION_BLOCKS || block % 2 * 32 >= capacity ||
        (!port->number && !ib_get(port->node->switch_info, SI_ENHANCED_PORT0)))
        return model_violation(port->node, "port %u has no VL arbitration block %u", port->number,
                               block + 1);
    if (!port->vl_arbitration)
        port->vl_arbitration = xcalloc(MODEL_VL_ARBITRATION_BLOCKS, SMP_DATA_SIZE);
    if (access->set)
        memcpy(port->vl_arbitration[block], access->data, 2 * MIN(capacity - block % 2 * 32, 32));
    memcpy(access->data, port->vl_arbitration[block], SMP_DATA_SIZE);
    return 0;
}
