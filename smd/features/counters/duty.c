#include "smd/features/counters/duty.h"

#include "base/activity.h"
#include "smd/control/health.h"
#include "smd/features/counters/report.h"
#include "smd/features/counters/settings.h"

#define TICK SECOND

/* Waits before a pass. A shorter period takes the place of each. */
#define AFTER_TAKEOVER (10 * SECOND)    /* hosts are busy rejoining, and come first */
#define AFTER_CALL_TO_DUTY (3 * SECOND) /* the last reader may be out of sync for just a moment */
#define AFTER_FIRST_PASS (5 * SECOND)   /* there are no rates before the second */

#define PASSES_OVERDUE 3
#define LONG_PASS (120 * SECOND)

/* A member that could not read gets another try after so many passes by its successor. */
#define PASSES_BEFORE_RETRY 120

static bool may_read(const struct node_status *node, const struct blind *blind)
{
    for (size_t i = 0; i < blind->count; i++)
        if (blind->guids[i] == node->port_guid)
            return false;
    return has_counters(node);
}

static const struct node_status *choose(const struct manager_status *status,
                                        const struct blind *blind)
{
    const struct node_status *reader = NULL;

    for (const struct node_status *node = status->nodes; node < status->nodes + status->node_count;
         node++)
        if (node_is_ready(node) && may_read(node, blind) &&
            (!reader || node->priority < reader->priority ||
             (node->priority == reader->priority && strcmp(node->name, reader->name) > 0)))
            reader = node;
    return reader || !may_read(status->master, blind) ? reader : status->master;
}

/* If no member can read, the fault is the devices', and the first choice keeps trying. */
const struct node_status *duty_reader(const struct sm *sm, const struct manager_status *status)
{
    if (!master_is_heard(status))
        return NULL;

    const struct node_status *reader = sm ? choose(status, &counters_of(sm)->blind) : NULL;
    return reader ? reader : choose(status, &(struct blind){0});
}

/* By what this node knows, or by what the sender does: a node that restarts knows of no blind. */
static bool has_duty(const struct sm *sm, const struct manager_status *status,
                     const struct node_status *sender, const State__CounterReport *report)
{
    struct blind others = blind_without(report->blind, report->n_blind, sender->port_guid);

    return master_is_heard(status) &&
           (sender == duty_reader(sm, status) || sender == choose(status, &others));
}

void duty_hear(struct manager *manager, usec_t now, const char *from, struct bytes message)
{
    State__CounterReport *report = state__counter_report__unpack(NULL, message.size, message.data);
    struct sm *sm = manager_sm(manager);
    struct manager_status status;

    if (!report)
        return;
    manager_status(manager, now, &status);

    const struct node_status *sender = status_node(&status, from);
    if (sm && sender && has_duty(sm, &status, sender, report)) {
        passes_forget(&counters_of(sm)->passes);
        report_take(sm, now, report);
    }
    state__counter_report__free_unpacked(report, NULL);
}

static usec_t next_pass(const struct counters *counters, usec_t period)
{
    if (counters->passes.finished == 0)
        return counters->on_duty_since + MIN(period, AFTER_CALL_TO_DUTY);
    return counters->pass_began +
           (counters->passes.finished == 1 ? MIN(period, AFTER_FIRST_PASS) : period);
}

static void tick(struct sm *sm, const struct manager_status *status, usec_t now)
{
    struct counters *counters = counters_of(sm);
    usec_t period = pass_period(sm->fabric->policy), beat = next_multiple(now, TICK) - TICK;
    bool possible = period && master_is_heard(status) && status->subnet_up;

    if (duty_is_overdue(sm, now))
        counters->blind.count = 0; /* reports that cross can leave the duty with nobody */

    bool on_duty = possible && duty_reader(sm, status) == status->self;
    counters->tick_due = beat + TICK;
    counters->awaited_since = possible ? MIN(counters->awaited_since, now) : NEVER;
    if (on_duty && !counters->on_duty)
        counters->on_duty_since = beat;
    counters->on_duty = on_duty;
    if (!period) {
        passes_forget(&counters->passes);
        report_forget(sm);
    } else if (on_duty && !counters->passes.running && beat >= next_pass(counters, period) &&
               status->tenure_age >= MIN(period, AFTER_TAKEOVER)) {
        counters->pass_began = beat;
        counters->epoch = status->epoch;
        pass_begin(&counters->passes);
    }
}

/* A pass gives way to a takeover. Returns whether to call again at once. */
static bool go_on_passing(struct manager *manager, const struct manager_status *status, usec_t now)
{
    struct sm *sm = manager_sm(manager);
    struct counters *counters = counters_of(sm);

    if (!master_is_heard(status) || status->epoch != counters->epoch) {
        pass_stop(&counters->passes);
        return false;
    }

    bool more = pass_step(&counters->passes, sm, now, verdicts_in_force(sm->fabric, sm));
    const struct node_status *reader = duty_reader(sm, status);

    if (!counters->passes.running && reader && reader->self) {
        size_t kept = counters->passes.finished % PASSES_BEFORE_RETRY ? counters->blind.count : 0;

        report_send(manager, status, now,
                    blind_without(counters->blind.guids, kept, reader->port_guid));
    }
    return more;
}

usec_t duty_step(struct control *control, usec_t now)
{
    struct manager *manager = control->env.manager;
    struct sm *sm = manager_sm(manager);
    struct manager_status status;
    bool more = false;

    if (!sm)
        return NEVER;

    struct counters *counters = counters_of(sm);
    ACTIVITY("the counters");
    if (now >= counters->tick_due || counters->passes.running) {
        manager_status(manager, now, &status);
        if (now >= counters->tick_due)
            tick(sm, &status, now);
        more = counters->passes.running && go_on_passing(manager, &status, now);
    }
    if (counters->must_alarm && manager_may_write(manager))
        report_act(sm);
    return more ? now : counters->tick_due;
}

bool duty_is_overdue(const struct sm *sm, usec_t now)
{
    const struct counters *counters = counters_of(sm);
    usec_t since =
        MAX(counters->awaited_since, counters->has_report ? counters->reported_at : LONG_AGO);

    return since < now - PASSES_OVERDUE * pass_period(sm->fabric->policy) - LONG_PASS;
}
