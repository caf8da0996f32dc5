/* Results as text for a person: members of JSON objects, colour, and aligned tables. */
#pragma once

#include "smd/control/cli.h"

PRINTF_LIKE(1, 2) struct phrase phrase_of(const char *format, ...);

/* "12 ms", "3.4 s", "5 min", "2 h" or "9 d". The second takes a member that holds milliseconds. */
struct phrase duration_phrase(double ms);
struct phrase duration_of(const json_t *object, const char *key);

/* "1 switch", "6 switches". The second takes a member that holds the count. */
struct phrase counted(size_t count, const char *one, const char *many);
struct phrase count_of(const json_t *object, const char *key, const char *one, const char *many);

/* A node's name, followed by its GUID if the name is a factory's and so tells nothing. */
struct phrase name_of(const json_t *object, const char *name_key, const char *guid_key);

/* A port of a result: "leaf-1 port 3". */
struct phrase port_phrase(const json_t *port);

/* A member that is an array of short texts: "a, b, ...". */
struct phrase joined(const json_t *object, const char *key);

enum colour {
    PLAIN,
    GOOD,
    WARN,
    BAD,
    HEADING,
};

/* Both print to smctl's output; the second in colour, if that is a terminal. */
#define print(cli, ...) fprintf((cli)->out, __VA_ARGS__)
PRINTF_LIKE(3, 4) void print_in(const struct cli *cli, enum colour colour, const char *format, ...);

/* The result's `warnings`. */
void show_warnings(const struct cli *cli, const json_t *result);

/* `headings` are separated by commas; cells in HEADING add more. Cells fill the rows in turn. */
struct grid *grid_new(const char *headings);
PRINTF_LIKE(3, 4) void grid_add(struct grid *grid, enum colour colour, const char *format, ...);

/* Adds a member of any simple type. */
void grid_add_member(struct grid *grid, const json_t *object, const char *key);

/* Prints the table, and frees it. */
void grid_print(const struct cli *cli, struct grid *grid);

/* Prints a table of the `fields`, which are separated by commas too. */
void print_rows(const struct cli *cli, const json_t *rows, const char *headings,
                const char *fields);

/* Orders an array of objects by a text or a number: leaf2 before leaf10. Ties keep their order. */
void sort_rows(json_t *rows, const char *key);
