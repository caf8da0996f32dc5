#include "smd/control/render.h"

#include <stdarg.h>

#include "base/compare.h"
#include "smd/config/name_map.h"

#define COLUMNS_MAX 16
#define COLUMN_GAP 2

struct cell {
    char *text;
    enum colour colour;
};

struct grid {
    struct cell *cells;
    size_t count, capacity;
    size_t columns;
};

struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase;
    va_list args;

    va_start(args, format);
    vsnprintf(phrase.text, sizeof(phrase.text), format, args);
    va_end(args);
    return phrase;
}

struct phrase duration_phrase(double ms)
{
    static const struct {
        double below, unit;
        int decimals;
        const char *name;
    } scales[] = {
        {9.95, 1, 1, "ms"},   {999.5, 1, 0, "ms"},      {9950, 1e3, 1, "s"},
        {120e3, 1e3, 0, "s"}, {7200e3, 60e3, 0, "min"}, {172800e3, 3600e3, 0, "h"},
        {0, 86400e3, 0, "d"},
    };
    size_t i = 0;

    while (i + 1 < COUNT_OF(scales) && ms >= scales[i].below)
        i++;
    return phrase_of("%.*f %s", scales[i].decimals, ms / scales[i].unit, scales[i].name);
}

struct phrase duration_of(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_number(value) ? duration_phrase(json_number_value(value)) : phrase_of("-");
}

struct phrase counted(size_t count, const char *one, const char *many)
{
    return phrase_of("%zu %s", count, count == 1 ? one : many);
}

struct phrase count_of(const json_t *object, const char *key, const char *one, const char *many)
{
    return counted((size_t)number_of(object, key), one, many);
}

struct phrase name_of(const json_t *object, const char *name_key, const char *guid_key)
{
    const char *name = text_of(object, name_key);

    return is_factory_name(name) ? phrase_of("%s %s", name, text_of(object, guid_key))
                                 : phrase_of("%s", name);
}

struct phrase port_phrase(const json_t *port)
{
    if (!json_is_object(port))
        return phrase_of("-");
    return phrase_of("%s port %lld", name_of(port, "name", "guid").text, number_of(port, "port"));
}

struct phrase joined(const json_t *object, const char *key)
{
    struct phrase phrase = {"-"};
    size_t i, used = 0;
    json_t *item;

    json_array_foreach (json_object_get(object, key), i, item) {
        if (used + 32 > sizeof(phrase.text)) {
            snprintf(phrase.text + used, sizeof(phrase.text) - used, ", ...");
            break;
        }
        used += (size_t)snprintf(phrase.text + used, sizeof(phrase.text) - used, "%s%.16s",
                                 i ? ", " : "", json_string_value(item));
    }
    return phrase;
}

void print_in(const struct cli *cli, enum colour colour, const char *format, ...)
{
    static const char *const codes[] = {
        [GOOD] = "32", [WARN] = "33", [BAD] = "31;1", [HEADING] = "1"};
    bool coloured = colour != PLAIN && cli->colour;
    va_list args;

    if (coloured)
        print(cli, "\033[%sm", codes[colour]);
    va_start(args, format);
    vfprintf(cli->out, format, args);
    va_end(args);
    if (coloured)
        print(cli, "\033[0m");
}

void show_warnings(const struct cli *cli, const json_t *result)
{
    FOR_EACH_ITEM (line, json_object_get(result, "warnings"))
        print_in(cli, WARN, "warning: %s\n", json_string_value(line));
}

struct grid *grid_new(const char *headings)
{
    struct grid *grid = xcalloc(1, sizeof(*grid));

    while (*headings) {
        size_t length = strcspn(headings, ",");

        grid_add(grid, HEADING, "%.*s", (int)length, headings);
        headings += length + (headings[length] == ',');
    }
    return grid;
}

void grid_add(struct grid *grid, enum colour colour, const char *format, ...)
{
    char text[512];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    grid->cells = grow(grid->cells, &grid->capacity, grid->count + 1, sizeof(*grid->cells));
    grid->cells[grid->count++] = (struct cell){xstrdup(make_printable(text)), colour};
    grid->columns += colour == HEADING;
}

void grid_add_member(struct grid *grid, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    if (strstr(key, "_ms"))
        grid_add(grid, PLAIN, "%s", duration_of(object, key).text);
    else if (json_is_number(value))
        grid_add(grid, PLAIN, "%.15g", json_number_value(value));
    else if (json_is_boolean(value))
        grid_add(grid, PLAIN, "%s", json_is_true(value) ? "yes" : "no");
    else
        grid_add(grid, PLAIN, "%s", text_of(object, key));
}

void grid_print(const struct cli *cli, struct grid *grid)
{
    size_t widths[COLUMNS_MAX] = {0}, owed = 0;

    assert(grid->columns > 0 && grid->columns <= COLUMNS_MAX);
    for (size_t i = 0; i < grid->count; i++)
        widths[i % grid->columns] = MAX(widths[i % grid->columns], strlen(grid->cells[i].text));
    for (size_t i = 0; i < grid->count; i++) {
        const struct cell *cell = &grid->cells[i];

        /* Blanks are printed only before text, so that no line ends in them. */
        if (cell->text[0]) {
            print(cli, "%*s", (int)owed, "");
            print_in(cli, cell->colour, "%s", cell->text);
            owed = 0;
        }
        owed += widths[i % grid->columns] - strlen(cell->text) + COLUMN_GAP;
        if ((i + 1) % grid->columns == 0) {
            print(cli, "\n");
            owed = 0;
        }
        free(cell->text);
    }
    free(grid->cells);
    free(grid);
}

struct sorted_row {
    json_t *row;
    const json_t *value;
    size_t index;
};

static int compare_rows(const void *left, const void *right)
{
    const struct sorted_row *a = left, *b = right;
    double difference = json_number_value(a->value) - json_number_value(b->value);
    int order = json_is_string(a->value) && json_is_string(b->value)
                    ? strverscmp(json_string_value(a->value), json_string_value(b->value))
                    : COMPARE(difference, 0);

    return order ? order : COMPARE(a->index, b->index);
}

void sort_rows(json_t *rows, const char *key)
{
    size_t count = json_array_size(rows);
    struct sorted_row *sorted = xcalloc(count + 1, sizeof(*sorted));

    for (size_t i = 0; i < count; i++) {
        json_t *row = json_incref(json_array_get(rows, i));

        sorted[i] = (struct sorted_row){row, json_object_get(row, key), i};
    }
    qsort(sorted, count, sizeof(*sorted), compare_rows);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(rows, i, sorted[i].row);
    free(sorted);
}

void print_rows(const struct cli *cli, const json_t *rows, const char *headings, const char *fields)
{
    struct grid *grid = grid_new(headings);

    FOR_EACH_ITEM (row, rows) {
        char *names = xstrdup(fields), *rest;

        for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
            grid_add_member(grid, row, name);
        free(names);
    }
    grid_print(cli, grid);
}
