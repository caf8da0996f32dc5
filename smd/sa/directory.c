#include "smd/sa/directory.h"

#include <uthash.h>

struct pkey_table {
    struct pkeys pkeys;
    UT_hash_handle hh;
    uint16_t list[];
};

void directory_clear(struct directory *directory)
{
    struct pkey_table *table = directory->pkey_tables;

    HASH_CLEAR(hh, directory->pkey_tables);
    while (table) {
        struct pkey_table *next = table->hh.next;

        free(table);
        table = next;
    }
    guid_table_free_all(&directory->by_guid);
    guid_table_clear(&directory->by_lid);
}

/* Leaves out the unused entries at the end, which every search would otherwise pass. */
static struct pkeys share(struct directory *directory, struct pkeys pkeys)
{
    struct pkey_table *table;

    while (pkeys.count > 1 && !(pkeys.list[pkeys.count - 1] & PKEY_BASE))
        pkeys.count--;

    size_t size = pkeys.count * sizeof(*pkeys.list);
    HASH_FIND(hh, directory->pkey_tables, pkeys.list, size, table);
    if (!table) {
        table = xcalloc(1, sizeof(*table) + size);
        table->pkeys = (struct pkeys){memcpy(table->list, pkeys.list, size), pkeys.count};
        HASH_ADD_KEYPTR(hh, directory->pkey_tables, table->list, size, table);
    }
    return table->pkeys;
}

static struct endport *enter(struct directory *directory, uint64_t guid, const struct port *port,
                             struct pkeys own)
{
    const struct fabric *fabric = directory->fabric;
    struct pkey_set room;
    struct pkeys held = share(directory, own.list ? own : pkeys_of(fabric, port, &room));
    struct endport endport = {
        .guid = guid,
        .port = port,
        .edge = switch_of(port->number ? port->peer : port),
        .held = held,
        .usable = share(directory, pkeys_passed(port, held, &room)),
        .known_rates = port_known_rates(port),
        .capacity = link_capacity(port),
    };

    if (topology_port_by_lid(fabric->topology, port_lid(port)) == port) {
        endport.lid = port_lid(port);
        endport.lid_count = (uint16_t)(1U << ib_get(port->info, PI_LMC));
    }

    struct endport *entry = xmemdup(&endport, sizeof(endport));
    guid_table_add(&directory->by_guid, guid, entry);
    return entry;
}

const struct endport *directory_by_lid(struct directory *directory, uint16_t lid)
{
    struct endport *endport = guid_table_find(&directory->by_lid, lid);
    if (endport)
        return endport;

    const struct port *port = topology_port_by_lid(directory->fabric->topology, lid);
    if (!port)
        return NULL;
    endport = guid_table_find(&directory->by_guid, port->guid);
    if (!endport || endport->port != port)
        endport = enter(directory, port->guid, port, (struct pkeys){0});
    guid_table_add(&directory->by_lid, lid, endport);
    return endport;
}

const struct endport *directory_by_guid(struct directory *directory, uint64_t guid)
{
    const struct endport *known = guid_table_find(&directory->by_guid, guid);
    if (known)
        return known;

    struct guid_owner owner = guid_owner(directory->fabric, guid);
    const struct port *port = topology_port(directory->fabric->topology, owner.port_guid);
    return port ? enter(directory, guid, port, owner.pkeys) : NULL;
}

const struct endport *directory_by_gid(struct directory *directory, const uint8_t *gid)
{
    return gid_is_local(directory->fabric, gid)
               ? directory_by_guid(directory, ib_get(gid, GID_GUID))
               : NULL;
}
