/*
 * smd takes spellings that OpenSM passes over, refuses or reads as something else. A site's fabric
 * has run on OpenSM's reading, so each such spelling gets a warning, once in a file.
 */
#pragma once

#include "smd/config/keys.h"

/* How OpenSM reads the lines of one kind of file. */
struct line_habits {
    size_t length_max; /* it takes the rest for another line; 0: any length */
    bool takes_crlf;
    const char *failure; /* what it does with a line that it cannot read */
};

extern const struct line_habits settings_habits, partitions_habits, qos_habits;

/* A line as it stood in the file, without its comment. */
struct raw_line {
    size_t length;
    bool has_unseen; /* a byte-order mark, or a no-break space */
    bool is_blank, ends_in_crlf, ends_in_cr;
};

void spelling_check_line(struct reader *reader, const struct raw_line *line);

/* `otherwise` says what OpenSM does with any word but `proper`: "ignores it", for example. */
void spelling_check_word(struct reader *reader, const char *word, const char *proper,
                         const char *otherwise);

/* For an MTU or a rate in real units, of which OpenSM takes the leading digits for a code. */
void spelling_check_code(struct reader *reader, const char *what, const char *text, uint8_t code,
                         uint8_t lowest, uint8_t highest);

/* A setting that has parsed: `name` and `value` as they were written, and the field they filled. */
void spelling_check_setting(struct reader *reader, const struct key *key, const char *name,
                            const char *value, const void *field);
