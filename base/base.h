/* What every file needs: fixed-width types, time, and allocation that cannot fail. */
#pragma once

#include <assert.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define UNUSED __attribute__((unused))

/* Microseconds on a clock that never steps. Logic is told the time; it never reads a clock. */
typedef int64_t usec_t;
#define MSEC ((usec_t)1000)
#define SECOND ((usec_t)1000000)
#define NEVER INT64_MAX
#define LONG_AGO (INT64_MIN / 4) /* before any reading, and safe to subtract from one */

/* CLOCK_BOOTTIME, which also counts a suspend: a lease must not outlive one. */
usec_t clock_now(void);

/* The first multiple of `period` after `now`. Timers that use it share their wake-ups. */
static inline usec_t next_multiple(usec_t now, usec_t period)
{
    return now - (now % period + period) % period + period;
}

/* Bytes that someone else owns. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Without the terminator, and without a copy. */
static inline struct bytes text_as_bytes(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

bool bytes_equal(struct bytes a, struct bytes b);

/* Either may be NULL. */
bool texts_equal(const char *a, const char *b);

/*
 * For any text that a node, a peer or a file supplied: each byte that is not printable ASCII
 * becomes
 * '?', in place. That takes in those above 127, where terminals find more controls. Returns `text`.
 */
char *make_printable(char *text);

/* For bytes that a function allocated for its caller. */
static inline void bytes_free(struct bytes bytes)
{
    free((void *)bytes.data);
}

/* These end the process when memory runs out; a standby then takes over. */
#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))
ALLOCATES void *xcalloc(size_t count, size_t size);
ALLOCATES void *xreallocarray(void *old, size_t count, size_t size);
ALLOCATES void *xmemdup(const void *data, size_t size);
ALLOCATES char *xstrdup(const char *text);
ALLOCATES PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);

/* Returns `array` with room for at least `count` elements, and updates `capacity`. */
ALLOCATES void *grow(void *array, size_t *capacity, size_t count, size_t size);

/* Why something failed: one line for a person. */
struct error {
    char text[512];
};

/* Fills in the error and returns false, for `return fail_with(error, ...)`. */
PRINTF_LIKE(2, 3) bool fail_with(struct error *error, const char *format, ...);

/* The next number of a reproducible sequence (SplitMix64). Not for secrets. */
uint64_t random_next(uint64_t *state);
