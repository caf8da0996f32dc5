/*
 * A result that is one table. Its columns are declared once, and from them follow the daemon's
 * slices, the filter, the JSON rows, and the table that smctl prints.
 */
#pragma once

#include "smd/control/command.h"
#include "smd/control/filter.h"
#include "smd/control/walk.h"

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
