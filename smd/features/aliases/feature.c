/* Aliases: further GUIDs that a host gives its port, as for virtual functions. */
#include "smd/features/feature.h"
#include "smd/features/aliases/aliases.h"
#include "smd/features/aliases/sa_records.h"
#include "smd/program/attributes.h"

#define GUID_AT(index) IB_FIELD(64 * (index), 64)

/* The pass in which the device's aliases changed, too late for that round's commit. */
static uint32_t *changed_in(const struct device *device)
{
    return device_part(device, FEATURE_ALIASES);
}

static void record_changed(struct sm *sm, uint8_t table, const uint8_t *key, bool erased UNUSED)
{
    if (table != TABLE_ALIASES || !sweep_is_leading(sm->sweep))
        return;

    const struct port *port = topology_port(sweep_view(sm->sweep), ib_get(key, ALIAS_KEY_PORT));
    if (!port)
        return;
    if (round_is_past_looking(sm->sweep))
        *changed_in(device_of(port)) = view_of(port)->pass;
    device_want(device_of(port), 0);
}

/* Every block up to the last that has an alias, or had one. Other ports are left alone. */
static unsigned block_count(const struct port *port)
{
    uint32_t used = aliases_blocks(view_of(port)->fabric, port->guid);
    unsigned count = used ? 32U - (unsigned)__builtin_clz(used) : 0;
    unsigned capacity = (ib_get(port->info, PI_GUID_CAP) + GUIDS_PER_BLOCK - 1) / GUIDS_PER_BLOCK;

    return MIN(MAX(count, port->guid_count / GUIDS_PER_BLOCK), capacity);
}

static bool list(const struct port *port, struct blocks *blocks)
{
    if (!port_is_end(port) || *changed_in(device_of(port)) == view_of(port)->pass)
        return false;
    for (unsigned block = 0, count = block_count(port); block < count; block++) {
        uint8_t held[SMP_DATA_SIZE] = {0}, wanted[SMP_DATA_SIZE];
        bool was_read = block * GUIDS_PER_BLOCK < port->guid_count;

        for (unsigned i = 0; was_read && i < GUIDS_PER_BLOCK; i++)
            ib_set(held, GUID_AT(i), port->guids[block * GUIDS_PER_BLOCK + i]);
        aliases_block(view_of(port)->fabric, port->guid, block, wanted);
        blocks_add(blocks, &(struct block){.modifier = block,
                                           .size = SMP_DATA_SIZE,
                                           .held = was_read ? held : NULL,
                                           .wanted = wanted});
    }
    return true;
}

/* Blocks are first read in order, so the table grows by one at most. */
static bool take(struct port *port, uint32_t block, const uint8_t *data)
{
    if (block * GUIDS_PER_BLOCK >= port->guid_count) {
        port->guids = xreallocarray(port->guids, block + 1, SMP_DATA_SIZE);
        port->guid_count = (uint16_t)((block + 1) * GUIDS_PER_BLOCK);
    }
    for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++)
        port->guids[block * GUIDS_PER_BLOCK + i] = ib_get(data, GUID_AT(i));
    return true;
}

static const struct attribute attribute = {
    .id = ATTR_GUID_INFO,
    .name = "alias GUIDs",
    .stage = STAGE_TABLES,
    .need = NEED_WANTED,
    .refusal = REFUSED_GUIDS,
    .presumed = true,
    .list = list,
    .take = take,
};

static const struct discovery_hooks discovery = {.device_size = sizeof(uint32_t)};
static const struct program_hooks program = {.attributes = LIST_OF(attribute, &attribute)};

const struct feature aliases_feature = {
    .tables = LIST_OF(table, &aliases_table),
    .sa = &aliases_sa,
    .discovery = &discovery,
    .program = &program,
    .record_changed = record_changed,
};
