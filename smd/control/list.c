#include "smd/control/list.h"

json_t *list_row(const struct call *call, list_columns *columns, const void *item)
{
    struct row row = {json_object(), call, call ? call->fabric : NULL};

    columns(&row, item);
    return row.json;
}

void list_check_filter(struct call *call, list_columns *columns)
{
    json_t *ignored = json_array();

    filter_add(call, ignored, list_row(NULL, columns, NULL));
    json_decref(ignored);
}

void list_send(struct call *call, const struct list *list)
{
    struct slice slice = {0};
    const void *item = NULL;
    json_t *rows = json_array(), *part = json_pack("{s:o}", list->key, rows);

    list_check_filter(call, list->columns);
    while (part_has_room(rows, &slice) && (item = list->next(call)))
        filter_add(call, rows, list_row(call, list->columns, item));
    if (item)
        call_part(call, part);
    else
        call_done(call, part);
}

void list_print(const struct cli *cli, const struct list *list, const json_t *result)
{
    json_t *rows = json_object_get(result, list->key), *heading;
    const char *field;

    if (!json_array_size(rows)) {
        print(cli, "No %s.\n", list->key);
        return;
    }
    if (list->order)
        sort_rows(rows, list->order);

    json_t *headings = list_row(NULL, list->columns, NULL);
    struct grid *grid = grid_new("");
    json_object_foreach (headings, field, heading)
        if (json_is_string(heading))
            grid_add(grid, HEADING, "%s", json_string_value(heading));
    FOR_EACH_ITEM (row, rows)
        json_object_foreach (headings, field, heading)
            if (json_is_string(heading))
                grid_add_member(grid, row, field);
    grid_print(cli, grid);
    json_decref(headings);
}
