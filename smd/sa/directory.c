#include "smd/sa/directory.h"

void directory_clear(struct directory *directory)
{
    guid_table_free_all(&directory->by_guid);
    guid_table_clear(&directory->by_lid);
}

/* Leaves out the unused entries at the end, which every search would otherwise pass. */
static struct pkeys trimmed(struct pkeys pkeys)
{
    while (pkeys.count > 1 && !(pkeys.list[pkeys.count - 1] & PKEY_BASE))
        pkeys.count--;
    return pkeys;
}

static struct endport *enter(struct directory *directory, uint64_t guid, const struct port *port,
                             struct pkeys own)
{
    const struct fabric *fabric = directory->fabric;
    struct pkey_set rooms[2];
    struct pkeys held = trimmed(own.list ? own : pkeys_of(fabric, port, &rooms[0]));
    struct pkeys usable = pkeys_passed(port, held, &rooms[1]);
    size_t first_usable = usable.count < held.count ? held.count : 0; /* usually all are */
    struct endport *entry =
        xcalloc(1, sizeof(*entry) + (first_usable + usable.count) * sizeof(uint16_t));

    *entry = (struct endport){
        .guid = guid,
        .port = port,
        .edge = switch_of(port->number ? port->peer : port),
        .held = {entry->pkeys, held.count},
        .usable = {entry->pkeys + first_usable, usable.count},
        .known_rates = port_known_rates(port),
        .capacity = link_capacity(port),
    };
    memcpy(entry->pkeys, held.list, held.count * sizeof(uint16_t));
    memcpy(entry->pkeys + first_usable, usable.list, usable.count * sizeof(uint16_t));
    if (topology_port_by_lid(fabric->topology, port_lid(port)) == port) {
        entry->lid = port_lid(port);
        entry->lid_count = (uint16_t)(1U << ib_get(port->info, PI_LMC));
    }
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
