#include "smd/features/drill/dialogue.h"

#include <ctype.h>

#define POLL_INTERVAL (50 * MSEC)
/* This node's daemon may be the one that the drill takes down. */
#define ABSENCE_MAX (300 * SECOND)
#define SETTLING_MAX (10 * SECOND)
#define NUMBER_MAX 1000000
#define LINK_WARNING                                                                               \
    " Its InfiniBand link goes down, which stops all traffic on that port for some seconds."

/* What the master does, and what it is that the drill causes. */
static const struct wording {
    const char *fault, *deed, *name, *warning;
} wordings[] = {
    {"handover", "starts to hand over", "handover", ""},
    {"crash", "crashes", "crash", ""},
    {"freeze", "freezes", "freeze", ""},
    {"power", "drops its link, and falls silent", "crash", LINK_WARNING},
    {"cable", "drops its link", "failover", LINK_WARNING},
};

static const struct wording *wording_of(const json_t *drill)
{
    size_t i = COUNT_OF(wordings) - 1;

    while (i > 0 && strcmp(wordings[i].fault, text_of(drill, "fault")) != 0)
        i--;
    return &wordings[i];
}

static void show_timeline(const struct cli *cli, const json_t *drill)
{
    const json_t *timeline = json_object_get(drill, "timeline");
    const char *old = text_of(drill, "old_master"), *fault = text_of(drill, "fault");
    bool handover = strcmp(fault, "handover") == 0 || strcmp(fault, "cable") == 0;

    print(cli, "%10s  %s %s\n", "0.0 ms", old, wording_of(drill)->deed);
    print(cli, "%10s  %s sees it %s\n", duration_of(timeline, "detection_ms").text,
          text_of(drill, "witness"), handover ? "step down" : "gone");
    print(cli, "%10s  %s is master\n", duration_of(timeline, "takeover_ms").text,
          text_of(drill, "new_master"));
    print(cli, "%10s  the last host has moved\n", duration_of(timeline, "hosts_moved_ms").text);
    print(cli, "%10s  %s is a standby, in sync%s\n", duration_of(timeline, "full_strength_ms").text,
          old, flag_of(drill, "moved_to_spare") ? ", on its spare port" : "");
}

static void show_hosts(const struct cli *cli, const json_t *hosts)
{
    long long signals = number_of(hosts, "pkey_signals");
    long long reregistrations = number_of(hosts, "reregistrations");

    if (reregistrations)
        print(cli,
              "Reregistrations: %lld. Those hosts rejoined their groups, and rdma_cm multicast got "
              "an error.\n",
              reregistrations);
    if (signals)
        print(
            cli,
            "P_Key signals: %lld. These cost no rejoin. Only a host can show that it heard one.\n",
            signals);
    if (!reregistrations && !signals)
        print(cli, "No host was asked to reregister.\n");
    print(cli, "\n");
}

static void add_shares(struct grid *grid, const json_t *hosts)
{
    const json_t *before = json_object_get(hosts, "before"), *count;
    const char *name;

    json_object_foreach (json_object_get(hosts, "after"), name, count) {
        if (!number_of(before, name) && !json_integer_value(count))
            continue;
        grid_add(grid, PLAIN, "ports asking %s", name);
        grid_add(grid, PLAIN, "%lld", number_of(before, name));
        grid_add(grid, PLAIN, "%lld", json_integer_value(count));
        grid_add(grid, PLAIN, "%s", "");
    }
}

static void show_drill(const struct cli *cli, const json_t *drill)
{
    struct grid *grid = grid_new(",BEFORE,AFTER,LOST OR CHANGED");
    const json_t *hosts = json_object_get(drill, "hosts"), *item;
    const char *kind;
    size_t i;

    show_timeline(cli, drill);
    print(cli, "\nLongest gap in SA service: %s (%s sent %lld queries, and got %lld answers)\n\n",
          duration_of(drill, "longest_gap_ms").text, text_of(drill, "witness"),
          number_of(drill, "queries_sent"), number_of(drill, "queries_answered"));
    if (hosts)
        show_hosts(cli, hosts);
    json_object_foreach (json_object_get(drill, "comparison"), kind, item) {
        grid_add(grid, PLAIN, "%s", strcmp(kind, "lids") == 0 ? "LIDs" : kind);
        grid_add_member(grid, item, "before");
        grid_add_member(grid, item, "after");
        grid_add(grid, number_of(item, "changed") ? WARN : PLAIN, "%lld",
                 number_of(item, "changed"));
    }
    add_shares(grid, hosts);
    grid_print(cli, grid);
    print(cli, "\n");
    if (flag_of(drill, "passed"))
        print_in(cli, GOOD, "Passed.\n");
    json_array_foreach (json_object_get(drill, "findings"), i, item)
        print_in(cli, BAD, "Failed: %s.\n", json_string_value(item));
}

void drill_show_plan(const struct cli *cli, const json_t *plan)
{
    print(cli, "A %s drill could run now: %s is master, and %s would watch.\n",
          text_of(plan, "fault"), text_of(plan, "master"), text_of(plan, "witness"));
}

/* Leaves `number` alone if the option is absent. */
static bool read_count(struct cli *cli, const char *option, long *number)
{
    const char *text = cli_text(cli, option);
    char *end;

    if (!text)
        return true;
    *number = strtol(text, &end, 10);
    if (isdigit((unsigned char)text[0]) && !*end && *number >= 1 && *number <= NUMBER_MAX)
        return true;
    cli_fail(cli, "--%s needs a whole number from 1 to %d", option, NUMBER_MAX);
    return false;
}

/* Asks again and again, and reports only the last failure. */
static json_t *insist(struct cli *cli, const char *command, const json_t *arguments,
                      usec_t patience)
{
    json_t *result = NULL;

    for (usec_t end = cli->now() + patience; cli->now() < end; cli->pause(POLL_INTERVAL))
        if ((result = cli_ask_quietly(cli, command, arguments)))
            break;
    return result ? result : cli->ask(cli, command, arguments);
}

/* Takes the ticket. Returns the drill's report. */
static json_t *await(struct cli *cli, json_t *ticket)
{
    json_t *report = NULL, *last = NULL, *outcome;

    while (ticket && (outcome = insist(cli, "drill outcome", ticket, ABSENCE_MAX))) {
        const json_t *progress = json_object_get(outcome, "progress");

        if (progress && !json_equal(progress, json_object_get(last, "progress")))
            cli_progress(cli, json_string_value(progress));
        json_decref(last);
        last = outcome;
        if (json_object_get(outcome, "failure"))
            cli_fail(cli, "%s", text_of(outcome, "failure"));
        report = json_incref(json_object_get(outcome, "result"));
        if (report || json_object_get(outcome, "failure"))
            break;
        cli->pause(POLL_INTERVAL);
    }
    json_decref(last);
    json_decref(ticket);
    return report;
}

static json_t *check(struct cli *cli, usec_t patience)
{
    json_t *arguments =
        json_pack("{s:O, s:b}", "fault", json_object_get(cli->arguments, "fault"), "dry-run", true);
    json_t *plan = insist(cli, "drill", arguments, patience);

    json_decref(arguments);
    return plan;
}

/* Stops at the first that fails. */
static int run_drills(struct cli *cli, long count)
{
    json_t *drills = json_array();
    bool passed = true;

    for (long i = 0; passed && i < count; i++) {
        /* The witness may have seen the cluster whole a moment before this node does. */
        json_t *plan = i ? check(cli, SETTLING_MAX) : json_null();
        json_t *report = plan ? await(cli, cli->ask(cli, "drill", cli->arguments)) : NULL;

        json_decref(plan);
        if (!report) {
            json_decref(drills);
            return cli->failure;
        }
        passed = flag_of(report, "passed");
        json_array_append_new(drills, report);
        if (!passed && !cli->out_is_terminal) /* cron mails what is written, whatever the status */
            log_error("smctl: the drill failed: %s",
                      json_string_value(json_array_get(json_object_get(report, "findings"), 0)));
        if (cli->json)
            continue;
        if (count > 1)
            print_in(cli, HEADING, "%sDrill %ld of %ld\n", i ? "\n" : "", i + 1, count);
        show_drill(cli, report);
        fflush(cli->out);
    }
    if (cli->json)
        cli_print(cli, json_pack("{s:b, s:O}", "passed", passed, "drills", drills));
    json_decref(drills);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int drill_dialogue(struct cli *cli)
{
    long count = 1, budget = 0;

    if (!read_count(cli, "repeat", &count) || !read_count(cli, "budget", &budget))
        return EXIT_USAGE;
    if (budget)
        put(cli->arguments, "budget_ms", json_integer(budget));

    json_t *plan = check(cli, 0);
    if (!plan || cli_flag(cli, "dry-run"))
        return cli_print(cli, plan);

    bool confirmed =
        cli_confirm(cli, "This causes a real %s of the master, %s%s.%s", wording_of(plan)->name,
                    text_of(plan, "master"), count > 1 ? ", and then of its successors" : "",
                    wording_of(plan)->warning);
    json_decref(plan);
    return confirmed ? run_drills(cli, count) : EXIT_FAILURE;
}
