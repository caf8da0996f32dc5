/* What the parts of the parser of qos-policy.conf share. */
#pragma once

#include "smd/config/name_index.h"
#include "smd/features/qos/rules.h"

enum section {
    SECTION_GROUPS,
    SECTION_LEVELS,
    SECTION_RULES,
    SECTION_ULPS,
    SECTION_SETUP
};

struct line {
    char *text;
    unsigned number;
    enum section section;
};

struct parser {
    struct reader *reader;
    const struct policy *policy;
    struct qos_levels *qos;
    struct line *lines;
    size_t line_count;
    struct name_index partition_names, group_names, level_names;
};

enum range_kind {
    OF_GUIDS,
    OF_SERVICE_IDS,
    OF_CLASSES,
    OF_PKEYS,
    OF_TCP_PORTS
};

extern const struct line_habits qos_habits;

/* The section's next line from `at` on. NULL at its end, or after a failure. */
char *qos_next_line(struct parser *parser, enum section section, size_t *at);
bool qos_is_end_of(struct reader *reader, const char *line, const char *name);

/* As read_word, for the words that OpenSM knows only in small letters. */
int qos_read_keyword(struct reader *reader, const char *what, const char *text,
                     const char *const *words);

/* "1, 5-7", added to the set after an offset. */
void qos_read_ranges(struct reader *reader, char *list, enum range_kind kind, uint64_t offset,
                     struct range_set *set);
