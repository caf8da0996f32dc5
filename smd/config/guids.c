#include "smd/config/guids.h"

#include <ctype.h>

#include "base/compare.h"
#include "smd/config/parts.h"
#include "smd/ib/mad.h"

#define NAME_LENGTH_MAX 255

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

/* A failed copy leaves such a file, and it would change what is in force without a word. */
static void warn_of_empty(struct reader *reader, const char *lack)
{
    reader->line = 0;
    reader_warn(reader, "the file is empty: it has %s", lack);
}

void root_guids_parse(struct policy *policy, struct reader *reader)
{
    struct guid_list *list = &policy->root_guids;
    size_t capacity = 0;

    reader->lenient = !reader->origin.stored;
    for (char *line; (line = reader_line(reader));) {
        list->guids = grow(list->guids, &capacity, list->count + 1, sizeof(*list->guids));
        /* A name often follows the GUID. */
        if (read_guid(reader, text_cut(&line, " \t"), &list->guids[list->count]))
            list->count++;
    }
    if (list->count == 0)
        warn_of_empty(reader, "no root, so smd chooses them");
    guid_list_settle(list);
    for (size_t i = 0; i < list->count; i++)
        reader_emit(reader, "0x%016" PRIx64 "\n", list->guids[i]);
}

/* Names point into the reader's text until they are copied, so their addresses give their order. */
static int compare_names(const void *a, const void *b)
{
    const struct node_name *left = a, *right = b;
    int order = compare_uint64(a, b);

    return order ? order : COMPARE(left->name, right->name);
}

static bool read_name(struct reader *reader, char *line, struct node_name *entry)
{
    if (!read_guid(reader, text_cut(&line, " \t"), &entry->guid) || !line)
        return false;
    entry->name = text_trim(line);
    if (*entry->name == '"') {
        line = entry->name + 1;
        entry->name = text_cut(&line, "\"");
    }
    if (strlen(entry->name) > NAME_LENGTH_MAX || strchr(entry->name, '"'))
        return reader_fail(reader, "bad name: use at most %d bytes, with quotes only around them",
                           NAME_LENGTH_MAX);
    return *entry->name != '\0';
}

/* Of two names for a GUID the first counts, as it does for the stock tools. */
void name_map_parse(struct policy *policy, struct reader *reader)
{
    struct name_map *map = &policy->names;
    size_t count = 0, capacity = 0;

    reader->lenient = !reader->origin.stored;
    for (char *line; (line = reader_line(reader));) {
        map->entries = grow(map->entries, &capacity, count + 1, sizeof(*map->entries));
        if (read_name(reader, line, &map->entries[count]))
            count++;
    }
    if (count == 0) {
        warn_of_empty(reader, "no name, so nodes go by their descriptions");
        return;
    }
    qsort(map->entries, count, sizeof(*map->entries), compare_names);
    for (size_t i = 0; i < count; i++) {
        struct node_name entry = map->entries[i];

        if (map->count && map->entries[map->count - 1].guid == entry.guid)
            continue;
        map->entries[map->count++] = (struct node_name){entry.guid, xstrdup(entry.name)};
        reader_emit(reader, "0x%016" PRIx64 " \"%s\"\n", entry.guid, entry.name);
    }
}

void name_map_free(struct name_map *map)
{
    for (size_t i = 0; i < map->count; i++)
        free(map->entries[i].name);
    free(map->entries);
}

bool is_factory_name(const char *name)
{
    /* The second is a host that described its adapter before it had learnt its own name. */
    return strstr(name, "Mellanox Technologies") ||
           strncmp(name, "localhost ", strlen("localhost ")) == 0;
}

const char *policy_node_name(const struct policy *policy, uint64_t node_guid,
                             const char *description)
{
    const struct name_map *map = &policy->names;
    const struct node_name *entry =
        map->count ? bsearch(&node_guid, map->entries, map->count, sizeof(*entry), compare_uint64)
                   : NULL;

    return entry ? entry->name : description;
}

/* The GUID that follows `label` in a line of a dump, or 0. */
static uint64_t labelled_guid(const char *line, const char *label)
{
    const char *at = strcasestr(line, label);

    return at && isblank((unsigned char)at[strlen(label)]) ? strtoull(at + strlen(label), NULL, 16)
                                                           : 0;
}

static bool read_route(struct reader *reader, const char *line, struct fixed_route *route)
{
    char *after_lid, *after_port;
    uint64_t lid = strtoull(line, &after_lid, 16);
    uint64_t port = strtoull(after_lid, &after_port, 10);

    if (route->switch_guid == 0)
        return reader_fail(reader, "a route comes before any 'Unicast lids' line");
    if (lid > LID_UNICAST_MAX || port > LFT_NO_PORT || after_port == after_lid ||
        !strchr(" \t#:", *after_port))
        return reader_fail(reader, "bad route: write a LID and a port, like '0x0001 003'");
    route->lid = (uint16_t)lid;
    route->port = (uint8_t)port;
    route->port_guid = labelled_guid(line, "portguid");
    return true;
}

/* Takes what dump_fts prints, or opensm-lfts.dump. Headings and totals are passed over. */
void fixed_routes_parse(struct policy *policy, struct reader *reader)
{
    struct fixed_routes *routes = &policy->routes;
    struct fixed_route route = {0};
    size_t capacity = 0;

    reader->keep_comments = true;
    for (char *line; (line = reader_line(reader));) {
        if (strncasecmp(line, "Multicast", strlen("Multicast")) == 0) {
            reader_fail(reader, "this is a dump of multicast tables: use the unicast ones");
        } else if (strncasecmp(line, "Unicast", strlen("Unicast")) == 0) {
            route.switch_guid = labelled_guid(line, "guid");
            if (route.switch_guid == 0)
                reader_fail(reader, "the switch is not named: add 'guid 0x...'");
            reader_emit(reader, "Unicast lids guid 0x%016" PRIx64 "\n", route.switch_guid);
        } else if (strncasecmp(line, "0x", 2) == 0 && read_route(reader, line, &route)) {
            routes->entries = grow(routes->entries, &capacity, routes->count + 1, sizeof(route));
            routes->entries[routes->count++] = route;
            reader_emit(reader, "0x%x %u portguid %" PRIx64 "\n", route.lid, route.port,
                        route.port_guid);
        }
    }
    if (routes->count == 0)
        reader_fail(reader, "the file holds no route: write it with dump_fts");
}
