#include "smd/sa/directory.h"

#include <uthash.h>

#include "base/guid_table.h"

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
    struct guid_table by_guid;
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
    guid_table_clear(&directory->by_guid);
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

const struct endpoint *directory_by_guid(struct directory *directory, uint64_t guid)
{
    if (directory->stale)
        clear(directory);

    const struct endpoint *known = guid_table_find(&directory->by_guid, guid);
    if (known)
        return known;

    const struct port *port = port_by_any_guid(directory->fabric, guid);
    const struct endpoint *endpoint = port ? directory_by_lid(directory, port_lid(port)) : NULL;
    if (!endpoint || endpoint->terminal.port != port)
        return NULL;
    if (endpoint->guid == guid)
        guid_table_add(&directory->by_guid, guid, (void *)endpoint);
    return endpoint;
}
