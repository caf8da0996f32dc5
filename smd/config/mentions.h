/*
 * Which keys a file and the flags gave, and where. Some can be judged only once all are known,
 * since the last line counts and one key may depend on another.
 */
#pragma once

#include "smd/config/reader.h"

struct mention {
    const char *key; /* borrowed from a table of keys */
    char *value;
    char *source; /* a file, or a flag */
    unsigned line;
};

/* In the order in which the keys first came. Starts as zeros. */
struct mentions {
    struct mention *list;
    size_t count, capacity;
};

/* Replaces an earlier mention of the key that has another value. */
void mentions_add(struct mentions *mentions, const struct reader *reader, const char *key,
                  const char *value);
void mentions_free(struct mentions *mentions);

/* NULL if the key was not given, or was given as (null). */
const struct mention *mentions_find(const struct mentions *mentions, const char *key);

/* A reader that is good only for messages, which name the key's place. */
struct reader mentions_place(const struct mentions *mentions, const char *key,
                             const struct origin *origin);
