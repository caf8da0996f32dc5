#include "smd/features/aliases/aliases.h"

#include "base/guid_table.h"
#include "proto/sa.pb-c.h"
#include "smd/topology/topology.h"

struct aliases {
    struct sorted entries;
    struct guid_table by_guid;
};

static struct aliases *aliases_in(const struct fabric *fabric)
{
    return fabric->parts[TABLE_ALIASES];
}

static void make_key(uint8_t *key, uint64_t port_guid, uint8_t index)
{
    memset(key, 0, ALIAS_KEY_SIZE);
    ib_set(key, ALIAS_KEY_PORT, port_guid);
    ib_set(key, ALIAS_KEY_INDEX, index);
}

static bool is_valid(const uint8_t *key, const State__Alias *record)
{
    return record->guid != 0 && ib_get(key, ALIAS_KEY_INDEX) != 0;
}

static bool apply(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *value)
{
    const State__Alias *record = (const State__Alias *)value;
    struct aliases *aliases = aliases_in(fabric);
    if (record && !is_valid(key, record))
        return false;

    struct alias *alias = sorted_remove(&aliases->entries, key, ALIAS_KEY_SIZE);
    if (alias)
        guid_table_remove(&aliases->by_guid, alias->guid, alias);
    free(alias);
    if (record) {
        alias = xcalloc(1, sizeof(*alias));
        memcpy(alias->key, key, ALIAS_KEY_SIZE);
        alias->guid = record->guid;
        guid_table_add(&aliases->by_guid, alias->guid, alias);
        sorted_insert(&aliases->entries, alias, ALIAS_KEY_SIZE);
    }
    return true;
}

static void merge(struct fabric *fabric, const uint8_t *key, const ProtobufCMessage *theirs)
{
    const State__Alias *record = (const State__Alias *)theirs;

    if (is_valid(key, record) && !aliases_is_taken(fabric, record->guid) &&
        !sorted_find(&aliases_in(fabric)->entries, key, ALIAS_KEY_SIZE))
        fabric_put(fabric, &aliases_table, key, theirs);
}

static void close_aliases(struct fabric *fabric)
{
    sorted_free_all(&aliases_in(fabric)->entries);
    guid_table_clear(&aliases_in(fabric)->by_guid);
}

const struct table aliases_table = {
    .id = TABLE_ALIASES,
    .name = "aliases",
    .message = &state__alias__descriptor,
    .key_size = ALIAS_KEY_SIZE,
    .is_promise = true,
    .part_size = sizeof(struct aliases),
    .close = close_aliases,
    .apply = apply,
    .merge = merge,
};

const struct sorted *aliases_all(const struct fabric *fabric)
{
    return &aliases_in(fabric)->entries;
}

/* The port, if it has refused its GUIDInfo. Otherwise what is wanted is held, or about to be. */
static const struct port *refusing_port(const struct fabric *fabric, uint64_t port_guid)
{
    const struct port *port = topology_port(fabric->topology, port_guid);

    return port && port->refused & REFUSED_GUIDS ? port : NULL;
}

static bool is_lacking(const struct fabric *fabric, uint64_t port_guid, uint64_t alias_guid)
{
    const struct port *port = refusing_port(fabric, port_guid);

    for (unsigned i = 0; port && i < port->guid_count; i++)
        if (port->guids[i] == alias_guid)
            return false;
    return port != NULL;
}

bool aliases_is_taken(const struct fabric *fabric, uint64_t alias_guid)
{
    return guid_table_find(&aliases_in(fabric)->by_guid, alias_guid) != NULL;
}

uint64_t aliases_port(const struct fabric *fabric, uint64_t alias_guid)
{
    const struct alias *alias = guid_table_find(&aliases_in(fabric)->by_guid, alias_guid);
    uint64_t port_guid = alias ? ib_get(alias->key, ALIAS_KEY_PORT) : 0;

    return port_guid && !is_lacking(fabric, port_guid, alias_guid) ? port_guid : 0;
}

uint64_t aliases_get(const struct fabric *fabric, uint64_t port_guid, uint8_t index)
{
    uint8_t key[ALIAS_KEY_SIZE];

    make_key(key, port_guid, index);
    const struct alias *alias = sorted_find(&aliases_in(fabric)->entries, key, ALIAS_KEY_SIZE);
    return alias ? alias->guid : 0;
}

static const struct alias *next_wanted(const struct fabric *fabric, uint64_t port_guid,
                                       const struct alias *previous)
{
    uint8_t key[ALIAS_KEY_SIZE];

    make_key(key, port_guid, 0);
    const struct alias *alias =
        sorted_after(&aliases_in(fabric)->entries, previous ? previous->key : key, ALIAS_KEY_SIZE);
    return alias && ib_get(alias->key, ALIAS_KEY_PORT) == port_guid ? alias : NULL;
}

void aliases_visit(const struct fabric *fabric, uint64_t port_guid,
                   void (*visit)(void *context, uint64_t guid), void *context)
{
    for (const struct alias *alias = NULL; (alias = next_wanted(fabric, port_guid, alias));)
        if (!is_lacking(fabric, port_guid, alias->guid))
            visit(context, alias->guid);
}

uint32_t aliases_blocks(const struct fabric *fabric, uint64_t port_guid)
{
    uint32_t blocks = 0;

    for (const struct alias *alias = NULL; (alias = next_wanted(fabric, port_guid, alias));)
        blocks |= UINT32_C(1) << ib_get(alias->key, ALIAS_KEY_INDEX) / GUIDS_PER_BLOCK;
    return blocks;
}

void aliases_block(const struct fabric *fabric, uint64_t port_guid, unsigned block,
                   uint8_t data[8 * GUIDS_PER_BLOCK])
{
    memset(data, 0, 8 * GUIDS_PER_BLOCK);
    for (unsigned i = 0; i < GUIDS_PER_BLOCK; i++) {
        unsigned index = block * GUIDS_PER_BLOCK + i;

        if (index <= UINT8_MAX)
            ib_set(data, IB_FIELD(64 * i, 64),
                   index ? aliases_get(fabric, port_guid, (uint8_t)index) : port_guid);
    }
}

void aliases_served_block(const struct fabric *fabric, uint64_t port_guid, unsigned block,
                          uint8_t data[8 * GUIDS_PER_BLOCK])
{
    const struct port *port = refusing_port(fabric, port_guid);

    aliases_block(fabric, port_guid, block, data);
    for (unsigned i = block == 0; port && i < GUIDS_PER_BLOCK; i++) {
        unsigned index = block * GUIDS_PER_BLOCK + i;

        ib_set(data, IB_FIELD(64 * i, 64), index < port->guid_count ? port->guids[index] : 0);
    }
}

void aliases_set(struct fabric *fabric, uint64_t port_guid, uint8_t index, uint64_t alias_guid)
{
    State__Alias record = STATE__ALIAS__INIT;
    uint8_t key[ALIAS_KEY_SIZE];

    make_key(key, port_guid, index);
    record.guid = alias_guid;
    if (alias_guid)
        fabric_put(fabric, &aliases_table, key, &record.base);
    else
        fabric_erase(fabric, &aliases_table, key);
}
