#include "smd/features/counters/report.h"

#include <stdio.h>

#define SUBJECT_OF_THE_REST 0

/* A congested port keeps its verdict against one that is less than so many times worse. */
#define INCUMBENT_WEIGHT 2

static const struct alarm_kind erring_alarm = {.name = "link-erring", .of_tenure = true};

const struct sorted *verdicts_in_force(const struct fabric *fabric, const struct sm *sm)
{
    return !sm || fabric_may_use(fabric, &verdicts_table, NULL) ? verdicts_stored(fabric)
                                                                : &counters_of(sm)->reported;
}

const struct port *verdict_port(const struct fabric *fabric, const struct verdict *verdict)
{
    return topology_port_at(fabric->topology, verdict->guid, verdict->number);
}

/* Making a report. */

struct draft {
    State__CounterReport report;
    size_t erring;            /* among the verdicts */
    struct ranking congested; /* the candidates */
    State__CounterReport__Port ports[VERDICTS_MAX], *list[VERDICTS_MAX];
    State__Verdict verdicts[VERDICTS_MAX];
    char causes[ERRING_MAX][sizeof(((struct verdict *)NULL)->cause)];
};

static State__Verdict *add_verdict(struct draft *draft, uint64_t guid, uint8_t number)
{
    size_t at = draft->report.n_verdicts++;

    state__verdict__init(&draft->verdicts[at]);
    state__counter_report__port__init(draft->list[at] = &draft->ports[at]);
    draft->ports[at].guid = guid;
    draft->ports[at].number = number;
    return draft->ports[at].verdict = &draft->verdicts[at];
}

/* `old` keeps its cause, so that a link with two kinds of error does not rewrite its record. */
static void judge_port(struct draft *draft, const struct port *port, const struct trend *trend,
                       const struct verdict *old)
{
    if (trend->erring && draft->erring < ERRING_MAX) {
        char *cause = draft->causes[draft->erring++];

        snprintf(cause, sizeof(*draft->causes), "%s",
                 old && old->erring ? old->cause : counter_name(trend->cause));
        add_verdict(draft, port->node->guid, port->number)->erring = cause;
    }
    if (trend->waited) {
        struct ranked candidate = ranked_of(port, trend, CONDITION_CONGESTED);

        candidate.score *= old && old->congested ? INCUMBENT_WEIGHT : 1;
        ranking_offer(&draft->congested, candidate, CONGESTED_MAX);
    }
}

/* Makes the port's verdict say that it is congested, and moves it to that place in the report. */
static void put_congested(struct draft *draft, struct ranked port, size_t place)
{
    size_t at = place;

    while (at < draft->report.n_verdicts &&
           (draft->list[at]->guid != port.guid || draft->list[at]->number != port.number))
        at++;
    if (at == draft->report.n_verdicts)
        add_verdict(draft, port.guid, port.number);

    State__CounterReport__Port *found = draft->list[at];
    found->verdict->has_congested = found->verdict->congested = true;
    draft->list[at] = draft->list[place];
    draft->list[place] = found;
}

/* The weights choose the ports, but their order is by their waiting alone. */
static void add_congested(struct draft *draft, const struct sm *sm)
{
    struct ranking *worst = &draft->congested;

    ranking_cut(worst, CONGESTED_MAX);
    for (size_t i = 0; i < worst->count; i++) {
        const struct port *port =
            topology_port_at(sm->fabric->topology, worst->list[i].guid, worst->list[i].number);

        worst->list[i] =
            ranked_of(port, passes_trend(&counters_of(sm)->passes, port), CONDITION_CONGESTED);
    }
    ranking_sort(worst);
    for (size_t i = 0; i < worst->count; i++)
        put_congested(draft, worst->list[i], i);
    free(worst->list);
}

static void count_port(State__CounterReport *report, const struct trend *trend)
{
    report->ports++;
    report->unread += !trend || trend->unread;
    if (!trend)
        return;
    report->saturated += trend_saturated(trend) != 0;
    report->rising += (trend->erred || trend->fell) && !trend->erring;
    report->old_errors += trend_holds_errors(trend) && !trend->erred && !trend->fell &&
                          !trend->erring && !trend_saturated(trend);
    report->erring += trend->erring;
    report->congested += trend->waited != 0;
}

/* Verdicts in force are favoured, so that at the limits the records do not change with each pass.
 */
static void fill_in(struct draft *draft, const struct sm *sm)
{
    const struct passes *passes = &counters_of(sm)->passes;
    const struct sorted *in_force = verdicts_in_force(sm->fabric, sm);
    size_t count;
    struct node *const *nodes = topology_nodes(sm->fabric->topology, &count);

    state__counter_report__init(&draft->report);
    draft->report.verdicts = draft->list;
    for (size_t i = 0; i < in_force->count; i++) {
        const struct port *port = verdict_port(sm->fabric, in_force->items[i]);
        const struct trend *trend = port ? passes_trend(passes, port) : NULL;

        if (trend)
            judge_port(draft, port, trend, in_force->items[i]);
    }
    for (size_t i = 0; i < count; i++) {
        FOR_EACH_LINKED_PORT (port, nodes[i]) {
            const struct trend *trend = passes_trend(passes, port);

            count_port(&draft->report, trend);
            if (trend && (trend->erring || trend->waited) &&
                !verdict_find(in_force, port->node->guid, port->number))
                judge_port(draft, port, trend, NULL);
        }
    }
    add_congested(draft, sm);
}

struct blind blind_without(const uint64_t *guids, size_t count, uint64_t guid)
{
    struct blind blind = {0};

    for (size_t i = 0; i < count && blind.count < COUNT_OF(blind.guids); i++)
        if (guids[i] != guid)
            blind.guids[blind.count++] = guids[i];
    return blind;
}

void report_send(struct manager *manager, const struct manager_status *status, usec_t now,
                 struct blind others)
{
    struct draft *draft = xcalloc(1, sizeof(*draft));

    fill_in(draft, manager_sm(manager));
    if (draft->report.unread > draft->report.ports / 2 && others.count < COUNT_OF(others.guids))
        others.guids[others.count++] = status->self->port_guid;
    draft->report.blind = others.guids;
    draft->report.n_blind = others.count;
    for (size_t i = 0; i < status->node_count; i++)
        if (!status->nodes[i].self && status->nodes[i].reachable && has_counters(&status->nodes[i]))
            manager_send(manager, status->nodes[i].name, CHANNEL_COUNTERS, &draft->report.base);
    report_take(manager_sm(manager), now, &draft->report);
    free(draft);
}

/* Taking a report. */

void report_forget(struct sm *sm)
{
    struct counters *counters = counters_of(sm);

    sorted_free_all(&counters->reported);
    counters->reported = (struct sorted){0};
    counters->tally = (struct tally){0};
    counters->blind.count = 0;
    counters->has_report = false;
    counters->must_store = counters->must_alarm = sm->leading;
}

void report_take(struct sm *sm, usec_t now, const State__CounterReport *report)
{
    struct counters *counters = counters_of(sm);

    report_forget(sm);
    counters->has_report = true;
    counters->reported_at = now;
    counters->tally =
        (struct tally){report->ports,  report->unread,    report->saturated, report->rising,
                       report->erring, report->congested, report->old_errors};
    counters->blind = blind_without(report->blind, report->n_blind, 0);
    for (size_t i = 0; i < MIN(report->n_verdicts, VERDICTS_MAX); i++) {
        const State__CounterReport__Port *port = report->verdicts[i];

        if (port->number > 0 && port->number <= UINT8_MAX)
            verdict_put(&counters->reported, port->guid, (uint8_t)port->number, port->verdict)
                ->place = i;
    }
}

/* Acting on a report. */

/* A link whose ends both err has one alarm, for the end that is listed first. */
static bool stands_for_link(const struct sorted *verdicts, const struct verdict *verdict,
                            const struct port *port)
{
    const struct verdict *far =
        port->peer ? verdict_find(verdicts, port->peer->node->guid, port->peer->number) : NULL;

    return !far || !far->erring || memcmp(verdict->key, far->key, VERDICT_KEY_SIZE) < 0;
}

/* Returns how many subjects there are. */
static size_t raise_alarms(struct sm *sm, uint64_t *subjects)
{
    const struct sorted *verdicts = verdicts_in_force(sm->fabric, sm);
    size_t links = 0;

    for (size_t i = 0; i < verdicts->count; i++) {
        const struct verdict *verdict = verdicts->items[i];
        const struct port *port = verdict_port(sm->fabric, verdict);

        if (!verdict->erring || !port || !stands_for_link(verdicts, verdict, port) ||
            links++ >= ALARMS_NAMED_MAX)
            continue;
        subjects[links - 1] = port_subject(port);
        alarm_raise(&sm->fabric->alarms, &erring_alarm, port_subject(port),
                    "the link at %s keeps counting %s; see smctl counters",
                    link_name(sm->fabric->policy, port).text, verdict->cause);
    }
    if (links <= ALARMS_NAMED_MAX)
        return links;
    subjects[ALARMS_NAMED_MAX] = SUBJECT_OF_THE_REST;
    alarm_raise(&sm->fabric->alarms, &erring_alarm, SUBJECT_OF_THE_REST,
                "at least %zu more links keep counting errors; see smctl counters",
                links - ALARMS_NAMED_MAX);
    return ALARMS_NAMED_MAX + 1;
}

static void review_alarms(struct sm *sm)
{
    struct counters *counters = counters_of(sm);
    uint64_t subjects[COUNT_OF(counters->alarmed)];
    size_t count = raise_alarms(sm, subjects);

    for (size_t i = 0; i < counters->alarmed_count; i++) {
        size_t at = 0;

        while (at < count && subjects[at] != counters->alarmed[i])
            at++;
        if (at == count)
            alarm_clear(&sm->fabric->alarms, &erring_alarm, counters->alarmed[i]);
    }
    memcpy(counters->alarmed, subjects, count * sizeof(*subjects));
    counters->alarmed_count = count;
}

void report_act(struct sm *sm)
{
    struct counters *counters = counters_of(sm);

    if (counters->must_store && fabric_may_use(sm->fabric, &verdicts_table, NULL))
        verdicts_store(sm->fabric, &counters->reported);
    if (counters->must_alarm)
        review_alarms(sm);
    counters->must_store = counters->must_alarm = false;
}
