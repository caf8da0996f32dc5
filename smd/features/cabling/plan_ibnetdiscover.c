/*
 * A node has a heading, and then a line for each link. Other lines say nothing of cables.
 *
 *     Switch  36 "S-0002c90300000001"   # "leaf1" enhanced port 0 lid 1 lmc 0
 *     [3]     "H-0002c90300000002"[1](2c90300000003)   # "host1 mlx5_0" lid 2 4xHDR
 */
#include <ctype.h>

#include "smd/config/reader.h"
#include "smd/features/cabling/plan_formats.h"

#define BLANKS " \t"

/* What follows the kind of node and its count of ports, or NULL if the line starts otherwise. */
static char *skip_heading_start(char *line)
{
    static const char *const kinds[] = {"Switch", "Ca", "Hca", "Rt"};
    size_t length = strcspn(line, BLANKS);
    char *count = line + length + strspn(line + length, BLANKS);

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (length == strlen(kinds[i]) && strncasecmp(line, kinds[i], length) == 0 &&
            isdigit((unsigned char)*count))
            return count + strspn(count, "0123456789" BLANKS);
    return NULL;
}

bool plan_is_ibnetdiscover(const char *text)
{
    struct error ignored;
    struct reader reader;
    bool found = false;

    reader_start(&reader, &(struct origin){.name = "", .error = &ignored}, text);
    for (char *line, *rest; !found && (line = reader_line(&reader));)
        found = (rest = skip_heading_start(line)) && *rest == '"';
    reader_close(&reader);
    return found;
}

/* Cuts out the next text in quotes, and leaves `*rest` after it. NULL if there is none. */
static char *cut_quoted(char **rest)
{
    char *start = strchr(*rest, '"'), *end = start ? strchr(start + 1, '"') : NULL;

    if (!end || end == start + 1)
        return NULL;
    *end = '\0';
    *rest = end + 1;
    return start + 1;
}

/* Returns whether it could be read. A description may have quotes of its own. */
static bool read_heading(struct cable_plan *plan, const char *line, char *rest, size_t *index)
{
    const char *called = cut_quoted(&rest);
    char *start = strchr(rest, '"'), *end = strrchr(rest, '"');

    if (!called)
        return false;
    *index = cable_plan_node(plan, called);

    struct planned_node *node = &plan->nodes[*index];
    node->is_switch = tolower((unsigned char)line[0]) == 's';
    if (start && end > start + 1) {
        free(node->name);
        node->name = make_printable(xasprintf("%.*s", (int)(end - start - 1), start + 1));
    }
    return true;
}

/* "[3]" gives 3. Anything else gives 0. */
static uint8_t read_port(const char *text)
{
    char *end;

    text += strspn(text, BLANKS);
    if (text[0] != '[' || !isdigit((unsigned char)text[1]))
        return 0;

    unsigned long number = strtoul(text + 1, &end, 10);
    return *end == ']' && number <= UINT8_MAX ? (uint8_t)number : 0;
}

/* ibnetdiscover prints "4x???" for a speed that is newer than itself. */
static struct link_mode read_mode(char *rest)
{
    char *words = strrchr(rest, '"') ? strrchr(rest, '"') + 1 : rest;
    struct link_mode mode;

    for (const char *word; (word = text_item(&words));)
        if (isdigit((unsigned char)word[0]) && strpbrk(word, "xX") && link_mode_parse(word, &mode))
            return mode;
    return (struct link_mode){0};
}

static bool read_link(struct cable_plan *plan, char *line, size_t node, unsigned line_number)
{
    struct planned_cable cable = {.nodes = {node}, .ports = {read_port(line)}, .line = line_number};
    const char *peer = cut_quoted(&line);

    cable.ports[1] = read_port(line);
    if (!peer || !cable.ports[0] || !cable.ports[1])
        return false;
    cable.nodes[1] = cable_plan_node(plan, peer);
    cable.mode = read_mode(line);
    cable_plan_add(plan, cable);
    return true;
}

bool plan_read_ibnetdiscover(struct cable_plan *plan, const char *text, struct error *error)
{
    struct reader reader;
    size_t node = SIZE_MAX;

    reader_start(&reader, &(struct origin){.name = plan->path, .error = error}, text);
    reader.keep_comments = true;
    for (char *line; (line = reader_line(&reader));) {
        char *rest = skip_heading_start(line);

        if (rest && !read_heading(plan, line, rest, &node))
            reader_fail(&reader, "the node has no name in quotes");
        else if (line[0] != '[' || !isdigit((unsigned char)line[1]))
            continue;
        else if (node == SIZE_MAX)
            reader_fail(&reader, "a link comes before any Switch or Ca line");
        else if (!read_link(plan, line, node, reader.line))
            reader_fail(&reader, "a link must read [PORT] \"NODE\"[PORT], with ports 1 to 255");
    }
    return reader_close(&reader);
}
