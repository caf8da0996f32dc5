#include "smd/features/cabling/csv.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static bool take(struct csv *csv, const char *text)
{
    bool found = *csv->next == *text && strncmp(csv->next, text, strlen(text)) == 0;

    csv->next += found ? strlen(text) : 0;
    return found;
}

static bool take_line_end(struct csv *csv)
{
    bool found = take(csv, "\r\n") || take(csv, "\n") || take(csv, "\r");

    csv->lines_read += found;
    return found;
}

/* Each kind of blank is a space. */
static char take_character(struct csv *csv)
{
    if (take_line_end(csv) || take(csv, BYTE_ORDER_MARK) || take(csv, NO_BREAK_SPACE) ||
        take(csv, "\t"))
        return ' ';
    return *csv->next++;
}

/* Only a quote that starts a cell opens it. Inside, a quote is doubled. */
static void read_cell(struct csv *csv, char *cell)
{
    size_t length = 0;
    bool quoted = false;

    while (*csv->next &&
           (quoted || (*csv->next != csv->separator && !strchr("\r\n", *csv->next)))) {
        char character = take_character(csv);

        if (character == '"' && (quoted ? !take(csv, "\"") : length == 0))
            quoted = !quoted;
        else if (length < CSV_CELL_SIZE - 1 && (length || character != ' '))
            cell[length++] = character;
    }
    while (length && cell[length - 1] == ' ')
        length--;
    cell[length] = '\0';
    csv->unclosed = quoted;
}

bool csv_next_row(struct csv *csv)
{
    char passed_over[CSV_CELL_SIZE];

    if (!*csv->next)
        return false;
    csv->line = csv->lines_read + 1;
    csv->count = 0;
    do
        read_cell(csv, csv->count < CSV_CELLS_MAX ? csv->cells[csv->count++] : passed_over);
    while (take(csv, (char[]){csv->separator, '\0'}));
    take_line_end(csv);
    return true;
}

const char *csv_cell(const struct csv *csv, size_t column)
{
    return column < csv->count ? csv->cells[column] : "";
}
