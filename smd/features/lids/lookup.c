#include "smd/features/lids/lookup.h"

#include <arpa/inet.h>

#include "base/compare.h"
#include "smd/config/name_map.h"
#include "smd/control/list.h"
#include "smd/features/lids/lids.h"

bool parse_address(const char *text, uint64_t *number)
{
    const char *digits = text[0] && strchr("SHR", text[0]) && text[1] == '-' ? text + 2 : text;
    char padded[INET6_ADDRSTRLEN];
    uint8_t gid[16];

    snprintf(padded, sizeof(padded), "::%s", text);
    if (strspn(digits, "0123456789abcdefABCDEF") == 16 && !digits[16])
        *number = strtoull(digits, NULL, 16);
    else if (strchr(text, ':') &&
             (inet_pton(AF_INET6, text, gid) == 1 || inet_pton(AF_INET6, padded, gid) == 1))
        *number = ib_get(gid, IB_FIELD(64, 64));
    else
        return parse_number(text, number);
    return *number > UINT16_MAX;
}

uint64_t guid_addressed(const struct fabric *fabric, const char *text)
{
    uint64_t number;

    if (!parse_address(text, &number))
        return 0;
    return number <= LID_UNICAST_MAX ? lids_holder(fabric, (uint16_t)number) : number;
}

const struct port *node_main_port(const struct node *node)
{
    for (unsigned i = 1; node->type != NODE_SWITCH && i <= node->port_count; i++)
        if (node->ports[i].peer)
            return &node->ports[i];
    return &node->ports[node->type == NODE_SWITCH || !node->port_count ? 0 : 1];
}

static const struct port *find_by_number(const struct topology *topology, uint64_t number)
{
    const struct port *port = number <= LID_UNICAST_MAX
                                  ? topology_port_by_lid(topology, (uint16_t)number)
                                  : topology_port(topology, number);
    const struct node *node = topology_node(topology, number);

    return port || !node ? port : node_main_port(node);
}

/* In order of merit. */
enum fit {
    FIT_NONE,
    FIT_HOST_NAME,
    FIT_WHOLE,
};

/* A name may be typed as it was given, or as it is shown, with '?' for what is not ASCII. */
static enum fit name_fit(const struct policy *policy, uint64_t guid, const uint8_t *description,
                         const char *text)
{
    char own[NODE_DESCRIPTION_SIZE + 1] = "";

    memcpy(own, description, NODE_DESCRIPTION_SIZE);

    struct phrase name = phrase_of("%s", policy_node_name(policy, guid, own));
    if (!is_named(name.text, text) && !is_named(make_printable(name.text), text))
        return FIT_NONE;
    return strcasecmp(name.text, text) == 0 ? FIT_WHOLE : FIT_HOST_NAME;
}

struct matches {
    const struct node *first, *second;
};

/* A whole name outranks a part. */
static struct matches find_by_name(const struct fabric *fabric, const char *text)
{
    struct matches whole = {0}, word = {0};
    size_t count;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++) {
        enum fit fit = name_fit(fabric->policy, nodes[i]->guid, nodes[i]->description, text);
        struct matches *matches = fit == FIT_WHOLE ? &whole : &word;

        if (fit && !matches->second)
            *(matches->first ? &matches->second : &matches->first) = nodes[i];
    }
    return whole.first ? whole : word;
}

static const struct port *find(const struct fabric *fabric, const char *text, struct error *error)
{
    uint64_t number;
    bool numeric = parse_address(text, &number);
    const struct port *port = numeric ? find_by_number(fabric->topology, number) : NULL;

    if (port)
        return port;

    struct matches matches = find_by_name(fabric, text);
    if (matches.first && !matches.second)
        return node_main_port(matches.first);
    if (matches.first)
        fail_with(error,
                  "\"%s\" is ambiguous: it fits %s (" GUID_FORMAT ") and %s (" GUID_FORMAT ")",
                  text, node_name(fabric->policy, matches.first).text, matches.first->guid,
                  node_name(fabric->policy, matches.second).text, matches.second->guid);
    else if (numeric)
        fail_with(error, "no port has %s %s", number <= UINT16_MAX ? "LID" : "GUID", text);
    else
        fail_with(error, "no node is named \"%s\"", text);
    return NULL;
}

/* The length of the name in "NAME/N", or in "NAME port N" as tables print it; or else 0. */
static size_t split_number(const char *text, uint64_t *number)
{
    static const char *const separators[] = {"/", " port "};

    for (size_t i = 0; i < COUNT_OF(separators); i++)
        for (const char *at = text; (at = strcasestr(at, separators[i])); at++)
            if (parse_number(at + strlen(separators[i]), number))
                return (size_t)(at - text);
    return 0;
}

static const struct port *find_numbered(const struct fabric *fabric, const char *text,
                                        struct error *error)
{
    const struct port *port = find(fabric, text, error); /* names may hold slashes too */
    uint64_t number = 0;
    size_t length = split_number(text, &number);

    if (port || !length)
        return port;

    char *name = xasprintf("%.*s", (int)length, text);
    port = find(fabric, name, error);
    free(name);
    if (!port)
        return NULL;
    if (number <= port->node->port_count && (number || port->node->type == NODE_SWITCH))
        return &port->node->ports[number];
    fail_with(error, "%s has no port %" PRIu64, node_name(fabric->policy, port->node).text, number);
    return NULL;
}

/* The one that was seen last, if several fit. */
static const struct last_seen_port *find_departed(const struct call *call, const char *text)
{
    const struct last_seen_port *found = NULL;
    uint64_t guid = guid_addressed(call->fabric, text);

    for (const struct last_seen_port *each = call->control->last_seen->ports; each;
         each = each->hh.next)
        if (!topology_port(call->fabric->topology, each->port_guid) &&
            (each->port_guid == guid || each->node_guid == guid ||
             name_fit(call->fabric->policy, each->node_guid, each->description, text)))
            found = each;
    return found;
}

static void say_departed(const struct call *call, const struct last_seen_port *departed,
                         struct error *error)
{
    const struct port *peer = seen_port_peer(call->fabric, departed);
    const struct last_seen_port *far = last_seen_of(call->control->last_seen, departed->peer_guid);
    struct name name = seen_port_name(call->fabric, departed);

    if (peer || far)
        fail_with(error, "%s has left the fabric; it was cabled to %s port %u%s", name.text,
                  peer ? node_name(call->fabric->policy, peer->node).text
                       : seen_port_name(call->fabric, far).text,
                  departed->peer_number, peer ? "" : ", and that switch has left too");
    else
        fail_with(error, "%s has left the fabric", name.text);
}

const struct port *call_port_or_last_peer(struct call *call, const char *argument,
                                          const struct last_seen_port **departed)
{
    const char *text = call_text(call, argument);
    struct error error = {"no port was named"};
    bool named = text && text[0];
    const struct port *port = named ? find_numbered(call->fabric, text, &error) : NULL;
    const struct last_seen_port *gone = named && !port ? find_departed(call, text) : NULL;

    if (gone)
        say_departed(call, gone, &error);
    if (departed && (*departed = gone))
        port = seen_port_peer(call->fabric, gone);
    if (!port)
        call_fail(call, "%s", error.text);
    return port;
}

const struct port *call_port(struct call *call, const char *argument)
{
    return call_port_or_last_peer(call, argument, NULL);
}

/* Returns false if the name is no single host's: a factory gives one name to many. */
static bool add_host_port(struct host_ports *ports, struct host_port port)
{
    if (ports->count == HOST_PORTS_MAX || is_factory_name(port.name.text))
        return false;
    ports->list[ports->count++] = port;
    return true;
}

static bool add_present(struct host_ports *ports, const struct fabric *fabric, const char *text)
{
    size_t count;
    struct node *const *nodes = topology_nodes(fabric->topology, &count);

    for (size_t i = 0; i < count; i++) {
        const struct node *node = nodes[i];

        if (!name_fit(fabric->policy, node->guid, node->description, text))
            continue;
        if (node->type == NODE_SWITCH)
            return false;
        for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++)
            if (port->peer &&
                !add_host_port(ports, (struct host_port){.port = port,
                                                         .name = node_name(fabric->policy, node),
                                                         .number = port->number}))
                return false;
    }
    return true;
}

/* By a port that is on its cable, or that describes itself as it did. */
static bool is_replaced(const struct host_ports *ports, const struct fabric *fabric,
                        const struct last_seen_port *seen)
{
    const struct port *peer = seen_port_peer(fabric, seen);

    for (const struct host_port *each = ports->list; each < ports->list + ports->count; each++)
        if (each->port && each->number == seen->number &&
            !memcmp(each->port->node->description, seen->description, NODE_DESCRIPTION_SIZE))
            return true;
    return peer && peer->peer;
}

static bool add_departed(struct host_ports *ports, const struct call *call, const char *text)
{
    const struct fabric *fabric = call->fabric;

    for (const struct last_seen_port *each = call->control->last_seen->ports; each;
         each = each->hh.next) {
        const struct port *port = topology_port(fabric->topology, each->port_guid);

        if (!each->peer_guid || (port && port->peer) ||
            !name_fit(fabric->policy, each->node_guid, each->description, text) ||
            is_replaced(ports, fabric, each))
            continue;
        if (!add_host_port(ports, (struct host_port){.departed = each,
                                                     .name = seen_port_name(fabric, each),
                                                     .number = each->number}))
            return false;
    }
    return true;
}

static int compare_host_ports(const void *left, const void *right)
{
    const struct host_port *a = left, *b = right;
    int order = strverscmp(a->name.text, b->name.text);

    return order ? order : COMPARE(a->number, b->number);
}

void call_host_ports(const struct call *call, const char *argument, struct host_ports *ports)
{
    const char *text = call_text(call, argument);
    uint64_t number;

    ports->count = 0;
    if (!text || !text[0] ||
        (parse_address(text, &number) && find_by_number(call->fabric->topology, number)))
        return;
    if (!add_present(ports, call->fabric, text) || !add_departed(ports, call, text))
        ports->count = 0;
    qsort(ports->list, ports->count, sizeof(*ports->list), compare_host_ports);
}
