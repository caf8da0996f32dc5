#include "smd/control/list.h"

#include <ctype.h>
#include <errno.h>

#include "smd/config/reader.h"

#define ROWS_PER_SLICE 128 /* bounds the size of a reply */
#define FILTER_SIZE 1024

const struct node *walk_next_node(struct call *call)
{
    struct cursor *cursor = &call->cursor;

    if (cursor->started && cursor->guid == UINT64_MAX)
        return NULL;

    const struct node *node =
        topology_node_from(call->fabric->topology, cursor->started ? cursor->guid + 1 : 0);
    if (node) {
        cursor->started = true;
        cursor->guid = node->guid;
    }
    return node;
}

const void *walk_next_item(struct call *call, const struct sorted *items, size_t key_size)
{
    struct cursor *cursor = &call->cursor;
    const void *item = items->count ? items->items[0] : NULL;

    assert(key_size <= sizeof(cursor->key));
    if (cursor->started)
        item = sorted_after(items, cursor->key, key_size);
    if (item)
        memcpy(cursor->key, item, key_size);
    cursor->started |= item != NULL;
    return item;
}

bool part_has_room(const json_t *rows, struct slice *slice)
{
    return json_array_size(rows) < ROWS_PER_SLICE && slice_has_time(slice);
}

bool walk_nodes(struct call *call, const char *key, node_visitor *visit)
{
    struct slice slice = {0};
    const struct node *node = NULL;
    json_t *rows = json_array();

    while (part_has_room(rows, &slice) && (node = walk_next_node(call)))
        visit(call, node, rows);
    call_part(call, key ? json_pack("{s:O}", key, rows) : json_object());
    json_decref(rows);
    return !node;
}

bool parse_number(const char *text, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno;
}

static bool starts_with(const char *name, const char *wanted, char separator)
{
    size_t length = strlen(wanted);

    return strncasecmp(name, wanted, length) == 0 && (!name[length] || name[length] == separator);
}

bool is_named(const char *name, const char *wanted)
{
    const char *semicolon = strchr(name, ';');

    return starts_with(name, wanted, ' ') || starts_with(name, wanted, '.') ||
           (semicolon && starts_with(semicolon + 1, wanted, ':'));
}

static bool is_number(const json_t *value, const char *wanted)
{
    char *end;

    return json_is_number(value) && strtod(wanted, &end) == json_number_value(value) &&
           end != wanted && !*end;
}

static bool contains(const json_t *value, const char *wanted)
{
    const char *text = json_string_value(value);

    FOR_EACH_ITEM (item, value)
        if (contains(item, wanted))
            return true;
    return text ? strcasestr(text, wanted) != NULL : is_number(value, wanted);
}

/* The stock tools write "4xEDR" for "4x EDR". */
static bool equals_run_together(const char *text, const char *wanted)
{
    size_t length = strcspn(text, " ");

    return text[length] && strncasecmp(text, wanted, length) == 0 &&
           strcasecmp(text + length + 1, wanted + length) == 0;
}

/* A value may be typed as the table shows it, or as JSON does, and a GUID without its zeros. */
static bool equals(const char *key, const json_t *value, const char *wanted)
{
    const char *text = json_string_value(value);
    uint64_t held, number, ignored = strcmp(key, "pkey") == 0 ? PKEY_FULL : 0;

    FOR_EACH_ITEM (item, value)
        if (equals(key, item, wanted))
            return true;
    if (text && strncmp(text, "0x", 2) == 0 && parse_number(text, &held))
        return parse_number(wanted, &number) && (number | ignored) == (held | ignored);
    if (text)
        return is_named(text, wanted) || equals_run_together(text, wanted);
    if (json_is_true(value))
        return strcasecmp(wanted, "true") == 0 || strcasecmp(wanted, "yes") == 0;
    if (json_is_false(value))
        return strcasecmp(wanted, "false") == 0 || strcasecmp(wanted, "no") == 0;
    if (json_is_null(value))
        return strcasecmp(wanted, "null") == 0 || strcmp(wanted, "-") == 0;
    return is_number(value, wanted);
}

static void refuse_field(struct call *call, json_t *row, const char *field)
{
    char known[256] = "";

    for (void *each = json_object_iter(row); each; each = json_object_iter_next(row, each))
        snprintf(known + strlen(known), sizeof(known) - strlen(known), "%s%s", known[0] ? ", " : "",
                 json_object_iter_key(each));
    call_fail(call, "there is no field \"%.64s\"; the fields are %s", field, known);
}

static bool term_matches(struct call *call, json_t *row, char *term)
{
    char *sign = strchr(term, '=');
    bool negated = sign && sign > term && sign[-1] == '!';
    const char *key;
    json_t *value;

    if (sign) {
        sign[-(int)negated] = '\0';
        term = text_trim(term);
    }
    json_object_foreach (row, key, value)
        if (sign ? strcasecmp(key, term) == 0 : contains(value, term))
            return !sign || equals(key, value, text_trim(sign + 1)) != negated;
    if (sign)
        refuse_field(call, row, term);
    return false;
}

bool filter_add(struct call *call, json_t *rows, json_t *row)
{
    const char *filter = call_text(call, "filter");
    char terms[FILTER_SIZE], *rest;
    bool keep = snprintf(terms, sizeof(terms), "%s", filter ? filter : "") < FILTER_SIZE;

    if (!keep)
        call_fail(call, "the filter is over %d characters", FILTER_SIZE - 1);
    make_printable(terms); /* as the rows' text is */
    /* Every term is tried, so that a mistyped field is refused whatever the others match. */
    for (char *term = strtok_r(terms, ",", &rest); term; term = strtok_r(NULL, ",", &rest))
        keep &= term_matches(call, row, term + strspn(term, " "));
    if (keep)
        json_array_append(rows, row);
    json_decref(row);
    return keep;
}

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
