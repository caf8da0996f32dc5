/* What a feature adds to the configuration, and what all of them have added. */
#pragma once

#include "smd/config/key_types.h"
#include "smd/config/policy.h"

/* For a file that may be absent, and whose content the fabric can show. Only one file is so. */
struct inheritance {
    const char *fallback; /* takes the place of a found text that is damaged or too large */
    const struct alarm_kind *alarm; /* raised while a found text is in force */
    const char *advice;             /* that alarm's text */
};

/* A file that is a part of the policy. Parts are parsed in order of their numbers. */
struct policy_file {
    enum policy_part part;
    const char *name;       /* as commands show the part */
    const char *key;        /* the node's key that names the file */
    const char *usual_name; /* that key's default, or NULL */
    size_t size_limit;

    /*
     * policy->parsed[part] is this many bytes, which start as zeros. `parse` fills them, and gives
     * the reader the canonical text, or a failure. `clear` frees what they hold.
     */
    size_t parsed_size;
    void (*parse)(struct policy *policy, struct reader *reader);
    void (*clear)(void *parsed);

    /* The rest is optional. */
    const char *when_absent; /* parsed if there is no file */
    const struct inheritance *inheritance;
    /* If not, the file is not even read. */
    bool (*is_used)(const struct policy *policy);
    /* If so, a file with a mistake is left out, with a warning. */
    bool (*is_dispensable)(const struct policy *policy);
    /* A rule beside those of policy_may_replace(). */
    bool (*may_replace)(const struct policy *policy, const struct policy *in_force,
                        struct error *error);
    /*
     * For summaries of changes. In the canonical text, a line that starts with `entry_mark` stands
     * under the last line that does not, and one that starts with `closing_mark` says nothing.
     */
    char entry_mark, closing_mark;
};

/* Their values are members of struct policy and struct config themselves. */
extern const struct key core_keys[];

/* In the order of the features. Ends with one that has no name. */
const struct key *keys_all(void);
/* In any letter case. NULL if smd does not act on it. */
const struct key *key_find(const char *name);

/* Of any part but the settings. */
const struct policy_file *policy_file(enum policy_part part);
