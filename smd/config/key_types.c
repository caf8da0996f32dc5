/* The kinds of value that keys take. What each prints, it parses back to the same value. */
#include <ctype.h>

#include "smd/config/keys.h"
#include "smd/config/parts.h"

#define NO_RATE_LIMIT 63
#define FDR10_ENABLE 1
#define FDR10_DISABLE 2
#define FDR10_NVIDIA_DEFAULT 255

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

static bool parse_number(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t value;

    if (key->size == sizeof(value))
        return text_to_number(text, field) ||
               reader_fail(reader, "bad %s '%.64s': use 0x and up to 16 hexadecimal digits",
                           key->name, text);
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

static void print_number(struct reader *writer, const struct key *key, const void *field)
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

const struct key_type type_number = {.parse = parse_number, .print = print_number};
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

const struct key_type type_bool = {.parse = parse_bool, .print = print_bool};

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

const struct key_type type_text = {parse_text, print_text, reset_text};
const struct key_type type_path = {parse_text, print_text, reset_text};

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

const struct key_type type_cluster_node = {.parse = parse_cluster_node,
                                           .print = print_cluster_nodes};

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

const struct key_type type_guids = {parse_guids, print_guids, reset_guids};

static const char *const engine_names[] = {"auto", "minhop", "updn", "ftree", "file"};

static void report_other_engine(struct reader *reader, const char *name)
{
    struct suggestion suggestion = {.word = name};

    for (size_t i = 0; i < COUNT_OF(engine_names); i++)
        suggestion_consider(&suggestion, engine_names[i]);
    suggestion_consider(&suggestion, "no_fallback");
    if (suggestion.best)
        reader_warn(
            reader,
            "routing_engine %.64s is unknown: the default engine is used; did you mean '%s'?", name,
            suggestion.best);
    else
        reader_warn(reader, "routing_engine %.64s is not supported: the default engine is used%s",
                    name, strncasecmp(name, "ar_", 3) == 0 ? ", with no adaptive routing" : "");
}

static bool parse_engines(struct reader *reader, UNUSED const struct key *key, char *text,
                          void *field)
{
    struct engine_list *list = field;
    unsigned listed = 0;

    if (*text == '=')
        return reader_fail(reader, "write 'routing_engine NAME', with no '='");
    for (const char *name; (name = text_item(&text));) {
        enum routing_engine engine = ENGINE_FILE;

        if (strcasecmp(name, "no_fallback") == 0) {
            list->no_fallback = true;
            continue;
        }
        while (engine > ENGINE_AUTO && strcasecmp(name, engine_names[engine]) != 0)
            engine--;
        if (strcasecmp(name, engine_names[engine]) != 0)
            report_other_engine(reader, name);
        if (!(listed >> engine & 1))
            list->engines[list->count++] = engine;
        listed |= 1U << engine;
    }
    return true;
}

static void print_engines(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const struct engine_list *list = field;

    for (size_t i = 0; i < list->count; i++)
        reader_emit(writer, "%s%s", i ? "," : "", engine_names[list->engines[i]]);
    if (list->no_fallback)
        reader_emit(writer, "%sno_fallback", list->count ? "," : "");
}

const struct key_type type_engines = {.parse = parse_engines, .print = print_engines};

/* By their ENFORCE_ bits. */
static const char *const enforcement_names[] = {"off", "in", "out", "both", NULL};

static bool parse_enforcement(struct reader *reader, const struct key *key, char *text, void *field)
{
    int bits = read_word(reader, key->name, text, enforcement_names);

    *(uint8_t *)field = (uint8_t)bits;
    return bits >= 0;
}

static void print_enforcement(struct reader *writer, UNUSED const struct key *key,
                              const void *field)
{
    reader_emit(writer, "%s", enforcement_names[*(const uint8_t *)field]);
}

const struct key_type type_enforcement = {.parse = parse_enforcement, .print = print_enforcement};

static bool parse_rate_limit(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t code;

    if (!text_to_number(text, &code) || code != NO_RATE_LIMIT)
        return read_rate(reader, key->name, text, field);
    *(uint8_t *)field = NO_RATE_LIMIT;
    return true;
}

const struct key_type type_rate_limit = {.parse = parse_rate_limit, .print = print_number};

static bool parse_fdr10(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t value;

    if (text_to_number(text, &value) && value == FDR10_NVIDIA_DEFAULT)
        value = FDR10_ENABLE;
    else if (!read_number(reader, key->name, text, 0, FDR10_DISABLE, &value))
        return false;
    *(uint8_t *)field = (uint8_t)value;
    return true;
}

const struct key_type type_fdr10 = {.parse = parse_fdr10, .print = print_number};

static bool parse_high_limit(struct reader *reader, const struct key *key, char *text, void *field)
{
    uint64_t limit = 0;
    bool unset = strcmp(text, "-1") == 0;

    if (!unset && !read_number(reader, key->name, text, 0, 255, &limit))
        return false;
    *(int16_t *)field = (int16_t)(unset ? -1 : (int)limit);
    return true;
}

static void print_high_limit(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    reader_emit(writer, "%d", *(const int16_t *)field);
}

const struct key_type type_high_limit = {.parse = parse_high_limit, .print = print_high_limit};

static bool parse_vlarb(struct reader *reader, const struct key *key, char *text, void *field)
{
    struct vlarb_list *list = field;

    while (text && *text) {
        char *weight_text = text_cut(&text, ",");
        const char *vl_text = text_cut(&weight_text, ":");
        uint64_t vl, weight;

        if (!weight_text || list->count == VLARB_ENTRIES_MAX)
            return reader_fail(reader, "bad %s: write up to %d of VL:WEIGHT, like 0:64,1:192",
                               key->name, VLARB_ENTRIES_MAX);
        if (!read_number(reader, "VL", vl_text, 0, 14, &vl) ||
            !read_number(reader, "weight", text_trim(weight_text), 0, 255, &weight))
            return false;
        list->entries[list->count].vl = (uint8_t)vl;
        list->entries[list->count++].weight = (uint8_t)weight;
    }
    return true;
}

static void print_vlarb(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const struct vlarb_list *list = field;

    for (size_t i = 0; i < list->count; i++)
        reader_emit(writer, "%s%u:%u", i ? "," : "", list->entries[i].vl, list->entries[i].weight);
}

const struct key_type type_vlarb = {.parse = parse_vlarb, .print = print_vlarb};

static bool parse_sl2vl(struct reader *reader, const struct key *key, char *text, void *field)
{
    struct sl2vl_list *list = field;

    while (text && *text) {
        uint64_t vl;

        if (list->count == SL_COUNT)
            return reader_fail(reader, "bad %s: write one VL for each of the %d SLs", key->name,
                               SL_COUNT);
        if (!read_number(reader, "VL", text_cut(&text, ","), 0, 15, &vl))
            return false;
        list->vls[list->count++] = (uint8_t)vl;
    }
    return true;
}

static void print_sl2vl(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    const struct sl2vl_list *list = field;

    for (size_t i = 0; i < list->count; i++)
        reader_emit(writer, "%s%u", i ? "," : "", list->vls[i]);
}

const struct key_type type_sl2vl = {.parse = parse_sl2vl, .print = print_sl2vl};
