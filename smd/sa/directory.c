#include "smd/sa/directory.h"

#include <uthash.h>

#define SLOT_BITS 16
static_assert(LID_UNICAST_MAX < 1 << SLOT_BITS, "some slot is always free");

struct pkey_table {
    struct pkeys pkeys;
    UT_hash_handle hh;
    uint16_t list[];
};

/* Entries are made when they are first asked for. */
struct directory {
    const struct fabric *fabric;
    bool stale;
    struct pkey_table *tables;
    uint16_t top_lid;
    uint16_t slots[1 << SLOT_BITS]; /* base LIDs, by a hash of the GUID, with linear probing */
    struct endpoint by_lid[LID_UNICAST_MAX + 1];
};

struct directory *directory_new(const struct fabric *fabric)
{
    struct directory *directory = xcalloc(1, sizeof(*directory));

    directory->fabric = fabric;
    return directory;
}

static void clear(struct directory *directory)
{
    struct pkey_table *table = directory->tables;

    HASH_CLEAR(hh, directory->tables);
    while (table) {
        struct pkey_table *next = table->hh.next;

        free(table);
        table = next;
    }
    memset(directory->slots, 0, sizeof(directory->slots));
    memset(directory->by_lid, 0, (directory->top_lid + 1U) * sizeof(struct endpoint));
    directory->top_lid = 0;
    directory->stale = false;
}

void directory_free(struct directory *directory)
{
    clear(directory);
    free(directory);
}

void directory_forget(struct directory *directory)
{
    directory->stale = true;
}

/* Leaves out the unused entries at the end, which every search would otherwise pass. */
static const struct pkeys *share(struct directory *directory, struct pkeys pkeys)
{
    struct pkey_table *table;

    while (pkeys.count > 1 && !(pkeys.list[pkeys.count - 1] & PKEY_BASE))
        pkeys.count--;

    size_t size = pkeys.count * sizeof(*pkeys.list);
    HASH_FIND(hh, directory->tables, pkeys.list, size, table);
    if (!table) {
        table = xcalloc(1, sizeof(*table) + size);
        table->pkeys = (struct pkeys){memcpy(table->list, pkeys.list, size), pkeys.count};
        HASH_ADD_KEYPTR(hh, directory->tables, table->list, size, table);
    }
    return &table->pkeys;
}

static const struct endpoint *enter(struct directory *directory, uint16_t lid)
{
    const struct port *port = topology_port_by_lid(directory->fabric->topology, lid);
    if (!port)
        return NULL;

    struct pkey_set room;
    directory->top_lid = MAX(directory->top_lid, lid);
    directory->by_lid[lid] = (struct endpoint){
        .terminal = terminal_of(port),
        .pkeys = share(directory, pkeys_passed(directory->fabric, port, &room)),
        .guid = port->guid,
        .lid_count = (uint16_t)(1U << ib_get(port->info, PI_LMC)),
    };
    return &directory->by_lid[lid];
}

const struct endpoint *directory_by_lid(struct directory *directory, uint16_t lid)
{
    if (directory->stale)
        clear(directory);
    if (lid > LID_UNICAST_MAX)
        return NULL;
    return directory->by_lid[lid].pkeys ? &directory->by_lid[lid] : enter(directory, lid);
}

static uint16_t first_slot(uint64_t guid)
{
    return (uint16_t)(guid * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS));
}

static void prefetch(const struct endpoint *endpoint)
{
    __builtin_prefetch(endpoint);
    __builtin_prefetch(&endpoint->lid_count);
}

void directory_prefetch(const struct directory *directory, uint16_t lid, uint64_t guid)
{
    prefetch(&directory->by_lid[MIN(lid, LID_UNICAST_MAX)]);
    prefetch(&directory->by_lid[directory->slots[first_slot(guid)]]);
}

const struct endpoint *directory_by_guid(struct directory *directory, uint64_t guid)
{
    uint16_t slot = first_slot(guid);

    if (directory->stale)
        clear(directory);
    for (; directory->slots[slot]; slot++)
        if (directory->by_lid[directory->slots[slot]].guid == guid)
            return &directory->by_lid[directory->slots[slot]];

    const struct port *port = port_by_any_guid(directory->fabric, guid);
    const struct endpoint *endpoint = port ? directory_by_lid(directory, port_lid(port)) : NULL;
    if (!endpoint || endpoint->terminal.port != port)
        return NULL;
    if (endpoint->guid == guid)
        directory->slots[slot] = endpoint->terminal.lid;
    return endpoint;
}
