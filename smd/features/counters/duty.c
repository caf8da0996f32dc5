#include "smd/features/counters/duty.h"

#include "base/activity.h"
#include "smd/control/health.h"
#include "smd/features/counters/report.h"
#include "smd/features/counters/settings.h"

#define TICK SECOND

/* A shorter period takes the place of each of these. */
#define AFTER_TAKEOVER (10 * SECOND)    /* hosts are busy rejoining, and come first */
#define AFTER_CALL_TO_DUTY (3 * SECOND) /* the last holder may be out of sync for just a moment */
#define AFTER_FIRST_PASS (5 * SECOND)   /* there are no rates before the second */

#define PASSES_OVERDUE 3
#define LONG_PASS (120 * SECOND)

/* A release that lacks the table lacks the feature. */
static bool may_hold(const struct node_status *node)
{
    return node_is_ready(node) && node->format >= verdicts_table.format;
}

const struct node_status *duty_holder(const struct manager_status *status)
{
    const struct node_status *holder = NULL;

    if (!master_is_heard(status))
        return NULL;
    for (const struct node_status *node = status->nodes; node < status->nodes + status->node_count;
         node++)
        if (may_hold(node) &&
            (!holder || node->priority < holder->priority ||
             (node->priority == holder->priority && strcmp(node->name, holder->name) > 0)))
            holder = node;
    return holder ? holder : status->master;
}

void duty_hear(struct manager *manager, usec_t now, const char *from, struct bytes report)
{
    struct sm *sm = manager_sm(manager);
    struct manager_status status;

    manager_status(manager, now, &status);

    const struct node_status *holder = duty_holder(&status);
    if (!sm || !holder || strcmp(holder->name, from) != 0)
        return;
    if (!holder->self)
        passes_forget(&counters_of(sm)->passes);
    report_take(sm, now, report);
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
    bool on_duty = possible && duty_holder(status)->self;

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
    if (!counters->passes.running) {
        struct bytes report = report_send(manager, status);

        duty_hear(manager, now, status->self->name, report);
        bytes_free(report);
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
