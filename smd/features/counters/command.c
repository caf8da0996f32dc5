#include "smd/features/counters/command.h"

#include "smd/control/list.h"
#include "smd/features/counters/describe.h"
#include "smd/features/counters/duty.h"
#include "smd/features/counters/ranking.h"
#include "smd/features/counters/report.h"
#include "smd/features/counters/settings.h"
#include "smd/features/counters/summary.h"

#define SHOWN_MAX 20 /* of one state, unless the operator has chosen the rows */

struct listing {
    struct ranking ranking;
    bool ranked;
    size_t sent;
};

static void send_to_reader(struct call *call)
{
    const struct node_status *reader = duty_reader(call->sm, call->status);

    if (!pass_period(call->fabric->policy))
        call_fail(call, "the counters are not watched, since perfmgr is off; "
                        "smctl explain and smctl path still read those of their ports");
    else
        call_send_to(call, reader ? reader->name : NULL);
}

/* Until a pass has come to the port, its verdict is put in `stand_in`. */
static const struct trend *trend_at(const struct call *call, const struct port *port,
                                    struct trend *stand_in)
{
    const struct trend *trend =
        call->sm ? passes_trend(&counters_of(call->sm)->passes, port) : NULL;

    if (trend)
        return trend;
    *stand_in = (struct trend){0};
    trend_resume(stand_in, verdict_find(verdicts_in_force(call->fabric, call->sm), port->node->guid,
                                        port->number));
    return stand_in;
}

static void rank_node(struct call *call, const struct node *node, json_t *rows UNUSED)
{
    struct listing *listing = call->state;
    bool all = call_flag(call, "all");

    FOR_EACH_LINKED_PORT (port, node) {
        struct trend stand_in;
        const struct trend *trend = trend_at(call, port, &stand_in);
        enum condition condition = trend_condition(trend);

        if (all || condition != (trend == &stand_in ? CONDITION_UNREAD : CONDITION_OK))
            ranking_add(&listing->ranking, ranked_of(port, trend, condition));
    }
}

static json_t *describe_row(const struct call *call, const struct port *port)
{
    json_t *row = describe_link(call->fabric, port);
    struct trend stand_in;

    put(row, "link", json_link_mode(port_link_mode(port)));
    put_trend(row, trend_at(call, port, &stand_in));
    return row;
}

/* A mistaken filter fails the call, though there may be no row to try it on. */
static void check_filter(struct call *call)
{
    const struct node *node = topology_node_from(call->fabric->topology, 0);
    json_t *ignored = json_array();

    if (node)
        filter_add(call, ignored, describe_row(call, &node->ports[node->port_count]));
    json_decref(ignored);
}

static void run(struct call *call)
{
    struct listing *listing = call->state;
    struct slice slice = {0};

    if (call->round == 0)
        check_filter(call);
    if (!listing->ranked) {
        listing->ranked = walk_nodes(call, NULL, rank_node);
        if (listing->ranked)
            ranking_sort(&listing->ranking);
        return;
    }

    json_t *rows = json_array();
    while (listing->sent < listing->ranking.count && part_has_room(rows, &slice)) {
        const struct ranked *next = &listing->ranking.list[listing->sent++];
        const struct port *port = linked_port(call->fabric, next->guid, next->number);

        if (port)
            filter_add(call, rows, describe_row(call, port));
    }

    bool is_last = listing->sent == listing->ranking.count;
    json_t *part = is_last ? counters_tally(call) : json_object();
    put(part, "counters", rows);
    (is_last ? call_done : call_part)(call, part);
}

static void release(void *state)
{
    free(((struct listing *)state)->ranking.list);
}

static bool is_in(const json_t *row, enum condition condition)
{
    return strcmp(text_of(row, "state"), condition_name(condition)) == 0;
}

static struct phrase detail_of(const json_t *row)
{
    struct phrase detail = counts_phrase(row, "rising", COUNTERS_BELOW(TROUBLES_END));

    if (json_is_string(json_object_get(row, "unread")))
        return phrase_of("not read: %s", text_of(row, "unread"));
    if (detail.text[0]) {
        detail = phrase_of("%s in %s", detail.text, duration_of(row, "window_ms").text);
    } else {
        detail = counts_phrase(row, "totals", COUNTERS_BELOW(ERRORS_END));
        detail = phrase_of("%s%s", detail.text[0] ? "holds " : "", detail.text);
    }
    if (!json_array_size(json_object_get(row, "saturated")))
        return detail;
    return phrase_of("%s%ssaturated: %s", detail.text, detail.text[0] ? "; " : "",
                     joined(row, "saturated").text);
}

static void add_row(struct grid *grid, const json_t *row, enum condition condition)
{
    grid_add(grid, PLAIN, "%s", port_phrase(row).text);
    grid_add(grid, PLAIN, "%s", peer_phrase(row).text);
    grid_add_member(grid, row, "link");
    grid_add(grid,
             condition == CONDITION_ERRING     ? BAD
             : condition < CONDITION_HOST_LEFT ? WARN
                                               : PLAIN,
             "%s", text_of(row, "state"));
    grid_add(grid, PLAIN, "%.3g", json_number_value(json_object_get(row, "errors_per_second")));
    grid_add(grid, PLAIN, "%.3g", json_number_value(json_object_get(row, "waits_per_second")));
    grid_add(grid, PLAIN, "%s", detail_of(row).text);
}

static void show(const struct cli *cli, const json_t *result)
{
    const json_t *rows = json_object_get(result, "counters");
    bool chosen = cli_flag(cli, "all") || cli_text(cli, "filter");
    size_t counts[CONDITION_OK + 1] = {0};

    counters_show(cli, result);
    if (!json_array_size(rows)) {
        if (chosen)
            print(cli, "No port matches.\n");
        return;
    }

    struct grid *grid = grid_new("PORT,TO,LINK,STATE,ERRORS/S,WAITS/S,COUNTED");
    FOR_EACH_ITEM (row, rows) {
        enum condition condition = 0;

        while (condition < CONDITION_OK && !is_in(row, condition))
            condition++;
        if (++counts[condition] <= SHOWN_MAX || chosen)
            add_row(grid, row, condition);
    }
    print(cli, "\n");
    grid_print(cli, grid);
    for (enum condition each = 0; each <= CONDITION_OK && !chosen; each++)
        if (counts[each] > SHOWN_MAX)
            print(cli, "And %zu more: smctl counters state=%s\n", counts[each] - SHOWN_MAX,
                  condition_name(each));
}

const struct command counters_command = {
    .name = "counters",
    .topic = TOPIC_FAULTS,
    .usage = "[FILTER] [--all]",
    .summary = "rank the links by their errors, and by congestion",
    .help = "It lists the ports whose errors or waiting are rising, worst first, and those whose\n"
            "counters are saturated or could not be read. PORT counts the errors of what it\n"
            "receives, and waits to send to TO. --all adds the sound ports.\n\n" FILTER_HELP
            "  smctl counters\n"
            "  smctl counters state=congested\n"
            "  smctl --json counters leaf1 --all\n",
    .show = show,
    .prepare = send_to_reader,
    .run = run,
    .changes_nothing = true,
    .timeout = WALK_TIMEOUT,
    .state_size = sizeof(struct listing),
    .release = release,
};
