#include "smd/features/services/leases.h"

#include "smd/features/services/services.h"

/* Leases are whole seconds, and finding those that have ended takes a pass over all services. */
#define LEASE_GRAIN (100 * MSEC)

void leases_restate(struct sm *sm)
{
    struct leases *leases = sm->state[FEATURE_SERVICES];

    *leases = (struct leases){.pass.state = PASS_NEW, .restating = true, .due = NEVER};
}

static void check_lease(struct fabric *fabric, struct leases *leases, struct service service,
                        usec_t now)
{
    if (service.expires <= now) {
        fabric_erase(fabric, &services_table, service.record);
        journal_mark(&fabric->journal);
        return;
    }
    leases->due = MIN(leases->due, MAX(service.expires, now + LEASE_GRAIN));
    if (leases->restating && service.expires != NEVER) {
        service.remaining = service.expires - now;
        services_put(fabric, &service);
        journal_mark(&fabric->journal);
    }
}

usec_t leases_step(struct sm *sm, usec_t now)
{
    struct leases *leases = sm->state[FEATURE_SERVICES];
    usec_t first = services_count_leases(sm->fabric, now);
    struct slice slice = {0};
    const struct service *service;

    if (!sm->leading)
        return NEVER;
    leases->due = MIN(leases->due, first);
    if (leases->pass.state == PASS_OVER && now >= leases->due)
        *leases = (struct leases){.pass.state = PASS_NEW, .due = NEVER};
    while (
        (service = sorted_next(services_all(sm->fabric), SERVICE_KEY_SIZE, &leases->pass, &slice)))
        check_lease(sm->fabric, leases, *service, now);
    services_count_leases(sm->fabric, now); /* those just restated */
    return slice.over ? now : leases->due;
}
