/* Reports: hosts subscribe to notices, and the master tells them. */
#include "smd/features/feature.h"
#include "smd/features/reports/announce.h"
#include "smd/features/reports/notices.h"
#include "smd/features/reports/reporter.h"
#include "smd/features/reports/state.h"
#include "smd/features/reports/subscriptions.h"
#include "smd/sa/access.h"

static void lead(struct sm *sm)
{
    reports_of(sm)->reporter = reporter_new(sm);
    reports_of(sm)->subscribers.state = PASS_NEW;
}

static void step_down(struct sm *sm)
{
    reporter_free(reports_of(sm)->reporter);
    reports_of(sm)->reporter = NULL;
}

static void port_changed(struct sm *sm, uint64_t port_guid, bool in_service)
{
    const struct subscription *subscription;

    announce_port(sm, port_guid, in_service);
    while (!in_service && (subscription = subscriptions_first(sm->fabric, port_guid)))
        fabric_erase(sm->fabric, &subscriptions_table, subscription->key);
}

/* Returns whether it has more to do. */
static bool end_absent_subscribers(struct fabric *fabric, struct sorted_pass *pass)
{
    struct slice slice = {0};

    while (sorted_next(subscriptions_all(fabric), SUBSCRIPTION_KEY_SIZE, pass, &slice))
        if (!guid_owner(fabric, ib_get(pass->key, SUBSCRIPTION_PORT)).port_guid) {
            fabric_erase(fabric, &subscriptions_table, pass->key);
            journal_mark(&fabric->journal);
        }
    return slice.over;
}

static usec_t step(struct sm *sm, usec_t now)
{
    struct reports *reports = reports_of(sm);

    if (!sm->leading)
        return NEVER;
    if (reports->lost)
        log_limited(&reports->loss_log, now, LEVEL_WARNING,
                    "%" PRIu64 " notices came too fast to be reported to subscribers",
                    reports->lost);
    reports->lost = 0;

    usec_t due = reporter_step(reports->reporter, now);
    return end_absent_subscribers(sm->fabric, &reports->subscribers) ? now : due;
}

const struct feature reports_feature = {
    .tables = LIST_OF(table, &subscriptions_table, &notices_table),
    .sa = &reports_sa,
    .state_size = sizeof(struct reports),
    .lead = lead,
    .step_down = step_down,
    .step = step,
    .port_changed = port_changed,
    .trap = announce_trap,
};
