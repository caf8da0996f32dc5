#include "smd/config/settings.h"

#include <ctype.h>

#include "smd/config/foreign.h"

#define UNKNOWN_KEYS_MAX 450

static const struct line_habits settings_habits = {.length_max = 1022,
                                                   .takes_crlf = true,
                                                   .spares_blank_lines = true,
                                                   .failure = "ignores the line"};

/* Where the struct is that holds a feature's key. NULL if its scope is left alone. */
static void **owner_of(struct settings settings, const struct key *key)
{
    if (key->scope == SCOPE_NODE)
        return settings.config ? &settings.config->settings[key->feature] : NULL;
    return settings.policy ? &settings.policy->settings[key->feature] : NULL;
}

void *settings_field(struct settings settings, const struct key *key)
{
    void **owner = owner_of(settings, key);
    void *core = key->scope == SCOPE_NODE ? (void *)settings.config : (void *)settings.policy;

    return owner ? (char *)(key->feature == FEATURE_CORE ? core : *owner) + key->offset : NULL;
}

static void clear(const struct key *key, void *field)
{
    if (key->type->reset)
        key->type->reset(field);
    memset(field, 0, key->size);
}

static void restore_default(const struct key *key, void *field)
{
    struct error error;
    struct reader reader = {.origin = {.name = key->name, .error = &error}};
    char text[64];

    clear(key, field);
    if (!key->initial)
        return;
    snprintf(text, sizeof(text), "%s", key->initial);
    key->type->parse(&reader, key, text, field);
    assert(!reader.failed);
}

void settings_default(struct settings settings)
{
    for (const struct key *key = keys_all(); key->name; key++) {
        void **owner = owner_of(settings, key);

        if (owner && !*owner && key->feature != FEATURE_CORE)
            *owner = xcalloc(1, key->owner_size);
        if (owner)
            restore_default(key, settings_field(settings, key));
    }
}

void settings_free(struct settings settings)
{
    for (const struct key *key = keys_all(); key->name; key++)
        if (owner_of(settings, key))
            clear(key, settings_field(settings, key));
    for (enum feature_id id = 0; id < FEATURE_COUNT; id++) {
        free(settings.config ? settings.config->settings[id] : NULL);
        free(settings.policy ? settings.policy->settings[id] : NULL);
    }
}

char *settings_value(struct settings settings, const struct key *key)
{
    struct reader writer = {0};

    key->type->print(&writer, key, settings_field(settings, key));
    if (writer.canonical_size == 0)
        reader_emit(&writer, UNSET);
    return reader_finish(&writer);
}

char *settings_text(struct settings settings, bool with_secrets)
{
    struct reader writer = {0};

    for (const struct key *key = keys_all(); key->name; key++) {
        if (!settings_field(settings, key))
            continue;
        char *value = settings_value(settings, key);
        reader_emit(&writer, "%s %s\n", key->name,
                    with_secrets || key->type != &type_secret ? value : HIDDEN);
        free(value);
    }
    return reader_finish(&writer);
}

/* The value stays out of the messages: it may be a secret. */
static void report_unknown(struct reader *reader, const char *name)
{
    struct suggestion suggestion = {.word = name};
    size_t length = strlen(name);

    for (const struct key *key = keys_all(); key->name; key++)
        suggestion_consider(&suggestion, key->name);
    for (const struct foreign_key *key = opensm_keys; key->name; key++)
        suggestion_consider(&suggestion, key->name);
    for (const struct foreign_key *key = nvidia_keys; key->name; key++)
        suggestion_consider(&suggestion, key->name);
    /* The name may lack its last word, as `failover_timeout` does. */
    for (const struct key *key = keys_all(); key->name && !suggestion.best; key++)
        if (strncasecmp(name, key->name, length) == 0 &&
            strrchr(key->name, '_') == key->name + length)
            suggestion.best = key->name;
    if (suggestion.best)
        reader_fail(reader, "unknown key '%s': did you mean '%s'?", name, suggestion.best);
    else
        reader_warn(reader, "unknown key '%.64s' is ignored", name);
}

static void parse_value(struct reader *reader, const struct key *key, const char *value,
                        void *field)
{
    if (strcasecmp(value, UNSET) == 0) {
        restore_default(key, field);
    } else if (*value == '\0') {
        reader_fail(reader, "%s has no value: give one, or %s for the default", key->name, UNSET);
    } else {
        char *text = xstrdup(value);

        if (!key->type->accumulates)
            clear(key, field);
        key->type->parse(reader, key, text, field);
        free(text);
    }
}

/* Masks with bits that name no speed or width, for which OpenSM takes its default. */
static bool is_spare_mask(const struct key *key, const void *field)
{
    static const struct {
        const char *key;
        uint8_t first, last;
    } spares[] = {{"force_link_speed", 8, 14},
                  {"force_link_speed_ext", 16, 29},
                  {"force_link_width", 32, 254}};

    for (size_t i = 0; i < COUNT_OF(spares); i++)
        if (strcmp(spares[i].key, key->name) == 0)
            return *(const uint8_t *)field >= spares[i].first &&
                   *(const uint8_t *)field <= spares[i].last;
    return false;
}

/* Warns if OpenSM makes something else of a setting that has parsed. */
static void check_spelling(struct reader *reader, const struct key *key, const char *name,
                           const char *value, const void *field)
{
    const char *other =
        key->type->other_reading ? key->type->other_reading(key, value, field) : NULL;

    if (!other && strchr(value, '#'))
        other = "is read whole by smd, but OpenSM ends it at the '#'";
    if (!other && is_spare_mask(key, field))
        other = "is a mask to smd, but OpenSM enables all that a port supports";
    spelling_check_word(reader, name, key->name, "ignores the line");
    if (other)
        reader_warn_once(reader, "'%s %.64s' %s", key->name, value, other);
}

/* Returns whether the key is known, be it another manager's. */
static bool assign(struct settings settings, struct reader *reader, const char *name,
                   const char *value)
{
    const struct key *key = key_find(name);
    const struct foreign_key *foreign = key ? NULL : foreign_find(name);
    void *field = key ? settings_field(settings, key) : NULL;

    if (!key && !foreign)
        return false;
    if (settings.policy && !reader->origin.stored)
        mentions_add(&settings.policy->mentions, reader, key ? key->name : foreign->name, value);
    if (field)
        parse_value(reader, key, value, field);
    if (field && !reader->failed && !key->smd_only)
        check_spelling(reader, key, name, value, field);
    return true;
}

void settings_assign(struct settings settings, struct reader *reader, const char *name,
                     const char *value)
{
    if (!assign(settings, reader, name, value))
        report_unknown(reader, name);
}

/* A word that has run into its value is none, and is never shown. */
static bool is_key_name(const char *word)
{
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_-.", *at))
            return false;
    return isalpha((unsigned char)*word) && !strcasestr(word, "0x");
}

static bool is_listed(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(names[i], name) == 0)
            return true;
    return false;
}

bool settings_parse(struct settings settings, const char *text, const struct origin *origin)
{
    struct reader reader;
    const char *unknown[UNKNOWN_KEYS_MAX];
    size_t unknown_count = 0;

    reader_start(&reader, origin, text);
    reader.habits = &settings_habits;
    for (char *line; (line = reader_line(&reader));) {
        const char *name = text_cut(&line, " \t");
        char *value = line ? text_trim(line) : NULL;

        if (assign(settings, &reader, name,
                   value ? text_unquote(value, *value == '\'' ? '\'' : '"') : ""))
            continue;
        if (!is_key_name(name)) {
            reader_fail(&reader, "this is not a setting: write 'KEY VALUE', with a space between");
        } else if (origin->stored || is_listed(unknown, unknown_count, name)) {
            continue;
        } else if (unknown_count == UNKNOWN_KEYS_MAX) {
            reader_fail(&reader, "over %d keys are unknown: is this the right file?",
                        UNKNOWN_KEYS_MAX);
        } else {
            report_unknown(&reader, name);
            unknown[unknown_count++] = name;
        }
    }
    return reader_close(&reader);
}
