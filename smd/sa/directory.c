#include "smd/sa/directory.h"

/* Entries lie side by side: scattered over a large heap, they take three times as long to reach. */
struct directory_block {
    struct directory_block *next;
    size_t used;
    uint64_t words[8192];
};

void directory_clear(struct directory *directory)
{
    for (struct directory_block *block; (block = directory->blocks); free(block))
        directory->blocks = block->next;
    guid_table_clear(&directory->by_guid);
    free(directory->by_lid);
    *directory = (struct directory){.fabric = directory->fabric};
}

static struct endport *new_entry(struct directory *directory, size_t pkey_count)
{
    size_t words = (sizeof(struct endport) + pkey_count * sizeof(uint16_t) + 7) / 8;
    struct directory_block *block = directory->blocks;

    assert(words <= COUNT_OF(block->words));
    if (!block || block->used + words > COUNT_OF(block->words)) {
        block = xreallocarray(NULL, 1, sizeof(*block));
        block->next = directory->blocks;
        block->used = 0;
        directory->blocks = block;
    }
    block->used += words;
    return (struct endport *)(block->words + block->used - words);
}

/* Leaves out the unused entries at the end, which every search would otherwise pass. */
static struct pkeys trimmed(struct pkeys pkeys)
{
    while (pkeys.count > 1 && !(pkeys.list[pkeys.count - 1] & PKEY_BASE))
        pkeys.count--;
    return pkeys;
}

static struct endport *enter(struct directory *directory, uint64_t guid, const struct port *port,
                             struct guid_owner owner)
{
    const struct fabric *fabric = directory->fabric;
    struct pkey_set rooms[2];
    struct pkeys held = trimmed(owner.pkeys.list ? owner.pkeys : pkeys_of(fabric, port, &rooms[0]));
    struct pkeys usable = pkeys_passed(port, held, &rooms[1]);
    size_t first_usable = usable.count < held.count ? held.count : 0; /* usually all are */
    struct endport *entry = new_entry(directory, first_usable + usable.count);

    *entry = (struct endport){
        .guid = guid,
        .principal = owner.pkeys.list ? guid : port->guid,
        .port = port,
        .edge = switch_of(port->number ? port->peer : port),
        .held = {entry->pkeys, held.count},
        .usable = {entry->pkeys + first_usable, usable.count},
        .known_rates = port_known_rates(port),
        .capacity = link_capacity(port),
        .hop_limit = owner.hop_limit,
        .lid = owner.lid,
        .lid_count = owner.lid != 0,
    };
    memcpy(entry->pkeys, held.list, held.count * sizeof(uint16_t));
    memcpy(entry->pkeys + first_usable, usable.list, usable.count * sizeof(uint16_t));
    if (!owner.lid && topology_port_by_lid(fabric->topology, port_lid(port)) == port) {
        entry->lid = port_lid(port);
        entry->lid_count = (uint16_t)(1U << ib_get(port->info, PI_LMC));
    }
    guid_table_add(&directory->by_guid, guid, entry);
    return entry;
}

const struct endport *directory_by_lid(struct directory *directory, uint16_t lid)
{
    if (lid < directory->lid_capacity && directory->by_lid[lid])
        return directory->by_lid[lid];

    const struct port *port = topology_port_by_lid(directory->fabric->topology, lid);
    if (!port)
        return directory_by_guid(directory, further_guid_at(directory->fabric, lid));

    const struct endport *endport = guid_table_find(&directory->by_guid, port->guid);
    if (!endport || endport->port != port)
        endport = enter(directory, port->guid, port, (struct guid_owner){0});

    size_t known = directory->lid_capacity, size = sizeof(void *);
    directory->by_lid = grow(directory->by_lid, &directory->lid_capacity, lid + 1U, size);
    memset(directory->by_lid + known, 0, (directory->lid_capacity - known) * size);
    directory->by_lid[lid] = endport;
    return endport;
}

const struct endport *directory_by_guid(struct directory *directory, uint64_t guid)
{
    const struct endport *known = guid_table_find(&directory->by_guid, guid);
    if (known)
        return known;

    struct guid_owner owner = guid_owner(directory->fabric, guid);
    const struct port *port = topology_port(directory->fabric->topology, owner.port_guid);
    return port ? enter(directory, guid, port, owner) : NULL;
}

const struct endport *directory_by_gid(struct directory *directory, const uint8_t *gid)
{
    return gid_is_local(directory->fabric, gid)
               ? directory_by_guid(directory, ib_get(gid, GID_GUID))
               : NULL;
}
