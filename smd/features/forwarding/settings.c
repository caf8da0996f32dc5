#include "smd/features/forwarding/settings.h"

/* By enum route_engine. */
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
        enum route_engine engine = ROUTE_FILE;

        if (strcasecmp(name, "no_fallback") == 0) {
            list->no_fallback = true;
            continue;
        }
        while (engine > ROUTE_AUTO && strcasecmp(name, engine_names[engine]) != 0)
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
