#include "smd/features/drill/census.h"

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

static void count_node(struct census *census, const struct fabric *fabric, const struct node *node)
{
    const struct lft_record *table = forwarding_record(fabric, node->guid);

    for (unsigned number = 0; number <= node->port_count; number++) {
        const struct port *port = &node->ports[number];
        uint16_t lid = port_lid(port);

        if (port == port_end(port) && lid)
            add(&census->kinds[CENSUS_LIDS], &lid, sizeof(lid), port->guid);
    }
    if (table)
        add(&census->kinds[CENSUS_TABLES], table->hashes,
            lft_chunk_count(table->lid_count) * sizeof(table->hashes[0]), node->guid);
}

static void count_group(struct census *census, const struct group *group)
{
    uint64_t print =
        add(&census->kinds[CENSUS_GROUPS], group->mgid, GID_SIZE, group->settings.mlid);

    for (size_t i = 0; i < group->members.count; i++) {
        const struct member *member = group_member_at(group, i);

        add(&census->kinds[CENSUS_MEMBERSHIPS], member->guid, sizeof(member->guid),
            print + member->join_state);
    }
}

struct census census_take(const struct fabric *fabric)
{
    const struct sorted *groups = groups_all(fabric), *services = services_all(fabric);
    struct census census = {0};
    size_t count;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++)
        count_node(&census, fabric, nodes[i]);
    for (size_t i = 0; i < groups->count; i++)
        count_group(&census, groups->items[i]);
    for (size_t i = 0; i < services->count; i++) {
        const struct service *service = services->items[i];

        add(&census.kinds[CENSUS_SERVICES], service->record, SERVICE_KEY_SIZE, service->owner);
    }
    return census;
}

void census_free(struct census *census)
{
    for (size_t kind = 0; kind < CENSUS_KINDS; kind++)
        free(census->kinds[kind].list);
}

size_t census_changed(const struct census *before, const struct census *after,
                      enum census_kind kind)
{
    const struct fingerprints *old = &before->kinds[kind], *new = &after->kinds[kind];
    struct guid_table present = {0};
    size_t changed = 0;

    for (size_t i = 0; i < new->count; i++)
        guid_table_add(&present, new->list[i], &new->list[i]);
    for (size_t i = 0; i < old->count; i++)
        changed += !guid_table_find(&present, old->list[i]);
    guid_table_clear(&present);
    return changed;
}

const char *census_kind_name(enum census_kind kind)
{
    static const char *const names[] = {"lids", "groups", "memberships", "services", "tables"};

    return names[kind];
}
