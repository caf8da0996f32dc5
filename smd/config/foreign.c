#include "smd/config/foreign.h"

static const struct foreign_key *find_in(const struct foreign_key *key, const char *name)
{
    while (key->name && strcasecmp(key->name, name) != 0)
        key++;
    return key->name ? key : NULL;
}

const struct foreign_key *foreign_find(const char *name)
{
    const struct foreign_key *key = find_in(opensm_keys, name);

    return key ? key : find_in(nvidia_keys, name);
}

/* Whether the value is some spelling of "nothing", such as 0x0000, 0:0 or FALSE. */
static bool is_off(const char *value)
{
    return value[strspn(value, "0xX: \t")] == '\0' || strcasecmp(value, "FALSE") == 0;
}

static bool same_value(const char *value, const char *known)
{
    uint64_t a, b;

    if (text_to_number(value, &a) && text_to_number(known, &b))
        return a == b;

    /* Where a default file or directory lies depends on who built the manager. */
    char *path = xstrdup(value);
    for (size_t end = strlen(path); end > 0 && path[end - 1] == '/'; end--)
        path[end - 1] = '\0';
    bool same = strcasecmp(basename(path), known) == 0;
    free(path);
    return same;
}

/* `choices` are divided by spaces, and NULL stands for off. */
static bool is_among(const char *value, const char *choices)
{
    if (!choices)
        return is_off(value);

    char *copy = xstrdup(choices), *rest = copy;
    const char *choice;
    while ((choice = text_item(&rest)) && !same_value(value, choice))
        continue;
    bool found = choice != NULL;
    free(copy);
    return found;
}

static bool asks_for_protection(const struct mentions *mentions, const struct foreign_key *key,
                                const char *value)
{
    const struct mention *needed = key->needs ? mentions_find(mentions, key->needs) : NULL;

    return key->lack && !is_among(value, key->harmless ? key->harmless : key->quiet) &&
           (!key->needs || (needed && !is_off(needed->value)));
}

/* Values stay out of the messages: some are secrets. */
bool foreign_judge(const struct mentions *mentions, const struct origin *origin)
{
    for (size_t i = 0; i < mentions->count; i++) {
        const struct foreign_key *key = foreign_find(mentions->list[i].key);
        const struct mention *mention = key ? mentions_find(mentions, key->name) : NULL;
        if (!mention)
            continue;

        struct reader place = mentions_place(mentions, key->name, origin);
        if (asks_for_protection(mentions, key, mention->value))
            return reader_fail(&place,
                               "%s is not supported, and smd would not %s: remove it to run "
                               "without that",
                               key->name, key->lack);
        if (!is_among(mention->value, key->quiet)) {
            const char *advice = key->advice;
            if (!advice && find_in(nvidia_keys, key->name))
                advice = "it belongs to NVIDIA's subnet manager";
            reader_warn(&place, "%s is not supported%s%s", key->name, advice ? ": " : "",
                        advice ? advice : "");
        }
    }
    return true;
}
