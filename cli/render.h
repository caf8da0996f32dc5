/* Results as text for a person: members of JSON objects, colour, and aligned tables. */
#pragma once

#include <jansson.h>

#include "base/base.h"

/* A missing or null member gives "-", 0 or false. */
const char *text_of(const json_t *object, const char *key);
long long number_of(const json_t *object, const char *key);
bool flag_of(const json_t *object, const char *key);

struct phrase {
    char text[256];
};

/* A member that holds milliseconds: "12 ms", "3.4 s", "5 min", "2 h" or "9 d". */
struct phrase duration_of(const json_t *object, const char *key);

/* A member that counts things: "1 switch", "6 switches". */
struct phrase count_of(const json_t *object, const char *key, const char *one, const char *many);

/* A node's name, followed by its GUID if the name is a factory's and so tells nothing. */
struct phrase name_of(const json_t *object, const char *name_key, const char *guid_key);

/* A port of a result: "leaf-1 port 3". */
struct phrase port_phrase(const json_t *port);

enum colour {
    PLAIN,
    GOOD,
    WARN,
    BAD,
    HEADING,
};

/* Prints to standard output, in colour only if that is a terminal. */
PRINTF_LIKE(2, 3) void print_in(enum colour colour, const char *format, ...);

/* `headings` are separated by commas. Cells fill the rows from left to right. */
struct grid *grid_new(const char *headings);
PRINTF_LIKE(3, 4) void grid_add(struct grid *grid, enum colour colour, const char *format, ...);

/* Adds a member of any simple type. */
void grid_add_member(struct grid *grid, const json_t *object, const char *key);

/* Prints the table, and frees it. */
void grid_print(struct grid *grid);

/* Prints the array `key` as a table of the `fields`, which are separated by commas too. */
void print_rows(const json_t *result, const char *key, const char *headings, const char *fields);

/* Orders an array of objects by a text or a number: leaf2 before leaf10. Ties keep their order. */
void sort_rows(json_t *rows, const char *key);
