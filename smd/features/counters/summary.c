#include "smd/features/counters/summary.h"

#include "base/compare.h"
#include "smd/features/counters/describe.h"
#include "smd/features/counters/duty.h"
#include "smd/features/counters/report.h"
#include "smd/features/counters/settings.h"

#define CONGESTED_SHOWN_MAX 3

json_t *counters_tally(const struct call *call)
{
    const struct counters *counters = call->sm ? counters_of(call->sm) : NULL;
    const struct node_status *reader = duty_reader(call->sm, call->status);
    bool enabled = pass_period(call->fabric->policy),
         known = reader && counters && counters->has_report;
    struct tally tally = known ? counters->tally : (struct tally){0};
    json_t *result = json_object();

    put_flag(result, "enabled", enabled);
    put_text(result, "reader", enabled && reader ? reader->name : NULL);
    put(result, "age_ms", json_duration(known ? call->now - counters->reported_at : NEVER));
    put_flag(result, "overdue", counters && duty_is_overdue(call->sm, call->now));
    put_number(result, "ports", tally.ports);
    put_number(result, "erring", tally.erring);
    put_number(result, "rising", tally.rising);
    put_number(result, "congested", tally.congested);
    put_number(result, "saturated", tally.saturated);
    put_number(result, "old_errors", tally.old_errors);
    put_number(result, "unread", tally.unread);
    return result;
}

/* Records have no order, so this takes that of the latest report, if the node has one. */
static int as_reported(const void *left, const void *right, void *reported)
{
    const struct verdict *a = *(void *const *)left, *b = *(void *const *)right;
    const struct verdict *of_a = verdict_find(reported, a->guid, a->number);
    const struct verdict *of_b = verdict_find(reported, b->guid, b->number);
    size_t place_a = of_a ? of_a->place : SIZE_MAX, place_b = of_b ? of_b->place : SIZE_MAX;

    return place_a != place_b ? COMPARE(place_a, place_b) : memcmp(a->key, b->key, sizeof(a->key));
}

json_t *counters_summary(const struct call *call)
{
    const struct sorted *verdicts = verdicts_in_force(call->fabric, call->sm);
    json_t *result = counters_tally(call), *links = json_array();
    void **order = xcalloc(verdicts->count + 1, sizeof(*order));

    for (size_t i = 0; i < verdicts->count; i++)
        order[i] = verdicts->items[i];
    if (call->sm)
        qsort_r(order, verdicts->count, sizeof(*order), as_reported,
                &counters_of(call->sm)->reported);
    for (size_t i = 0; i < verdicts->count; i++) {
        const struct verdict *verdict = order[i];
        const struct port *port = verdict_port(call->fabric, verdict);

        if (port) {
            json_t *link = describe_link(call->fabric, port);

            put_flag(link, "erring", verdict->erring);
            put_flag(link, "congested", verdict->congested);
            json_array_append_new(links, link);
        }
    }
    free(order);
    put(result, "links", links);
    return result;
}

/* Returns whether any port is in one of the conditions. */
static bool show_conditions(const struct cli *cli, const json_t *summary)
{
    static const struct {
        const char *key, *words;
        enum colour colour;
    } conditions[] = {
        {"erring", "erring", BAD},        {"rising", "with new errors", WARN},
        {"congested", "congested", WARN}, {"saturated", "saturated", WARN},
        {"unread", "unread", WARN},       {"old_errors", "with old errors", PLAIN},
    };
    bool any = false;

    for (size_t i = 0; i < COUNT_OF(conditions); i++) {
        long long count = number_of(summary, conditions[i].key);

        if (count) {
            print(cli, any ? ", " : ": ");
            print_in(cli, conditions[i].colour, "%lld %s", count, conditions[i].words);
            any = true;
        }
    }
    return any;
}

/* Erring links are named by their alarms. */
static void show_congested(const struct cli *cli, const json_t *links)
{
    size_t shown = 0;

    FOR_EACH_ITEM (link, links) {
        if (flag_of(link, "congested") && shown++ < CONGESTED_SHOWN_MAX) {
            print_in(cli, WARN, "Congested");
            print(cli, " %s, to %s\n", port_phrase(link).text, peer_phrase(link).text);
        }
    }
}

void counters_show(const struct cli *cli, const json_t *summary)
{
    const json_t *links = json_object_get(summary, "links");

    if (!summary)
        return;
    print(cli, "Counters  ");
    if (!flag_of(summary, "enabled")) {
        print(cli, "not watched: perfmgr is off");
    } else if (!json_is_string(json_object_get(summary, "reader"))) {
        print(cli, "not watched: the cluster has no master, or one of an older release");
    } else if (!json_is_number(json_object_get(summary, "age_ms"))) {
        print_in(cli, flag_of(summary, "overdue") ? WARN : PLAIN, "not read yet");
    } else {
        print(cli, "%s, ", count_of(summary, "ports", "port", "ports").text);
        print_in(cli, flag_of(summary, "overdue") ? WARN : PLAIN, "as of %s ago%s",
                 duration_of(summary, "age_ms").text,
                 flag_of(summary, "overdue") ? " (overdue)" : "");
        if (!show_conditions(cli, summary))
            print(cli, ": none erring or congested");
        else if (links)
            print(cli, "; see smctl counters");
    }
    print(cli, "\n");
    show_congested(cli, links);
}
