#include "smd/config/mentions.h"

static struct mention *find(const struct mentions *mentions, const char *key)
{
    for (size_t i = 0; i < mentions->count; i++)
        if (strcmp(mentions->list[i].key, key) == 0)
            return &mentions->list[i];
    return NULL;
}

static void forget(struct mention *mention)
{
    free(mention->value);
    free(mention->source);
}

void mentions_add(struct mentions *mentions, const struct reader *reader, const char *key,
                  const char *value)
{
    struct mention *mention = find(mentions, key);

    if (mention && strcmp(mention->value, value) == 0)
        return;
    if (mention) {
        forget(mention);
    } else {
        mentions->list =
            grow(mentions->list, &mentions->capacity, mentions->count + 1, sizeof(*mention));
        mention = &mentions->list[mentions->count++];
    }
    *mention = (struct mention){key, xstrdup(value), xstrdup(reader->origin.name), reader->line};
}

void mentions_free(struct mentions *mentions)
{
    for (size_t i = 0; i < mentions->count; i++)
        forget(&mentions->list[i]);
    free(mentions->list);
    *mentions = (struct mentions){0};
}

const struct mention *mentions_find(const struct mentions *mentions, const char *key)
{
    const struct mention *mention = find(mentions, key);

    return mention && strcasecmp(mention->value, UNSET) != 0 ? mention : NULL;
}

struct reader mentions_place(const struct mentions *mentions, const char *key,
                             const struct origin *origin)
{
    const struct mention *mention = find(mentions, key);
    struct reader reader = {.origin = *origin};

    if (mention) {
        reader.origin.name = mention->source;
        reader.line = mention->line;
    }
    return reader;
}
