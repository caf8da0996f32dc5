#include "smd/config/name_map.h"

#include "base/compare.h"
#include "smd/config/keys.h"

#define NAME_LENGTH_MAX 255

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
static void parse(struct policy *policy, struct reader *reader)
{
    struct name_map *map = policy->parsed[PART_NAMES];
    size_t count = 0, capacity = 0;

    reader->lenient = !reader->origin.stored;
    for (char *line; (line = reader_line(reader));) {
        map->entries = grow(map->entries, &capacity, count + 1, sizeof(*map->entries));
        if (read_name(reader, line, &map->entries[count]))
            count++;
    }
    if (count == 0) {
        reader_warn_of_empty(reader, "no name, so nodes go by their descriptions");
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

static void clear(void *parsed)
{
    struct name_map *map = parsed;

    for (size_t i = 0; i < map->count; i++)
        free(map->entries[i].name);
    free(map->entries);
}

/* Names are only shown. */
static bool is_dispensable(const struct policy *policy UNUSED)
{
    return true;
}

const struct policy_file name_map_file = {
    .part = PART_NAMES,
    .name = "node-names",
    .key = "node_name_map_name",
    .size_limit = 8 * MEBIBYTE,
    .parsed_size = sizeof(struct name_map),
    .parse = parse,
    .clear = clear,
    .is_dispensable = is_dispensable,
};

bool is_factory_name(const char *name)
{
    /* The second is a host that described its adapter before it had learnt its own name. */
    return strstr(name, "Mellanox Technologies") ||
           strncmp(name, "localhost ", strlen("localhost ")) == 0;
}

const char *policy_node_name(const struct policy *policy, uint64_t node_guid,
                             const char *description)
{
    const struct name_map *map = policy->parsed[PART_NAMES];
    const struct node_name *entry =
        map->count ? bsearch(&node_guid, map->entries, map->count, sizeof(*entry), compare_uint64)
                   : NULL;

    return entry ? entry->name : description;
}
