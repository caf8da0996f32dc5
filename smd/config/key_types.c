#include "smd/config/key_types.h"

#include <ctype.h>

#include "base/compare.h"

static uint64_t load(const struct key *key, const void *field)
{
    switch (key->size) {
    case 1:
        return *(const uint8_t *)field;
    case 2:
        return *(const uint16_t *)field;
    case 4:
        return *(const uint32_t *)field;
    default:
        return *(const uint64_t *)field;
    }
}

static bool read_whole_hex(struct reader *reader, const struct key *key, const char *text,
                           uint64_t *value)
{
    return text_to_number(text, value) ||
           reader_fail(reader, "bad %s '%.64s': use 0x and up to 16 hexadecimal digits", key->name,
                       text);
}

static bool parse_number(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t value;

    if (key->size == sizeof(value))
        return read_whole_hex(reader, key, text, field);
    if (!read_number(reader, key->name, text, key->min, key->max, &value))
        return false;
    if (key->size == 1)
        *(uint8_t *)field = (uint8_t)value;
    else if (key->size == 2)
        *(uint16_t *)field = (uint16_t)value;
    else
        *(uint32_t *)field = (uint32_t)value;
    return true;
}

void key_print_number(struct reader *writer, const struct key *key, const void *field)
{
    reader_emit(writer, "%" PRIu64, load(key, field));
}

static void print_hex(struct reader *writer, const struct key *key, const void *field)
{
    reader_emit(writer, "0x%0*" PRIx64, 2 * (int)key->size, load(key, field));
}

/* A mistyped key is most of the key, so the message does not repeat it. */
static bool parse_secret(struct reader *reader, const struct key *key, char *text, void *field)
{
    return text_to_number(text, field) ||
           reader_fail(reader, "bad %s: use 0x and up to 16 hexadecimal digits", key->name);
}

const struct key_type type_number = {.parse = parse_number, .print = key_print_number};
const struct key_type type_hex = {.parse = parse_number, .print = print_hex};
const struct key_type type_secret = {.parse = parse_secret, .print = print_hex};

static bool parse_bool(struct reader *reader, const struct key *key, char *text, void *field)
{
    static const char *const words[] = {"TRUE", "FALSE", NULL};

    *(bool *)field = read_word(reader, key->name, text, words) == 0;
    return !reader->failed;
}

static void print_bool(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    reader_emit(writer, "%s", *(const bool *)field ? "TRUE" : "FALSE");
}

static const char *bool_to_opensm(UNUSED const struct key *key, const char *text, const void *field)
{
    return *(const bool *)field && strcmp(text, "TRUE") != 0 ? "is TRUE to smd, but FALSE to OpenSM"
                                                             : NULL;
}

const struct key_type type_bool = {
    .parse = parse_bool, .print = print_bool, .other_reading = bool_to_opensm};

static bool parse_text(struct reader *reader, const struct key *key, char *text, void *field)
{
    if (*text == '=')
        return reader_fail(reader, "write '%s VALUE', with no '='", key->name);
    bool is_stdout = strcmp(key->name, "log_file") == 0 && strcmp(text, "-") == 0;
    *(char **)field = xstrdup(is_stdout ? "stdout" : text);
    return true;
}

static void print_text(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const char *text = *(char *const *)field;

    if (text)
        reader_emit(writer, strpbrk(text, "#'") ? "\"%s\"" : "%s", text);
}

static void reset_text(void *field)
{
    free(*(char **)field);
}

static const char *path_to_opensm(UNUSED const struct key *key, const char *text,
                                  UNUSED const void *field)
{
    return strcasecmp(text, UNSET) == 0 && text_has_capital(text)
               ? "is the default to smd, but a file's name to OpenSM"
               : NULL;
}

const struct key_type type_text = {.parse = parse_text, .print = print_text, .reset = reset_text};
const struct key_type type_path = {
    .parse = parse_text, .print = print_text, .reset = reset_text, .other_reading = path_to_opensm};

/* A list of just 0 holds no real GUID, and so allows nobody. */
static bool parse_guids(struct reader *reader, UNUSED const struct key *key, char *text,
                        void *field)
{
    struct guid_list *list = field;
    size_t capacity = 0;

    if (strcasecmp(text, "all") == 0)
        return true;
    for (const char *item; (item = text_item(&text));) {
        uint64_t guid = 0;
        bool nobody = strcasecmp(item, "none") == 0 || (text_to_number(item, &guid) && guid == 0);

        if (!nobody && !read_guid(reader, item, &guid))
            return false;
        list->guids = grow(list->guids, &capacity, list->count + 1, sizeof(guid));
        list->guids[list->count++] = guid;
    }
    guid_list_settle(list);
    return true;
}

static void print_guids(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const struct guid_list *list = field;

    for (size_t i = 0; i < list->count; i++)
        reader_emit(writer, "%s0x%016" PRIx64, i ? "," : "", list->guids[i]);
}

static void reset_guids(void *field)
{
    free(((struct guid_list *)field)->guids);
}

const struct key_type type_guids = {
    .parse = parse_guids, .print = print_guids, .reset = reset_guids};

bool guid_list_has(const struct guid_list *list, uint64_t guid)
{
    return list->count && bsearch(&guid, list->guids, list->count, sizeof(guid), compare_uint64);
}

void guid_list_settle(struct guid_list *list)
{
    size_t kept = 1;

    if (list->count == 0)
        return;
    qsort(list->guids, list->count, sizeof(*list->guids), compare_uint64);
    for (size_t i = 1; i < list->count; i++)
        if (list->guids[i] != list->guids[kept - 1])
            list->guids[kept++] = list->guids[i];
    list->count = kept;
}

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

bool same_endpoint(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

static bool share_an_address(const struct cluster_node *a, const struct cluster_node *b)
{
    for (size_t i = 0; i < CLUSTER_PATHS_MAX; i++)
        for (size_t j = 0; a->addresses[i].port && j < CLUSTER_PATHS_MAX; j++)
            if (same_endpoint(&a->addresses[i], &b->addresses[j]))
                return true;
    return false;
}

static bool read_cluster_node(struct reader *reader, char *text, struct cluster_node *node)
{
    const char *name = text_item(&text);
    char *first = text_item(&text), *next = text_item(&text);
    char *second = next && strpbrk(next, ":.") ? next : NULL;
    const char *priority_text = second ? text_item(&text) : next;
    uint64_t priority = 0;

    if (!name || !first || text_item(&text))
        return reader_fail(reader, "write 'cluster_node NAME HOST:PORT[,HOST:PORT] [PRIORITY]'");
    if (!node_name_is_valid(name))
        return reader_fail(reader, "bad node name '%.64s': " NODE_NAME_RULE, name);
    if (!read_endpoint(reader, first, &node->addresses[0]) ||
        (second && !read_endpoint(reader, second, &node->addresses[1])))
        return false;
    if (priority_text && strchr(priority_text, ':'))
        return reader_fail(reader, "node %s has three addresses: keep two", name);
    if (priority_text && !read_number(reader, "priority", priority_text, 0, 15, &priority))
        return false;
    snprintf(node->name, sizeof(node->name), "%s", name);
    node->priority = priority_text ? (int)priority : -1;
    return !same_endpoint(&node->addresses[0], &node->addresses[1]) ||
           reader_fail(reader, "node %s has the same address twice: keep one", name);
}

static bool parse_cluster_node(struct reader *reader, UNUSED const struct key *key, char *text,
                               void *field)
{
    struct cluster_nodes *nodes = field;
    struct cluster_node node = {0};

    if (!read_cluster_node(reader, text, &node))
        return false;
    for (const struct cluster_node *other = nodes->list; other < nodes->list + nodes->count;
         other++) {
        if (strcasecmp(other->name, node.name) == 0)
            return reader_fail(reader, "node %s is listed twice: keep one line", node.name);
        if (share_an_address(other, &node))
            return reader_fail(reader, "nodes %s and %s have one address: give each its own",
                               other->name, node.name);
    }
    if (nodes->count == CLUSTER_NODES_MAX)
        return reader_fail(reader, "a cluster has at most %d nodes", CLUSTER_NODES_MAX);
    nodes->list[nodes->count++] = node;
    return true;
}

static void print_cluster_nodes(struct reader *writer, const struct key *key, const void *field)
{
    const struct cluster_nodes *nodes = field;

    for (size_t i = 0; i < nodes->count; i++) {
        if (i > 0)
            reader_emit(writer, "\n%s ", key->name);
        reader_emit(writer, "%s ", nodes->list[i].name);
        print_endpoint(writer, key, &nodes->list[i].addresses[0]);
        if (nodes->list[i].addresses[1].port)
            reader_emit(writer, ",");
        print_endpoint(writer, key, &nodes->list[i].addresses[1]);
        if (nodes->list[i].priority >= 0)
            reader_emit(writer, " %d", nodes->list[i].priority);
    }
}

const struct key_type type_cluster_node = {
    .parse = parse_cluster_node, .print = print_cluster_nodes, .accumulates = true};

static bool parse_port_guids(struct reader *reader, const struct key *key, char *text, void *field)
{
    struct port_guids *guids = field;
    const char *first = text_item(&text), *spare = text_item(&text);

    if (!first || text_item(&text))
        return reader_fail(reader, "write 'guid GUID', or 'guid GUID,GUID' with a spare port");
    if (!read_whole_hex(reader, key, first, &guids->first) ||
        (spare && !read_whole_hex(reader, key, spare, &guids->spare)))
        return false;
    return !spare || (guids->first && guids->spare && guids->first != guids->spare) ||
           reader_fail(reader, "with a spare port, guid needs the GUIDs of two different ports");
}

static void print_port_guids(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const struct port_guids *guids = field;

    reader_emit(writer, "0x%016" PRIx64, guids->first);
    if (guids->spare)
        reader_emit(writer, ",0x%016" PRIx64, guids->spare);
}

const struct key_type type_port_guids = {.parse = parse_port_guids, .print = print_port_guids};
