#include "smd/features/tenants/hosts.h"

#include "smd/config/name_map.h"
#include "smd/program/state.h"

/* "gpu7.example.org mlx5_0" answers to all that comes before a dot or a space, and to the whole. */
#define FOR_EACH_NAME_LENGTH(length, name)                                                         \
    for (size_t length = 1; (name)[(length)-1]; (length)++)                                        \
        if (strchr(". ", (name)[length]))

struct host {
    const char *name;
    bool in_map, found;
};

struct search {
    const struct fabric *fabric;
    struct guid_table hosts; /* by the hash of the name */
    struct member_change model;
    struct tenant_change *change;
    size_t capacity;
};

static void add_guid(struct search *search, struct host *host, uint64_t guid)
{
    struct tenant_change *change = search->change;

    change->members =
        grow(change->members, &search->capacity, change->count + 1, sizeof(*change->members));
    search->model.guid = guid;
    search->model.host = host->name;
    change->members[change->count++] = search->model;
    host->found = true;
}

/* On most adapters the port has the node's GUID. Any other is admitted when it appears. */
static void add_node(struct search *search, struct host *host, uint64_t node_guid)
{
    const struct node *node = topology_node(search->fabric->topology, node_guid);

    if (!node)
        add_guid(search, host, node_guid);
    for (unsigned i = 1; node && node_is_host(node) && i <= node->port_count; i++)
        if (node->ports[i].guid)
            add_guid(search, host, node->ports[i].guid);
}

/* Of a host that the map names, no adapter counts that only describes itself so. */
static void consider(struct search *search, uint64_t node_guid, const char *name, bool from_map)
{
    FOR_EACH_NAME_LENGTH(length, name)
    {
        struct host *host = guid_table_find(&search->hosts, hash_of_name(name, length));

        if (!host || strlen(host->name) != length || strncasecmp(host->name, name, length) != 0 ||
            (host->in_map && !from_map))
            continue;
        host->in_map = from_map;
        add_node(search, host, node_guid);
    }
}

static void search_names(struct search *search)
{
    const struct policy *policy = search->fabric->policy;
    const struct name_map *map = policy_names(policy);
    size_t count;
    struct node *const *nodes = topology_nodes(search->fabric->topology, &count);

    for (size_t i = 0; i < map->count; i++)
        consider(search, map->entries[i].guid, map->entries[i].name, true);
    for (size_t i = 0; i < count; i++) {
        char description[NODE_DESCRIPTION_SIZE + 1] = "";

        memcpy(description, nodes[i]->description, NODE_DESCRIPTION_SIZE);
        if (!is_factory_name(description) && !policy_node_name(policy, nodes[i]->guid, NULL))
            consider(search, nodes[i]->guid, description, false);
    }
}

static const struct sorted *added_as(const struct fabric *fabric, const char *name)
{
    return tenant_members_of_host(fabric, hash_of_name(name, strlen(name)));
}

/* They may have left the fabric, or have other names by now. */
static void add_members_of(struct search *search, struct host *host)
{
    const struct sorted *members = added_as(search->fabric, host->name);

    for (size_t i = 0; i < members->count; i++) {
        const struct tenant_member *member = members->items[i];

        if (member->tenant->partition.pkey == search->change->pkey)
            add_guid(search, host, member->guid);
    }
}

const char *hosts_resolve(const struct fabric *fabric, const char *const *names, size_t count,
                          struct member_change model, struct tenant_change *change)
{
    struct search search = {
        .fabric = fabric, .model = model, .change = change, .capacity = change->count};
    struct host *hosts = xcalloc(count, sizeof(*hosts));
    const char *unknown = NULL;

    for (size_t i = 0; i < count; i++) {
        uint64_t hash = hash_of_name(names[i], strlen(names[i]));

        hosts[i] = (struct host){names[i], .found = guid_table_find(&search.hosts, hash)};
        if (hosts[i].found)
            continue;
        guid_table_add(&search.hosts, hash, &hosts[i]);
        if (model.remove)
            add_members_of(&search, &hosts[i]);
    }
    if (count > 0)
        search_names(&search);
    for (size_t i = count; i-- > 0;)
        unknown = hosts[i].found ? unknown : names[i];
    guid_table_clear(&search.hosts);
    free(hosts);
    return unknown;
}

bool hosts_are_members(const struct sweep *sweep)
{
    return tenants_of(sweep->fabric)->by_host.count > 0;
}

static bool stands_for_its_host(const struct tenant_member *member)
{
    return tenant_member_counts(member) && member->record->host && !member->record->apart;
}

static bool host_is_member(const struct fabric *fabric, const struct tenant *tenant,
                           const char *name, size_t length)
{
    const struct sorted *members = tenant_members_of_host(fabric, hash_of_name(name, length));

    for (size_t i = sorted_seek(members, tenant->key, TENANT_KEY_SIZE); i < members->count; i++) {
        const struct tenant_member *member = members->items[i];

        if (member->tenant != tenant || stands_for_its_host(member))
            return member->tenant == tenant;
    }
    return false;
}

bool hosts_would_readmit(const struct fabric *fabric, const struct tenant_member *member)
{
    if (!member->record->removed)
        return false;

    const struct port *port = topology_port(fabric->topology, member->guid);
    const char *name = policy_node_name(fabric->policy, port ? port->node->guid : member->guid, "");
    const char *host = member->record->host;

    FOR_EACH_NAME_LENGTH(length, name)
    if (host_is_member(fabric, member->tenant, name, length))
        return true;
    return host && host_is_member(fabric, member->tenant, host, strlen(host));
}

/*
 * A port that was removed since stays out. The copy keeps its stamp, so that in a merge it loses to
 * any later word on this port.
 */
static void copy_memberships(struct fabric *fabric, const struct sorted *members, uint64_t guid)
{
    for (size_t i = 0; i < members->count; i++) {
        const struct tenant_member *model = members->items[i];
        uint16_t pkey = model->tenant->partition.pkey;
        const struct tenant_member *own = tenant_member_find(fabric, pkey, guid);

        if (stands_for_its_host(model) && !tenant_member_counts(own) &&
            (!own || own->record->stamp < model->record->since) &&
            tenants_of(fabric)->member_records < TENANT_MEMBERS_MAX) {
            log_notice("partition %s (0x%04x): " GUID_FORMAT " joins, as a port of %s",
                       model->tenant->partition.name, pkey, guid, model->record->host);
            tenant_member_put(fabric, pkey, guid, model->record);
        }
    }
}

void hosts_admit(struct device *device)
{
    struct fabric *fabric = device->view->fabric;
    const struct port *end = device->end;
    const struct node *node = end->node;
    const char *name = policy_node_name(fabric->policy, node->guid, "");

    if (!end->guid || !node_is_host(node))
        return;
    FOR_EACH_NAME_LENGTH(length, name)
    copy_memberships(fabric, tenant_members_of_host(fabric, hash_of_name(name, length)), end->guid);
    for (unsigned i = 1; i <= node->port_count; i++)
        if (node->ports[i].guid != end->guid)
            copy_memberships(fabric, tenant_members_with_guid(fabric, node->ports[i].guid),
                             end->guid);
}
