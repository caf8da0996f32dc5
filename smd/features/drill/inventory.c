#include "smd/features/drill/inventory.h"

#include <xxhash.h>

#include "base/guid_table.h"
#include "smd/features/forwarding/lfts.h"
#include "smd/features/multicast/groups.h"
#include "smd/features/services/services.h"
#include "smd/topology/topology.h"

static uint64_t add(struct fingerprints *prints, const void *data, size_t size, uint64_t subject)
{
    prints->list = grow(prints->list, &prints->capacity, prints->count + 1, sizeof(*prints->list));
    return prints->list[prints->count++] = XXH64(data, size, subject);
}

static void count_node(struct inventory *inventory, const struct fabric *fabric,
                       const struct node *node)
{
    const struct lft_record *table = forwarding_record(fabric, node->guid);

    for (unsigned number = 0; number <= node->port_count; number++) {
        const struct port *port = &node->ports[number];
        uint16_t lid = port_lid(port);

        if (port == port_end(port) && lid)
            add(&inventory->kinds[INVENTORY_LIDS], &lid, sizeof(lid), port->guid);
    }
    if (table)
        add(&inventory->kinds[INVENTORY_TABLES], table->hashes,
            lft_chunk_count(table->lid_count) * sizeof(table->hashes[0]), node->guid);
}

static void count_group(struct inventory *inventory, const struct group *group)
{
    uint64_t print =
        add(&inventory->kinds[INVENTORY_GROUPS], group->mgid, GID_SIZE, group->settings.mlid);

    for (size_t i = 0; i < group->members.count; i++) {
        const struct group_member *member = group_member_at(group, i);

        add(&inventory->kinds[INVENTORY_MEMBERSHIPS], member->guid, sizeof(member->guid),
            print + member->join_state);
    }
}

struct inventory inventory_take(const struct fabric *fabric)
{
    const struct sorted *groups = groups_all(fabric), *services = services_all(fabric);
    struct inventory inventory = {0};
    size_t count;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++)
        count_node(&inventory, fabric, nodes[i]);
    for (size_t i = 0; i < groups->count; i++)
        count_group(&inventory, groups->items[i]);
    for (size_t i = 0; i < services->count; i++) {
        const struct service *service = services->items[i];

        add(&inventory.kinds[INVENTORY_SERVICES], service->record, SERVICE_KEY_SIZE,
            service->owner);
    }
    return inventory;
}

void inventory_free(struct inventory *inventory)
{
    for (size_t kind = 0; kind < INVENTORY_KINDS; kind++)
        free(inventory->kinds[kind].list);
}

/* How many things that were there before are now gone or different. */
static size_t count_changed(const struct fingerprints *old, const struct fingerprints *new)
{
    struct guid_table present = {0};
    size_t changed = 0;

    for (size_t i = 0; i < new->count; i++)
        guid_table_add(&present, new->list[i], &new->list[i]);
    for (size_t i = 0; i < old->count; i++)
        changed += !guid_table_find(&present, old->list[i]);
    guid_table_clear(&present);
    return changed;
}

json_t *inventory_compare(const struct inventory *before, const struct fabric *fabric,
                          bool link_fell, json_t *faults)
{
    static const char *const names[] = {"lids", "groups", "memberships", "services", "tables"};
    struct inventory after = inventory_take(fabric);
    bool lid_moves = fabric->policy->master_sm_lid != 0;
    json_t *comparison = json_object();

    for (enum inventory_kind kind = 0; kind < INVENTORY_KINDS; kind++) {
        const struct fingerprints *old = &before->kinds[kind], *new = &after.kinds[kind];
        size_t changed = count_changed(old, new);

        put(comparison, names[kind],
            json_pack("{sI sI sI}", "before", (json_int_t)old->count, "after",
                      (json_int_t) new->count, "changed", (json_int_t)changed));
        /* Hosts that reregister leave their groups and join again, so those may change. */
        if (changed &&
            (kind == INVENTORY_SERVICES ||
             (!lid_moves && (kind == INVENTORY_LIDS || (kind == INVENTORY_TABLES && !link_fell)))))
            append_text(faults, "%s lost or changed: %zu",
                        kind == INVENTORY_LIDS ? "LIDs" : names[kind], changed);
    }
    inventory_free(&after);
    return comparison;
}
