/*
 * Each row has a name and a port for both ends of a cable, and perhaps its speed. The headings tell
 * which columns those are. Without headings they are name, port, name, port and speed.
 */
#include <ctype.h>

#include "smd/control/render.h"
#include "smd/features/cabling/csv.h"
#include "smd/features/cabling/plan_formats.h"

#define TITLE_ROWS_MAX 100
#define NO_COLUMN SIZE_MAX

/* Words of headings. */
#define PORT_WORDS " port ports interface "
#define NAME_WORDS " name hostname node device switch host server leaf spine description "
#define SPEED_WORDS " speed rate mode gbps bandwidth "
#define WIDTH_WORDS " width lanes "
#define OTHER_WORDS                                                                                \
    SPEED_WORDS WIDTH_WORDS "rack row room u ru unit slot location type model length label cable " \
                            "serial note notes comment comments state status lid "

struct layout {
    size_t names[2], ports[2], speed, width;
    bool has_headings;
};

/* "SrcPort1" gives " src port 1 ". */
static struct phrase words_of(const char *heading)
{
    struct phrase words = {" "};
    size_t length = 1;

    for (const unsigned char *at = (const unsigned char *)heading, *start = at;
         *at && length + 4 < sizeof(words.text); at++) {
        bool begins =
            at > start && ((islower(at[-1]) && isupper(*at)) || !isdigit(at[-1]) != !isdigit(*at) ||
                           strcasecmp((const char *)at, "port") == 0);

        if ((begins || !isalnum(*at)) && words.text[length - 1] != ' ')
            words.text[length++] = ' ';
        if (isalnum(*at))
            words.text[length++] = (char)tolower(*at);
    }
    if (words.text[length - 1] != ' ')
        words.text[length] = ' ';
    return words;
}

/* How many of the words are in the list. Both have a space on each side of every word. */
static int count_shared(const char *words, const char *list)
{
    int count = 0;

    for (const char *end; (end = strchr(words + 1, ' ')); words = end)
        count += memmem(list, strlen(list), words, (size_t)(end - words) + 1) != NULL;
    return count;
}

/*
 * How likely the column is to name the node whose port is in another, or 0. "Peer" goes with "Peer
 * port", and otherwise a name stands just before its port.
 */
static int likelihood(const struct phrase *headings, size_t column, size_t port)
{
    const char *words = headings[column].text;
    int distance = (int)port - (int)column;

    if (!words[1] || count_shared(words, PORT_WORDS) || count_shared(words, OTHER_WORDS))
        return 0;
    return 10000 * (1 + 2 * (count_shared(words, headings[port].text) > 0) +
                    (count_shared(words, NAME_WORDS " guid ") > 0)) -
           (distance - 1) * (distance - 1);
}

static bool choose_names(const struct phrase *headings, size_t count, struct layout *layout)
{
    int scores[2][CSV_CELLS_MAX], best = 0;

    for (size_t end = 0; end < 2; end++)
        for (size_t column = 0; column < count; column++)
            scores[end][column] = likelihood(headings, column, layout->ports[end]);
    for (size_t one = 0; one < count; one++) {
        for (size_t other = 0; other < count; other++) {
            if (one == other || !scores[0][one] || !scores[1][other] ||
                scores[0][one] + scores[1][other] <= best)
                continue;
            best = scores[0][one] + scores[1][other];
            layout->names[0] = one;
            layout->names[1] = other;
        }
    }
    return best > 0;
}

static bool read_headings(const struct csv *csv, struct layout *layout)
{
    struct phrase headings[CSV_CELLS_MAX];
    size_t ports = 0;

    *layout = (struct layout){.speed = NO_COLUMN, .width = NO_COLUMN, .has_headings = true};
    for (size_t column = 0; column < csv->count; column++) {
        const char *words = (headings[column] = words_of(csv->cells[column])).text;

        if (count_shared(words, SPEED_WORDS))
            layout->speed = column;
        else if (count_shared(words, WIDTH_WORDS))
            layout->width = column;
        else if (count_shared(words, PORT_WORDS) && !count_shared(words, OTHER_WORDS "guid ") &&
                 ports++ < 2)
            layout->ports[ports - 1] = column;
    }
    return ports == 2 && choose_names(headings, csv->count, layout);
}

/* "7", "07", "P7", "Port 7", or "7.0" from a column of numbers. Anything else gives 0. */
static uint8_t read_port(const char *text)
{
    char *end;

    if (strncasecmp(text, "port", strlen("port")) == 0)
        text += strlen("port");
    text += strspn(text, "pP ");

    unsigned long number = isdigit((unsigned char)*text) ? strtoul(text, &end, 10) : 0;
    if (number == 0 || number > UINT8_MAX)
        return 0;
    if ((*end == '.' || *end == ',') && end[1] == '0')
        end += 1 + strspn(end + 1, "0");
    return *end ? 0 : (uint8_t)number;
}

static bool is_port(const char *text)
{
    struct port_label label;

    return read_port(text) || port_label_parse(text, &label);
}

static bool read_bare_layout(const struct csv *csv, struct layout *layout)
{
    for (size_t at = 0; at + 3 < csv->count && csv->cells[0][0] != '#'; at++) {
        if (*csv_cell(csv, at) && is_port(csv_cell(csv, at + 1)) && *csv_cell(csv, at + 2) &&
            is_port(csv_cell(csv, at + 3))) {
            *layout = (struct layout){{at, at + 2}, {at + 1, at + 3}, at + 4, NO_COLUMN, false};
            return true;
        }
    }
    return false;
}

/* Leaves `csv` at the first row that `fits`, with whichever separator makes it do so. */
static bool find_layout(struct csv *csv, const char *text, struct layout *layout,
                        bool (*fits)(const struct csv *csv, struct layout *layout))
{
    for (const char *separator = ",;\t"; *separator; separator++) {
        *csv = (struct csv){.next = text, .separator = *separator};
        for (unsigned row = 0; row < TITLE_ROWS_MAX && csv_next_row(csv); row++)
            if (fits(csv, layout))
                return true;
    }
    return false;
}

/* A port's cell may name one of a host's adapters, as "mlx5_3" or "HCA-2/1". Returns its length. */
static size_t adapter_length(const char *cell)
{
    bool is_adapter = strncasecmp(cell, "mlx", 3) == 0 || strncasecmp(cell, "hca", 3) == 0 ||
                      strncasecmp(cell, "ibp", 3) == 0;

    return is_adapter ? strcspn(cell, "/: ") : 0;
}

static bool read_end(struct cable_plan *plan, const struct csv *csv, const struct layout *layout,
                     struct planned_cable *cable, size_t end, struct error *error)
{
    const char *name = csv_cell(csv, layout->names[end]), *cell = csv_cell(csv, layout->ports[end]);
    size_t adapter = adapter_length(cell);
    const char *port = cell + adapter + (adapter && cell[adapter]);

    cable->ports[end] = read_port(port);
    if (!*name)
        return cable_plan_fail(plan, csv->line, error, "the port \"%s\" has no name beside it",
                               cell);
    if (*port && !cable->ports[end] && !port_label_parse(cell, &cable->labels[end]))
        return cable_plan_fail(plan, csv->line, error,
                               "\"%s\" is not a port of %s: give its number from 1 to 255, as "
                               "smctl ports lists it",
                               cell, name);

    char *called = xasprintf("%s%s%.*s", name, adapter ? " " : "", (int)adapter, cell);
    cable->nodes[end] = cable_plan_node(plan, called);
    plan->nodes[cable->nodes[end]].is_split |= cable->labels[end].half != 0;
    free(called);
    return true;
}

/* With no heading, a cell counts as a speed only if it names one. It could be a length. */
static bool read_mode(const struct cable_plan *plan, const struct csv *csv,
                      const struct layout *layout, struct link_mode *mode, struct error *error)
{
    const char *speed = csv_cell(csv, layout->speed), *width = csv_cell(csv, layout->width);
    bool bare_width = *width && isdigit((unsigned char)width[strlen(width) - 1]);
    struct phrase text =
        phrase_of("%s%s%s%s", width, bare_width ? "x" : "", *width ? " " : "", speed);

    if (!layout->has_headings && (!strcasestr(speed, "DR") || !link_mode_parse(speed, mode))) {
        *mode = (struct link_mode){0};
        return true;
    }
    return link_mode_parse(text.text, mode) ||
           cable_plan_fail(plan, csv->line, error,
                           "\"%s\" is not a speed such as 4x HDR, NDR or 200G", text.text);
}

/* Spare ports, titles of sections, comments, and the headings once more. */
static bool is_no_cable(const struct csv *csv, const struct layout *layout)
{
    struct layout again;

    for (size_t end = 0; end < 2; end++)
        if (!*csv_cell(csv, layout->names[end]) && !*csv_cell(csv, layout->ports[end]))
            return true;
    return (csv->cells[0][0] == '#' && !isdigit((unsigned char)csv->cells[0][1])) ||
           (!is_port(csv_cell(csv, layout->ports[0])) && read_headings(csv, &again));
}

static bool read_row(struct cable_plan *plan, const struct csv *csv, const struct layout *layout,
                     struct error *error)
{
    struct planned_cable cable = {.line = csv->line};

    if (csv->unclosed)
        return cable_plan_fail(plan, csv->line, error, "a quote is never closed");
    if (is_no_cable(csv, layout))
        return true;
    if (!read_end(plan, csv, layout, &cable, 0, error) ||
        !read_end(plan, csv, layout, &cable, 1, error) ||
        !read_mode(plan, csv, layout, &cable.mode, error))
        return false;
    cable_plan_add(plan, cable);
    return true;
}

bool plan_read_csv(struct cable_plan *plan, const char *text, struct error *error)
{
    struct layout layout;
    struct csv csv;

    if (!find_layout(&csv, text, &layout, read_headings) &&
        !find_layout(&csv, text, &layout, read_bare_layout))
        return fail_with(error,
                         "%s: this is neither what ibnetdiscover prints without options, nor a CSV "
                         "file with columns such as name,port,peer,peer port",
                         plan->path);
    do
        if (!read_row(plan, &csv, &layout, error))
            return false;
    while (csv_next_row(&csv));
    return true;
}
