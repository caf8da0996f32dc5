#include "smd/features/cabling/plan.h"

#include <ctype.h>
#include <stdarg.h>

#include "smd/features/lids/lookup.h"

void cable_plan_free(struct cable_plan *plan)
{
    for (size_t i = 0; i < plan->node_count; i++)
        free(plan->nodes[i].name);
    free(plan->nodes);
    free(plan->cables);
    json_decref(plan->index);
}

size_t cable_plan_node(struct cable_plan *plan, const char *called)
{
    struct planned_node node = {.name = make_printable(xstrdup(called))};

    if (!plan->index)
        plan->index = json_object();

    const json_t *known = json_object_get(plan->index, node.name);
    if (known) {
        free(node.name);
        return (size_t)json_integer_value(known);
    }
    /* A small number would be a LID, which is no part of a plan. */
    if (!parse_address(node.name, &node.guid) || node.guid <= UINT16_MAX)
        node.guid = 0;
    put_number(plan->index, node.name, plan->node_count);
    plan->nodes = grow(plan->nodes, &plan->node_capacity, plan->node_count + 1, sizeof(node));
    plan->nodes[plan->node_count] = node;
    return plan->node_count++;
}

void cable_plan_add(struct cable_plan *plan, struct planned_cable cable)
{
    plan->cables = grow(plan->cables, &plan->cable_capacity, plan->cable_count + 1, sizeof(cable));
    plan->cables[plan->cable_count++] = cable;
}

bool cable_plan_fail(const struct cable_plan *plan, unsigned line, struct error *error,
                     const char *format, ...)
{
    struct error why;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why.text, sizeof(why.text), format, arguments);
    va_end(arguments);
    return fail_with(error, "%s:%u: %s", plan->path, line, why.text);
}

/* Returns the length of the speed's name that the text starts with, or 0. */
static size_t take_speed(const char *text, enum lane_speed *speed)
{
    for (enum lane_speed each = SPEED_SDR; each <= SPEED_XDR; each++) {
        size_t length = strlen(lane_speed_name(each));

        if (strncasecmp(text, lane_speed_name(each), length) == 0) {
            *speed = each;
            return length;
        }
    }
    return 0;
}

/* Likewise, for a word that says nothing. */
static size_t take_filler(const char *text)
{
    static const char *const words[] = {"gbit/s", "gbps", "gb/s", "gb", "g", "infiniband", "ib"};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strncasecmp(text, words[i], strlen(words[i])) == 0)
            return strlen(words[i]);
    return isalnum((unsigned char)*text) ? 0 : 1;
}

/* Fills in the speed or the lanes, so that they make the rate under which the link is sold. */
static bool fit_rate(struct link_mode *mode, double gbps)
{
    static const double per_lane[] = {
        [SPEED_SDR] = 2.5,  [SPEED_DDR] = 5,   [SPEED_QDR] = 10,
        [SPEED_FDR10] = 10, [SPEED_FDR] = 14,  [SPEED_EDR] = 25,
        [SPEED_HDR] = 50,   [SPEED_NDR] = 100, [SPEED_XDR] = 200,
    };
    static const uint8_t widths[] = {4, 2, 1, 8, 12};

    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        for (enum lane_speed speed = SPEED_SDR; speed <= SPEED_XDR; speed++) {
            if ((!mode->lanes || mode->lanes == widths[i]) &&
                (!mode->speed || mode->speed == speed) && per_lane[speed] * widths[i] == gbps) {
                *mode = (struct link_mode){speed, widths[i]};
                return true;
            }
        }
    }
    return false;
}

bool link_mode_parse(const char *text, struct link_mode *mode)
{
    double gbps = 0;

    *mode = (struct link_mode){0};
    while (*text) {
        size_t length = take_speed(text, &mode->speed);

        if (length || (length = take_filler(text))) {
            text += length;
            continue;
        }

        char *end;
        double number = strtod(text, &end);
        if (!isdigit((unsigned char)*text) || number == 0)
            return false;
        text = end;
        if (tolower((unsigned char)*text) != 'x' || take_speed(text, &mode->speed)) {
            gbps = number;
        } else if (number == 1 || number == 2 || number == 4 || number == 8 || number == 12) {
            mode->lanes = (uint8_t)number;
            text++;
        } else {
            return false;
        }
    }
    return gbps == 0 || fit_rate(mode, gbps);
}
