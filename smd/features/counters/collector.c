#include "smd/features/counters/collector.h"

#include "smd/config/policy.h"
#include "smd/mad/requests.h"

#define CLASS_VERSION 1
#define DATA_OFFSET 64
#define PORT_SELECT IB_FIELD(8, 8)
#define STATUS_REDIRECT 0x0002
#define GSI_QP 1
#define GSI_Q_KEY 0x80010000

#define TIMEOUT (200 * MSEC)
#define RETRIES 2
#define REDIRECTIONS_MAX 4 /* for one request */

/* Of the ClassPortInfo that comes with a redirection. */
enum {
    REDIRECT_SL = IB_FIELD(200, 4),
    REDIRECT_LID = IB_FIELD(224, 16),
    REDIRECT_PKEY = IB_FIELD(240, 16),
    REDIRECT_QP = IB_FIELD(264, 24),
    REDIRECT_Q_KEY = IB_FIELD(288, 32),
};

static mad_callback on_result;

static void ask(struct visit *visit, uint16_t attribute, usec_t now)
{
    _Alignas(8) uint8_t mad[MAD_SIZE];

    visit->attribute = attribute;
    mad_begin(mad, CLASS_PERFORMANCE, CLASS_VERSION, METHOD_GET, attribute);
    if (attribute != PM_CLASS_PORT_INFO)
        ib_set(mad + DATA_OFFSET, PORT_SELECT, visit->ports[visit->done].number);
    requests_send(visit->collector->sm->requests, now,
                  &(struct mad_request){.mad = mad,
                                        .to = visit->to,
                                        .timeout = TIMEOUT,
                                        .retries = RETRIES,
                                        .owner = visit->collector->owner,
                                        .callback = on_result,
                                        .context = visit});
}

static void hand_over(struct visit *visit, const char *unread)
{
    visit->sample.number = visit->ports[visit->done++].number;
    visit->sample.unread = unread;
    visit->collector->take(visit->collector->context, &visit->sample);
    visit->sample.counts = (struct counts){0};
}

/* The ports that are left are unread. */
static void end_visit(struct visit *visit, const char *why)
{
    while (visit->done < visit->count)
        hand_over(visit, why);
    visit->collector->busy--;
    visit->collector = NULL;
}

static void begin_port(struct visit *visit, usec_t now)
{
    if (visit->done == visit->count || now > visit->deadline)
        end_visit(visit, "its agent is too slow");
    else
        ask(visit, visit->abilities.wide_errors ? PM_PORT_COUNTERS_EXTENDED : PM_PORT_COUNTERS,
            now);
}

/* The attribute that was asked for is dealt with. */
static void go_on(struct visit *visit, usec_t now)
{
    if (visit->attribute == PM_PORT_COUNTERS && visit->abilities.wide_traffic) {
        ask(visit, PM_PORT_COUNTERS_EXTENDED, now);
    } else if (visit->attribute != PM_EXTENDED_SPEEDS_COUNTERS && visit->abilities.fec &&
               visit->ports[visit->done].may_have_fec) {
        ask(visit, PM_EXTENDED_SPEEDS_COUNTERS, now);
    } else {
        hand_over(visit, NULL);
        begin_port(visit, now);
    }
}

/* An agent that does not keep a promise is not asked for that again during this visit. */
static void do_without(struct visit *visit, bool refused, usec_t now)
{
    bool has_errors = visit->sample.counts.known;

    if (!has_errors && !refused) {
        end_visit(visit, "its agent does not answer");
    } else if (visit->attribute == PM_EXTENDED_SPEEDS_COUNTERS) {
        visit->abilities.fec &= refused; /* a refusal may be for this port's mode alone */
        go_on(visit, now);
    } else if (visit->attribute == PM_PORT_COUNTERS) {
        hand_over(visit, "its agent refuses to give them");
        begin_port(visit, now);
    } else {
        visit->abilities.wide_traffic = visit->abilities.wide_errors = false;
        (has_errors ? go_on : begin_port)(visit, now);
    }
}

/* Prefers full membership, since two limited members cannot talk. */
static bool find_pkey(const struct port *own, uint16_t pkey, uint16_t *index)
{
    bool found = false;

    for (uint16_t i = 0; own && pkey & PKEY_BASE && i < own->pkey_count; i++) {
        if (((own->pkeys[i] ^ pkey) & PKEY_BASE) == 0 && (!found || own->pkeys[i] & PKEY_FULL)) {
            *index = i;
            found = true;
        }
    }
    return found;
}

/* A redirection to a GID alone, or to another Q_Key, cannot be followed from QP 1's agent. */
static bool redirect(struct visit *visit, const uint8_t *info)
{
    const struct sm *sm = visit->collector->sm;

    visit->to.lid = (uint16_t)ib_get(info, REDIRECT_LID);
    visit->to.qpn = (uint32_t)ib_get(info, REDIRECT_QP);
    visit->to.sl = (uint8_t)ib_get(info, REDIRECT_SL);
    return ++visit->redirections <= REDIRECTIONS_MAX && visit->to.lid &&
           visit->to.lid <= LID_UNICAST_MAX && visit->to.qpn &&
           ib_get(info, REDIRECT_Q_KEY) == GSI_Q_KEY &&
           find_pkey(topology_port(sm->fabric->topology, sm->port.guid),
                     (uint16_t)ib_get(info, REDIRECT_PKEY), &visit->to.pkey_index);
}

static void on_result(void *context, const struct mad_result *result)
{
    struct visit *visit = context;
    const uint8_t *data = result->data ? result->data + DATA_OFFSET : NULL;

    if (result->abandoned) {
        end_visit(visit, "this node has lost its port");
        return;
    }
    if (data && result->status & STATUS_REDIRECT) {
        if (redirect(visit, data))
            ask(visit, visit->attribute, result->now);
        else
            end_visit(visit, "its agent redirects to an address that smd cannot use");
        return;
    }
    visit->redirections = 0;
    if (!data || result->status || ib_get(result->data, MAD_ATTRIBUTE) != visit->attribute) {
        do_without(visit, data != NULL, result->now);
    } else if (visit->attribute == PM_CLASS_PORT_INFO) {
        visit->abilities = abilities_from(data);
        begin_port(visit, result->now);
    } else {
        if (!visit->sample.counts.known)
            visit->sample.at = result->now;
        counts_take(&visit->sample.counts, visit->attribute, data, visit->abilities);
        go_on(visit, result->now);
    }
}

/*
 * Every visit starts with ClassPortInfo, so that nothing need be remembered of a device that may
 * since have been rebooted or upgraded. A manager is a full member of the default partition, which
 * every port is in, and `sm_sl` is the level that a site keeps open for management.
 */
void collector_visit(struct collector *collector, struct sm *sm, usec_t now,
                     const struct port *const *ports, size_t count)
{
    const struct port *own = topology_port(sm->fabric->topology, sm->port.guid);
    struct visit *visit = collector->visits;

    assert(collector->busy < VISITS_MAX && count > 0 && count <= COUNT_OF(visit->ports));
    while (visit->collector)
        visit++;
    collector->sm = sm;
    collector->busy++;
    *visit = (struct visit){
        .collector = collector,
        .to = {.qpn = GSI_QP,
               .lid = port_lid(ports[0]),
               .pkey_index = port_default_pkey_index(own),
               .sl = sm->fabric->policy->sm_sl},
        .deadline = now + collector->patience,
        .count = count,
        .sample.guid = ports[0]->node->guid,
    };
    for (size_t i = 0; i < count; i++) {
        visit->ports[i].number = ports[i]->number;
        visit->ports[i].may_have_fec = port_link_mode(ports[i]).speed >= SPEED_FDR;
    }
    if (visit->to.lid && visit->to.lid <= LID_UNICAST_MAX)
        ask(visit, PM_CLASS_PORT_INFO, now);
    else
        end_visit(visit, "it has no LID");
}

void collector_stop(struct collector *collector)
{
    if (collector->busy)
        requests_cancel(collector->sm->requests, collector->owner);
    collector->busy = 0;
    for (size_t i = 0; i < VISITS_MAX; i++)
        collector->visits[i].collector = NULL;
}
