/*
 * A result that is one table. Its columns are declared once, and from them follow the daemon's
 * slices, the filter, the JSON rows, and the table that smctl prints. Slices keep a result that
 * covers the whole fabric from stalling the owner.
 */
#pragma once

#include "base/slice.h"
#include "base/sorted.h"
#include "smd/control/command.h"

struct row {
    json_t *json;
    const struct call *call;
    const struct fabric *fabric;
};

/*
 * Has a COLUMN for each field. smctl calls it for the headings, with no item, call or fabric, and
 * then no column's value is evaluated. A column whose heading is NULL is only in the JSON.
 */
typedef void list_columns(struct row *row, const void *item);

#define COLUMN(row, field, heading, value)                                                         \
    put((row)->json, field, (row)->call ? (value) : json_text(heading))

struct list {
    const char *key; /* of the array in the result */
    list_columns *columns;
    const void *(*next)(struct call *call); /* moves the cursor on; NULL after the last item */
    const char *order;                      /* optional: the field by which smctl sorts */
};

json_t *list_row(const struct call *call, list_columns *columns, const void *item);

/* Fails the call if its filter is mistaken, though there may be no row to try it on. */
void list_check_filter(struct call *call, list_columns *columns);

/* Sends the next rows that pass the filter. The last of them end the call. */
void list_send(struct call *call, const struct list *list);

void list_print(const struct cli *cli, const struct list *list, const json_t *result);

#define FILTER_HELP                                                                                \
    "FILTER keeps the rows in which some field contains it, in any letter case. FIELD=VALUE and\n" \
    "FIELD!=VALUE compare one field, named as in --json, or its first word. Commas join them.\n\n"

/*
 * Takes the row, and adds it if it passes the argument "filter". Returns whether it did. An unknown
 * field fails the call.
 */
bool filter_add(struct call *call, json_t *rows, json_t *row);

/* Decimal, or hexadecimal after "0x". */
bool parse_number(const char *text, uint64_t *number);

/*
 * Whether `wanted` is the whole name or the host name in it, in any letter case. Hosts describe
 * themselves as "HOSTNAME[.DOMAIN] DEVICE", and NVIDIA's managed switches as
 * "MF0;HOSTNAME:MODEL/U1".
 */
bool is_named(const char *name, const char *wanted);

/* These move the call's cursor on, in order of GUID or of key. NULL after the last. */
const struct node *walk_next_node(struct call *call);
const void *walk_next_item(struct call *call, const struct sorted *items, size_t key_size);

/* Whether a part that has these rows may take more. */
bool part_has_room(const json_t *rows, struct slice *slice);

typedef void node_visitor(struct call *call, const struct node *node, json_t *rows);

/* Visits the next nodes, and sends their rows as the array `key`, if any. True after the last. */
bool walk_nodes(struct call *call, const char *key, node_visitor *visit);
