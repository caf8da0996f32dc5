#include "smd/features/counters/examination.h"

#include "smd/features/counters/describe.h"
#include "smd/features/counters/report.h"

#define READS 2
#define PAUSE (100 * MSEC)
#define AGENT_PATIENCE SECOND
#define PATIENCE (4 * SECOND) /* after which no agent is asked any more */

struct examined {
    uint64_t guid; /* of the node */
    uint8_t number;
    unsigned asked; /* so many times */
    struct trend trend;
};

struct examination {
    struct examined *ports;
    size_t count, capacity;
    const struct fabric *fabric;
    unsigned read; /* which one is going on, from 1 */
    usec_t deadline, resumes_at;
    struct collector collector;
};

struct examination *examination_new(void)
{
    return xcalloc(1, sizeof(struct examination));
}

void examination_free(struct examination *examination)
{
    if (!examination)
        return;
    for (size_t i = 0; i < examination->count; i++)
        trend_clear(&examination->ports[i].trend);
    free(examination->ports);
    free(examination);
}

static struct examined *find(const struct examination *examination, uint64_t guid, uint8_t number)
{
    for (size_t i = 0; i < examination->count; i++)
        if (examination->ports[i].guid == guid && examination->ports[i].number == number)
            return &examination->ports[i];
    return NULL;
}

static void add_end(struct examination *examination, const struct port *port)
{
    if (find(examination, port->node->guid, port->number))
        return;
    examination->ports = grow(examination->ports, &examination->capacity, examination->count + 1,
                              sizeof(*examination->ports));
    examination->ports[examination->count++] = (struct examined){
        port->node->guid, port->number, .trend.unread = "its link went down meanwhile"};
}

void examination_add(struct examination *examination, const struct port *port)
{
    if (port->peer) {
        add_end(examination, port);
        add_end(examination, port->peer);
    }
}

/* NULL if it has no link any more. */
static const struct port *port_of(const struct examination *examination,
                                  const struct examined *examined)
{
    return linked_port(examination->fabric, examined->guid, examined->number);
}

static void take(void *context, const struct sample *sample)
{
    struct examined *examined = find(context, sample->guid, sample->number);
    const struct port *port = port_of(context, examined);

    if (port)
        trend_add(&examined->trend, port, sample);
    if (sample->unread)
        examined->asked = READS;
}

/* Without a master in the cluster, the LIDs in the replica may be anybody's. */
static const char *obstacle(const struct examination *examination, const struct call *call)
{
    if (!call->sm)
        return "this node has no InfiniBand port";
    if (!call->status->master)
        return "no node of the cluster is master";
    return call->now > examination->deadline ? "too many agents are slow" : NULL;
}

/* Asks the agent of `first` for that port and for its later ones. */
static void visit(struct examination *examination, struct call *call, struct examined *first)
{
    const struct port *ports[UINT8_MAX], *port = port_of(examination, first);
    const char *why = obstacle(examination, call);
    size_t count = 0;

    first->asked = examination->read;
    if (why)
        first->trend.unread = why;
    if (why || !port)
        return;
    ports[count++] = port;
    for (struct examined *each = first + 1; each < examination->ports + examination->count;
         each++) {
        port = each->guid == first->guid ? port_of(examination, each) : NULL;
        if (port && port->node->type == NODE_SWITCH && each->asked < examination->read) {
            each->asked = examination->read;
            ports[count++] = port;
        }
    }
    collector_visit(&examination->collector, call->sm, call->now, ports, count);
}

static void begin(struct examination *examination, struct call *call)
{
    examination->fabric = call->fabric;
    examination->read = 1;
    examination->resumes_at = call->now;
    examination->deadline = call->now + PATIENCE;
    examination->collector.owner = call;
    examination->collector.patience = AGENT_PATIENCE;
    examination->collector.take = take;
    examination->collector.context = examination;
}

bool examination_step(struct examination *examination, struct call *call)
{
    bool any_read = false;

    if (!examination->read)
        begin(examination, call);
    if (call->now < examination->resumes_at)
        return false;
    for (size_t i = 0; i < examination->count && examination->collector.busy < VISITS_MAX; i++) {
        if (examination->ports[i].asked < examination->read)
            visit(examination, call, &examination->ports[i]);
        any_read |= !examination->ports[i].trend.unread;
    }
    if (examination->collector.busy)
        return false;
    if (examination->read == READS || !any_read)
        return true;
    examination->read++;
    examination->resumes_at = call->now + PAUSE;
    return false;
}

/* What follows the name of the link; empty if nothing is wrong. */
static struct phrase find_trouble(const struct trend *trend, const struct verdict *verdict,
                                  const json_t *result)
{
    struct phrase rising = counts_phrase(result, "rising", COUNTERS_BELOW(ERRORS_END));
    struct phrase totals = counts_phrase(result, "totals", COUNTERS_BELOW(ERRORS_END));
    const char *also = trend->waited ? ", and is congested" : "";

    if (verdict && verdict->erring)
        return phrase_of("keeps counting %s%s%s%s", verdict->cause,
                         totals.text[0] ? ", and holds " : "", totals.text, also);
    if (rising.text[0])
        return phrase_of("counted %s in the last %s, and holds %s%s", rising.text,
                         duration_of(result, "window_ms").text, totals.text, also);
    if (trend_holds_errors(trend))
        return phrase_of("has counted %s since its counters were last cleared%s", totals.text,
                         also);
    return phrase_of("%s", trend->waited ? "is congested: it has had to wait to send" : "");
}

/* What follows "The counters of" and the name of the link; empty if all was seen. */
static struct phrase find_gap(const struct trend *trend, const json_t *result)
{
    if (trend->unread)
        return phrase_of("were not read: %s", trend->unread);
    if (trend_saturated(trend))
        return phrase_of("cannot show a rise of %s: they are saturated",
                         joined(result, "saturated").text);
    if (!(trend->last.known & COUNTER_BIT(COUNTER_TRANSMIT_WAITS)))
        return phrase_of("do not show congestion");
    return phrase_of("%s", "");
}

static void put_sentence(json_t *result, const char *key, const char *start, const char *link,
                         struct phrase rest)
{
    char *sentence = xasprintf("%s %s %s", start, link, rest.text);

    put_text(result, key, rest.text[0] ? sentence : NULL);
    free(sentence);
}

json_t *examination_result(const struct examination *examination, const struct call *call,
                           const struct port *port)
{
    const struct examined *examined = find(examination, port->node->guid, port->number);
    const struct verdict *verdict =
        verdict_find(verdicts_in_force(call->fabric, call->sm), port->node->guid, port->number);

    if (!examined)
        return json_null();

    struct place link = link_name(call->fabric->policy, port);
    struct trend trend = examined->trend;
    json_t *result = json_object();

    trend.erring = verdict && verdict->erring;
    trend.waited |= verdict && verdict->congested;
    put_trend(result, &trend);
    put_sentence(result, "trouble", "The link at", link.text,
                 find_trouble(&trend, verdict, result));
    put_sentence(result, "not_examined", "The counters of", link.text, find_gap(&trend, result));
    return result;
}
