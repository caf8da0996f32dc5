#include "smd/features/files/settings_file.h"

#include "smd/config/changes.h"
#include "smd/config/settings.h"

/* One key's value can be another's default, or overrule it. */
#define PASSES 3

/* Reads the line as the daemon would, so that every spelling of a key is found. */
static bool line_sets(const char *line, const char *key)
{
    struct error ignored;
    struct reader reader;

    reader_start(&reader, &(struct origin){.name = key, .error = &ignored}, line);

    char *words = reader_line(&reader);
    bool sets = words && strcasecmp(text_cut(&words, " \t"), key) == 0;
    free(reader_finish(&reader));
    return sets;
}

static void emit_setting(struct reader *out, const char *line, const char *key, const char *value)
{
    const char *comment = strchr(line, '#');

    if (value)
        reader_emit(out, "%s %s%s%s", key, value, comment ? " " : "", comment ? comment : "");
    else
        reader_emit(out, "# %s", line);
}

void settings_file_set(char **text, const char *key, const char *value)
{
    const char *newline = strstr(*text, "\r\n") ? "\r\n" : "\n";
    struct reader out = {0};
    bool found = false, ended = true;

    for (const char *rest = *text; *rest;) {
        size_t length = strcspn(rest, "\r\n"), breaks = strspn(rest + length, "\r\n");
        char *line = xasprintf("%.*s", (int)length, rest);
        bool sets = strcasestr(line, key) && line_sets(line, key);

        if (sets)
            emit_setting(&out, line, key, value);
        else
            reader_emit(&out, "%s", line);
        reader_emit(&out, "%.*s", (int)breaks, rest + length);
        found |= sets;
        ended = breaks > 0;
        rest += length + breaks;
        free(line);
    }
    if (value && !found)
        reader_emit(&out, "%s%s %s%s", ended ? "" : newline, key, value, newline);
    free(*text);
    *text = reader_finish(&out);
}

static bool has_line(const char *text, const char *key)
{
    char *copy = xstrdup(text), *rest = copy;
    bool found = false;

    for (char *line; !found && (line = strsep(&rest, "\r\n"));)
        found = strcasestr(line, key) && line_sets(line, key);
    free(copy);
    return found;
}

/* `current` is NULL if the text has a mistake, which may then be in any key's line. */
static bool needs_renewal(const char *text, const struct policy *current, const struct key *key,
                          const char *wanted)
{
    if (!current)
        return has_line(text, key->name);

    char *value = settings_value(settings_of(current), key);
    bool differs = strcmp(value, wanted) != 0;
    free(value);
    return differs;
}

/* Stops at the first key that it renews. Returns that key, or NULL. */
static const struct key *renew_from(char **text, const struct policy *wanted, const struct key *key)
{
    struct policy *current = policy_of_settings(*text, false);
    const struct key *renewed = NULL;

    for (; key->name && !renewed; key++) {
        char *value = key->scope == SCOPE_CLUSTER ? settings_value(settings_of(wanted), key) : NULL;

        if (value && needs_renewal(*text, current, key, value)) {
            settings_file_set(text, key->name, value);
            renewed = key;
        }
        free(value);
    }
    policy_free(current);
    return renewed;
}

bool settings_file_renew(char **text, const struct policy *wanted)
{
    bool secret = false;

    for (int pass = 0; pass < PASSES; pass++)
        for (const struct key *key = keys_all(); (key = renew_from(text, wanted, key)); key++)
            secret |= key->type == &type_secret;
    return secret;
}
