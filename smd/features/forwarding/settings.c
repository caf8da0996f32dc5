#include "smd/features/forwarding/settings.h"

#include <ctype.h>

#include "smd/ib/attributes.h"
#include "smd/ib/mad.h"

static void report_other_engine(struct reader *reader, const char *name)
{
    struct suggestion suggestion = {.word = name};

    for (size_t i = 0; i < COUNT_OF(route_engine_names); i++)
        suggestion_consider(&suggestion, route_engine_names[i]);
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
        enum route_engine engine = ROUTE_FILE;

        if (strcasecmp(name, "no_fallback") == 0) {
            list->no_fallback = true;
            continue;
        }
        while (engine > ROUTE_AUTO && strcasecmp(name, route_engine_names[engine]) != 0)
            engine--;
        if (strcasecmp(name, route_engine_names[engine]) != 0)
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
        reader_emit(writer, "%s%s", i ? "," : "", route_engine_names[list->engines[i]]);
    if (list->no_fallback)
        reader_emit(writer, "%sno_fallback", list->count ? "," : "");
}

static const char *engines_to_opensm(UNUSED const struct key *key, const char *text,
                                     UNUSED const void *field)
{
    return strcasecmp(text, UNSET) != 0 && text_has_capital(text) && !strstr(text, "torus-2QoS")
               ? "counts in smd, but OpenSM knows only small letters, and falls back to minhop"
               : NULL;
}

static const struct key_type type_engines = {
    .parse = parse_engines, .print = print_engines, .other_reading = engines_to_opensm};

const struct key forwarding_keys[] = {
    CLUSTER_KEY(forwarding_settings, routing_engine, &type_engines, TO_SWITCHES),
    CLUSTER_KEY(forwarding_settings, use_mfttop, &type_bool, "TRUE", TO_SWITCHES),
    {0},
};

static void parse_roots(struct policy *policy, struct reader *reader)
{
    struct guid_list *list = policy->parsed[PART_ROOTS];
    size_t capacity = 0;

    reader->lenient = !reader->origin.stored;
    for (char *line; (line = reader_line(reader));) {
        list->guids = grow(list->guids, &capacity, list->count + 1, sizeof(*list->guids));
        /* A name often follows the GUID. */
        if (read_guid(reader, text_cut(&line, " \t"), &list->guids[list->count]))
            list->count++;
    }
    if (list->count == 0)
        reader_warn_of_empty(reader, "no root, so smd chooses them");
    guid_list_settle(list);
    for (size_t i = 0; i < list->count; i++)
        reader_emit(reader, "0x%016" PRIx64 "\n", list->guids[i]);
}

static void clear_roots(void *parsed)
{
    free(((struct guid_list *)parsed)->guids);
}

/* Routes deliver, and are free of credit loops, with any roots or none. */
static bool roots_are_dispensable(const struct policy *policy UNUSED)
{
    return true;
}

const struct policy_file roots_file = {
    .part = PART_ROOTS,
    .name = "root-guids",
    .key = "root_guid_file",
    .size_limit = MEBIBYTE,
    .parsed_size = sizeof(struct guid_list),
    .parse = parse_roots,
    .clear = clear_roots,
    .is_dispensable = roots_are_dispensable,
};

/* The GUID that follows `label` in a line of a dump, or 0. */
static uint64_t labelled_guid(const char *line, const char *label)
{
    const char *at = strcasestr(line, label);

    return at && isblank((unsigned char)at[strlen(label)]) ? strtoull(at + strlen(label), NULL, 16)
                                                           : 0;
}

static bool read_route(struct reader *reader, const char *line, struct route_dump_entry *route)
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
static void parse_routes(struct policy *policy, struct reader *reader)
{
    struct route_dump *routes = policy->parsed[PART_ROUTES];
    struct route_dump_entry route = {0}, *entries = NULL;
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
            routes->entries = entries = grow(entries, &capacity, routes->count + 1, sizeof(route));
            entries[routes->count++] = route;
            reader_emit(reader, "0x%x %u portguid %" PRIx64 "\n", route.lid, route.port,
                        route.port_guid);
        }
    }
    if (routes->count == 0)
        reader_fail(reader, "the file holds no route: write it with dump_fts");
}

static void clear_routes(void *parsed)
{
    free((void *)((struct route_dump *)parsed)->entries);
}

static bool routes_are_dispensable(const struct policy *policy)
{
    const struct engine_list *list = &forwarding_settings(policy)->routing_engine;

    for (size_t i = 0; i < list->count; i++)
        if (list->engines[i] == ROUTE_FILE)
            return false;
    return true;
}

const struct policy_file routes_file = {
    .part = PART_ROUTES,
    .name = "routes",
    .key = "lfts_file",
    .size_limit = 32 * MEBIBYTE,
    .parsed_size = sizeof(struct route_dump),
    .parse = parse_routes,
    .clear = clear_routes,
    .is_dispensable = routes_are_dispensable,
    .entry_mark = '0',
};
