/*
 * smd takes spellings that OpenSM passes over, refuses or reads as something else. A site's fabric
 * has run on OpenSM's reading, so each such spelling gets a warning, once in a file.
 */
#pragma once

#include "smd/config/key_types.h"

/* `otherwise` says what OpenSM does with any word but `proper`: "ignores it", for example. */
void spelling_check_word(struct reader *reader, const char *word, const char *proper,
                         const char *otherwise);

/* For an MTU or a rate in real units, of which OpenSM takes the leading digits for a code. */
void spelling_check_code(struct reader *reader, const char *what, const char *text, uint8_t code,
                         uint8_t lowest, uint8_t highest);

/* A setting that has parsed: `name` and `value` as they were written, and the field they filled. */
void spelling_check_setting(struct reader *reader, const struct key *key, const char *name,
                            const char *value, const void *field);
