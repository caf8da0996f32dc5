/* What the parsers share: lines, words and numbers in, and messages and canonical text out. */
#pragma once

#include <stdio.h>

#include "base/base.h"

#define WARNINGS_MAX 500
#define UNSET "(null)" /* as a value: the default */

/* Lines for the operator, each naming its file and line. Starts as zeros. */
struct warnings {
    char **lines;
    size_t count;
};

/* `warnings` may be NULL. */
void warnings_add(struct warnings *warnings, const char *line);
void warnings_free(struct warnings *warnings);

/* Where a text came from, and where messages about it go. */
struct origin {
    const char *name;
    bool stored; /* it is canonical already, and may have keys of a later release */
    struct error *error;
    struct warnings *warnings; /* may be NULL */
};

/* How OpenSM reads the lines of one kind of file. */
struct line_habits {
    size_t length_max; /* OpenSM takes the rest for another line; 0: any length */
    bool takes_crlf;
    bool spares_blank_lines; /* a byte-order mark or no-break space on one does no harm */
    const char *failure;     /* what OpenSM does with a line that it cannot read */
};

struct reader {
    struct origin origin;
    unsigned line;      /* 0: messages name no line */
    bool keep_comments; /* for files that have data in them */
    bool lenient;       /* a mistake is a warning, and the caller goes on to the next line */
    bool dispensable;   /* if it fails, the policy can do without the whole file */
    bool failed;
    const struct line_habits *habits; /* OpenSM's, to warn of what it reads otherwise; or NULL */

    char *copy, *next;
    char *canonical;
    size_t canonical_size, canonical_capacity;
};

void reader_start(struct reader *reader, const struct origin *origin, const char *text);

/* Returns the canonical text for the caller to free, or NULL if anything failed. */
char *reader_finish(struct reader *reader);
/* The same, for a caller that wants no text. Returns whether all went well. */
bool reader_close(struct reader *reader);

/* The next line that says anything, trimmed, for the caller to cut up. NULL after a failure. */
char *reader_line(struct reader *reader);

/* Returns false. Only the first failure is kept. */
PRINTF_LIKE(2, 3) bool reader_fail(struct reader *reader, const char *format, ...);
PRINTF_LIKE(2, 3) void reader_warn(struct reader *reader, const char *format, ...);
void reader_warn_of_empty(struct reader *reader, const char *lack);
/* Not if an earlier line of the file had the same warning. */
PRINTF_LIKE(2, 3) void reader_warn_once(struct reader *reader, const char *format, ...);
PRINTF_LIKE(2, 3) void reader_emit(struct reader *reader, const char *format, ...);

/*
 * smd takes spellings that OpenSM passes over, refuses or reads as something else. A site's fabric
 * has run on OpenSM's reading, so each gets a warning, once in a file. `otherwise` says what OpenSM
 * does with any word but `proper`: "ignores it", for example.
 */
void spelling_check_word(struct reader *reader, const char *word, const char *proper,
                         const char *otherwise);

/* In these, `what` names the value in a message. */
bool read_number(struct reader *reader, const char *what, const char *text, uint64_t min,
                 uint64_t max, uint64_t *value);
bool read_guid(struct reader *reader, const char *text, uint64_t *guid);
/* The index of `text`, in any letter case, in a list that ends with NULL. Fails with -1. */
int read_word(struct reader *reader, const char *what, const char *text, const char *const *words);

/* Decimal, hexadecimal after 0x, or octal after 0. */
bool text_to_number(const char *text, uint64_t *value);
bool text_has_capital(const char *text);
char *text_trim(char *text);
char *text_unquote(char *text, char quote);

/* Cuts off the trimmed text before the next delimiter. `*rest` becomes NULL if there is none. */
char *text_cut(char **rest, const char *delimiters);

/* The next item of a list that commas or spaces divide, or NULL. */
char *text_item(char **rest);

/* Finds what a word may be a misspelling of. Starts as {.word = ...}. */
struct suggestion {
    const char *word;
    const char *best; /* NULL: nothing is near */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);

/* MTUs and rates, as a code or in real units: 4096 or 4K, and 100G. Each gives the code. */
bool text_to_mtu(const char *text, uint8_t *code);
bool text_to_rate(const char *text, uint8_t *code);
bool read_mtu(struct reader *reader, const char *what, const char *text, uint8_t *code);
bool read_rate(struct reader *reader, const char *what, const char *text, uint8_t *code);
