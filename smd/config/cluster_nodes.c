#include "smd/config/cluster_nodes.h"

#include <ctype.h>

static bool read_endpoint(struct reader *reader, char *text, struct endpoint *endpoint)
{
    char *colon = strrchr(text, ':');
    size_t length = colon ? (size_t)(colon - text) : 0;
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    char *host = text + bracketed;
    uint64_t port;

    length -= 2 * bracketed;
    if (!colon || length == 0 || length >= sizeof(endpoint->host) ||
        strcspn(host, bracketed ? " \t/\"#[]" : " \t/\"#[]:") != length)
        return reader_fail(reader, "bad address '%.64s': write HOST:PORT or [IPv6]:PORT", text);
    if (!read_number(reader, "port", colon + 1, 1, UINT16_MAX, &port))
        return false;
    for (size_t i = 0; i < length && host[i] != '%'; i++)
        host[i] = (char)tolower((unsigned char)host[i]);
    snprintf(endpoint->host, sizeof(endpoint->host), "%.*s", (int)length, host);
    endpoint->port = (uint16_t)port;
    return true;
}

static bool parse_endpoint(struct reader *reader, UNUSED const struct key *key, char *text,
                           void *field)
{
    return strcasecmp(text, "off") == 0 || read_endpoint(reader, text, field);
}

static void print_endpoint(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const struct endpoint *endpoint = field;

    if (endpoint->port)
        reader_emit(writer, strchr(endpoint->host, ':') ? "[%s]:%u" : "%s:%u", endpoint->host,
                    endpoint->port);
}

const struct key_type type_endpoint = {.parse = parse_endpoint, .print = print_endpoint};

bool node_name_is_valid(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at))
            return false;
    return *name && strlen(name) < NODE_NAME_SIZE;
}

static bool add_cluster_node(struct reader *reader, struct cluster_nodes *nodes,
                             const struct cluster_node *node)
{
    for (size_t i = 0; i < nodes->count; i++) {
        const struct cluster_node *other = &nodes->list[i];

        if (strcasecmp(other->name, node->name) == 0)
            return reader_fail(reader, "node %s is listed twice: keep one line", node->name);
        if (strcmp(other->address.host, node->address.host) == 0 &&
            other->address.port == node->address.port)
            return reader_fail(reader, "nodes %s and %s have one address: give each its own",
                               other->name, node->name);
    }
    if (nodes->count == CLUSTER_NODES_MAX)
        return reader_fail(reader, "a cluster has at most %d nodes", CLUSTER_NODES_MAX);
    nodes->list[nodes->count++] = *node;
    return true;
}

static bool parse_cluster_node(struct reader *reader, UNUSED const struct key *key, char *text,
                               void *field)
{
    const char *name = text_item(&text);
    char *address = text_item(&text);
    const char *priority_text = text_item(&text);
    struct cluster_node node = {0};
    uint64_t priority = 0;

    if (!name || !address || text_item(&text))
        return reader_fail(reader, "write 'cluster_node NAME HOST:PORT [PRIORITY]'");
    if (!node_name_is_valid(name))
        return reader_fail(reader, "bad node name '%.64s': " NODE_NAME_RULE, name);
    if (!read_endpoint(reader, address, &node.address) ||
        (priority_text && !read_number(reader, "priority", priority_text, 0, 15, &priority)))
        return false;
    snprintf(node.name, sizeof(node.name), "%s", name);
    node.priority = priority_text ? (int)priority : -1;
    return add_cluster_node(reader, field, &node);
}

static void print_cluster_nodes(struct reader *writer, const struct key *key, const void *field)
{
    const struct cluster_nodes *nodes = field;

    for (size_t i = 0; i < nodes->count; i++) {
        if (i > 0)
            reader_emit(writer, "\n%s ", key->name);
        reader_emit(writer, "%s ", nodes->list[i].name);
        print_endpoint(writer, key, &nodes->list[i].address);
        if (nodes->list[i].priority >= 0)
            reader_emit(writer, " %d", nodes->list[i].priority);
    }
}

const struct key_type type_cluster_node = {
    .parse = parse_cluster_node, .print = print_cluster_nodes, .accumulates = true};
