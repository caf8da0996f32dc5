#include "smd/features/inspect/subnet.h"

#include "base/compare.h"
#include "smd/route/levels.h"

#define SWITCHES_PER_CALL 64
#define ATTEMPTS_MAX 5
#define PAUSE (400 * MSEC)

static unsigned digit_value(char digit)
{
    return (digit <= '9' ? digit - '0' : digit - 'a' + 10) & 0xf;
}

size_t bytes_of(const json_t *object, const char *key, uint8_t *bytes, size_t room)
{
    const char *text = text_of(object, key);
    size_t size = MIN(json_string_length(json_object_get(object, key)) / 2, room);

    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(digit_value(text[2 * i]) << 4 | digit_value(text[2 * i + 1]));
    return size;
}

struct phrase device_name_without(const struct device *device, const char *unfit)
{
    struct phrase name = phrase_of("%s", device->name);

    for (char *c = name.text; (c = strpbrk(c, unfit));)
        *c = '_';
    return name;
}

static int compare_guids(const void *key, const void *device)
{
    uint64_t a = *(const uint64_t *)key, b = ((const struct device *)device)->guid;

    return COMPARE(a, b);
}

struct device *subnet_device(const struct subnet *subnet, uint64_t guid)
{
    return bsearch(&guid, subnet->devices, subnet->device_count, sizeof(*subnet->devices),
                   compare_guids);
}

static const json_t *find_manager(const struct subnet *subnet, uint64_t port_guid)
{
    FOR_EACH_ITEM (manager, json_object_get(subnet->json, "managers"))
        if (hex_of(manager, "guid") == port_guid)
            return manager;
    return NULL;
}

static void add_device(struct subnet *subnet, const json_t *json)
{
    struct device *device = &subnet->devices[subnet->device_count++];
    const json_t *ports = json_object_get(json, "ports");

    *device = (struct device){
        .json = json,
        .name = text_of(json, "name"),
        .guid = hex_of(json, "guid"),
        .is_switch = strcmp(text_of(json, "type"), "switch") == 0,
        .is_router = strcmp(text_of(json, "type"), "router") == 0,
        .is_host = flag_of(json, "host"),
        .index = (uint32_t)subnet->switch_count,
        .ports = xcalloc(json_array_size(ports), sizeof(*device->ports)),
        .port_count = json_array_size(ports),
    };
    if (device->is_switch)
        subnet->switches[subnet->switch_count++] = device;
    for (size_t i = 0; i < device->port_count; i++) {
        const json_t *port = json_array_get(ports, i);
        const json_t *end = device->is_switch ? json_array_get(ports, 0) : port;

        device->ports[i] = (struct device_port){
            .json = port,
            .device = device,
            .guid = hex_of(end, "guid"),
            .lid = (uint16_t)number_of(end, "lid"),
            .lmc = number_of(end, "lmc") & 7,
            .number = (uint8_t)number_of(port, "port"),
            .manager = port == end ? find_manager(subnet, hex_of(end, "guid")) : NULL,
        };
    }
}

/* Returns whether every link has its other end. */
static bool connect_ports(const struct subnet *subnet, struct device *device)
{
    for (size_t i = device->is_switch; i < device->port_count; i++) {
        struct device_port *port = &device->ports[i];
        struct device *peer = subnet_device(subnet, hex_of(port->json, "peer_guid"));
        long long number = number_of(port->json, "peer_port");

        for (size_t j = 0; peer && j < peer->port_count; j++)
            if (peer->ports[j].number == number)
                port->peer = &peer->ports[j];
        if (!port->peer)
            return false;
    }
    return true;
}

/* Takes the daemon's result. NULL if the topology changed while it was being listed. */
static struct subnet *index_subnet(json_t *result)
{
    const json_t *nodes = json_object_get(result, "nodes");
    struct subnet *subnet = xcalloc(1, sizeof(*subnet));

    subnet->json =
        json_pack("{s:O*, s:O*}", "managers", json_object_get(result, "managers"), "nodes", nodes);
    subnet->version = json_incref(json_object_get(result, "version"));
    subnet->busy = flag_of(result, "busy");
    subnet->devices = xcalloc(json_array_size(nodes), sizeof(*subnet->devices));
    subnet->switches = xcalloc(json_array_size(nodes), sizeof(struct device *));
    for (size_t i = 0; i < json_array_size(nodes); i++)
        add_device(subnet, json_array_get(nodes, i));

    bool whole = json_equal(subnet->version, json_object_get(result, "first_version"));
    for (size_t i = 0; whole && i < subnet->device_count; i++)
        whole = connect_ports(subnet, &subnet->devices[i]);
    json_decref(result);
    if (whole)
        return subnet;
    subnet_free(subnet);
    return NULL;
}

bool subnet_try_again(const struct cli *cli, unsigned *attempts)
{
    if (++*attempts >= ATTEMPTS_MAX)
        return false;
    cli_progress(cli, "waiting for the subnet to settle");
    cli->pause(PAUSE);
    return true;
}

struct subnet *subnet_fetch(struct cli *cli)
{
    unsigned attempts = 0;

    do {
        json_t *result = cli->ask(cli, "topology", NULL);

        if (!result)
            return NULL;
        if (!json_array_size(json_object_get(result, "nodes"))) {
            json_decref(result);
            cli_fail(cli, "this node knows no subnet yet; see smctl status");
            return NULL;
        }
        struct subnet *subnet = index_subnet(result);
        if (subnet)
            return subnet;
    } while (subnet_try_again(cli, &attempts));
    cli_fail(cli, "the subnet keeps changing; see smctl events");
    return NULL;
}

static void make_tables(struct subnet *subnet)
{
    struct route_tables *tables = &subnet->tables;
    size_t end = 1;

    FOR_EACH_DEVICE (device, subnet)
        for (size_t i = 0; i < device->port_count; i++)
            end = MAX(end, device->ports[i].lid + ((size_t)1 << device->ports[i].lmc));
    tables->switch_count = subnet->switch_count;
    tables->lid_count = MIN((end + ROUTE_BLOCK - 1) / ROUTE_BLOCK * ROUTE_BLOCK, ROUTE_LID_LIMIT);
    tables->ports = xcalloc(tables->switch_count, tables->lid_count);
    memset(tables->ports, ROUTE_NO_PORT, tables->switch_count * tables->lid_count);
    subnet->reports = xcalloc(subnet->switch_count, sizeof(json_t *));
}

static void keep_tables(struct subnet *subnet, const json_t *result)
{
    subnet->changed |= !json_equal(subnet->version, json_object_get(result, "version"));
    subnet->busy |= flag_of(result, "busy");
    FOR_EACH_ITEM (report, json_object_get(result, "tables")) {
        const struct device *device = subnet_device(subnet, hex_of(report, "guid"));

        if (!device || !device->is_switch || subnet->reports[device->index])
            continue;
        bytes_of(report, "unicast", route_table(&subnet->tables, device->index),
                 subnet->tables.lid_count);
        json_object_del(report, "unicast");
        subnet->reports[device->index] = json_incref(report);
    }
}

struct subnet *subnet_fetch_with_tables(struct cli *cli, const char *command)
{
    struct subnet *subnet = subnet_fetch(cli);

    if (!subnet)
        return NULL;
    make_tables(subnet);
    for (size_t done = 0; done < subnet->switch_count;) {
        json_t *list = json_array(), *arguments = json_pack("{s:o}", "switches", list);

        if (done && done % (4 * (size_t)SWITCHES_PER_CALL) == 0)
            cli_progress(cli,
                         phrase_of("read %zu of %zu switches", done, subnet->switch_count).text);
        while (done < subnet->switch_count && json_array_size(list) < SWITCHES_PER_CALL)
            json_array_append(list, json_object_get(subnet->switches[done++]->json, "guid"));

        json_t *result = cli->ask(cli, command, arguments);
        json_decref(arguments);
        if (!result) {
            subnet_free(subnet);
            return NULL;
        }
        keep_tables(subnet, result);
        json_decref(result);
    }
    return subnet;
}

void subnet_free(struct subnet *subnet)
{
    if (!subnet)
        return;
    for (size_t i = 0; i < subnet->device_count; i++)
        free(subnet->devices[i].ports);
    for (size_t i = 0; subnet->reports && i < subnet->switch_count; i++)
        json_decref(subnet->reports[i]);
    free(subnet->reports);
    free(subnet->tables.ports);
    free(subnet->hosts);
    free(subnet->order);
    free(subnet->switches);
    free(subnet->devices);
    json_decref(subnet->faults);
    json_decref(subnet->version);
    json_decref(subnet->json);
    free(subnet);
}

struct route_graph subnet_graph(const struct subnet *subnet)
{
    struct route_graph graph = {0};

    for (size_t i = 0; i < subnet->switch_count; i++) {
        const json_t *json = subnet->switches[i]->json;

        route_graph_add_switch(&graph, subnet->switches[i]->guid,
                               (uint8_t)number_of(json, "port_count"),
                               (uint32_t)MIN(number_of(json, "lid_capacity"), ROUTE_LID_LIMIT));
    }
    for (uint32_t i = 0; i < subnet->switch_count; i++) {
        for (size_t j = 0; j < subnet->switches[i]->port_count; j++) {
            const struct device_port *port = &subnet->switches[i]->ports[j];
            const struct device_port *end = port->peer ? port->peer : port;
            bool to_switch = port->peer && end->device->is_switch;

            if (to_switch && end->device->index > i)
                route_graph_connect(&graph, i, port->number, end->device->index, end->number, 1,
                                    false);
            else if (!to_switch && end->lid)
                route_graph_add_destination(
                    &graph, (struct route_destination){.guid = end->guid,
                                                       .lid = end->lid,
                                                       .lmc = end->lmc,
                                                       .at = i,
                                                       .port = port->number,
                                                       .host = end->device->is_host});
        }
    }
    return graph;
}

const struct device *neighbour_switch(const struct device_port *port)
{
    const struct device *peer = port->peer->device;

    return peer->is_switch && peer != port->device ? peer : NULL;
}

bool is_first_device_port(const struct device_port *port)
{
    const struct device *near = port->device, *far = port->peer->device;

    if (near->is_switch != far->is_switch)
        return near->is_switch;
    return near == far ? port->number < port->peer->number : near->guid < far->guid;
}

static bool joins_adjacent_tiers(const struct device_port *port)
{
    unsigned near = port->device->tier, far = port->peer->device->tier;

    return near == far + 1 || far == near + 1;
}

bool is_stray(const struct subnet *subnet, const struct device_port *port)
{
    return subnet->is_tree && port->device->is_switch && port->peer->device->is_switch &&
           !joins_adjacent_tiers(port);
}

/* In a ring, a torus or a dragonfly, links within a tier are meant. */
static bool is_tree(const struct subnet *subnet)
{
    size_t between = 0, others = 0;

    for (size_t i = 0; i < subnet->switch_count; i++)
        FOR_EACH_LINK (port, subnet->switches[i])
            if (port->peer->device->is_switch)
                *(joins_adjacent_tiers(port) ? &between : &others) += 1;
    return 4 * others <= between;
}

static unsigned count_downlinks(const struct device *device)
{
    unsigned count = 0;

    FOR_EACH_LINK (port, device)
        count += neighbour_switch(port) && port->peer->device->tier < device->tier;
    return count;
}

/* A core with a stray cable to a leaf is as near to the leaves as the spines that it stands on. */
static bool is_pulled_down(const struct device *device)
{
    unsigned down = count_downlinks(device), beside = 0;

    FOR_EACH_LINK (port, device) {
        const struct device *peer = neighbour_switch(port);

        if (peer && peer->tier > device->tier)
            return false;
        beside += peer && peer->tier == device->tier && count_downlinks(peer) > down;
    }
    return down && beside >= 2 * down;
}

static int compare_places(const void *left, const void *right)
{
    const struct device *a = *(const struct device **)left, *b = *(const struct device **)right;
    int order = a->tier != b->tier ? COMPARE(a->tier, b->tier) : strverscmp(a->name, b->name);

    return order ? order : COMPARE(a->guid, b->guid);
}

void subnet_find_tiers(struct subnet *subnet)
{
    size_t count = subnet->switch_count;
    struct route_graph graph = subnet_graph(subnet);

    subnet->hosts = xcalloc(count, sizeof(*subnet->hosts));
    for (size_t i = 0; i < count; i++)
        FOR_EACH_LINK (port, subnet->switches[i])
            subnet->hosts[i] += port->peer->device->is_host;

    struct levels levels = levels_find(&graph, subnet->hosts);
    for (size_t i = 0; i < count; i++)
        subnet->switches[i]->tier = levels.level[i];
    for (size_t i = 0; i < count; i++)
        subnet->switches[levels.rising[i]]->tier +=
            is_pulled_down(subnet->switches[levels.rising[i]]);
    subnet->is_tree = is_tree(subnet);
    levels_free(&levels);
    route_graph_free(&graph);
    subnet->order = xmemdup(subnet->switches, count * sizeof(struct device *));
    qsort(subnet->order, count, sizeof(struct device *), compare_places);
}
