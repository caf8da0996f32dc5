#include "smd/manager/sm.h"

#include "base/activity.h"

static void port_changed(struct sm *sm, uint64_t port_guid, bool in_service)
{
    sm->needs_step = true;
    FOR_EACH_FEATURE (feature, port_changed)
        feature->port_changed(sm, port_guid, in_service);
}

static void trap(struct sm *sm, uint16_t source_lid, const uint8_t *notice)
{
    sm->needs_step = true;
    FOR_EACH_FEATURE (feature, trap)
        feature->trap(sm, source_lid, notice);
}

static void record_changed(void *sm, uint8_t table, const uint8_t *key, bool erased)
{
    FOR_EACH_FEATURE (feature, record_changed)
        feature->record_changed(sm, table, key, erased);
}

struct sm *sm_new(const struct sm_env *env)
{
    const struct sm_hooks *hooks = &env->hooks;
    struct sm *sm = xcalloc(1, sizeof(*sm));

    *sm = (struct sm){
        .fabric = env->fabric, .port = env->port, .sender = env->sender, .jobs = env->jobs};
    sm->requests = requests_new(env->fabric, env->sender, env->guest);
    sm->sweep =
        sweep_new(sm, (struct sweep_hooks){hooks->context, hooks->discovered, hooks->hosts_moved,
                                           hooks->verified, port_changed, trap});
    sm->sa = sa_new(&(struct sa_env){sm, hooks->context, hooks->reply, hooks->list_managers});
    for (int id = 0; id < FEATURE_COUNT; id++) {
        if (features[id]->state_size)
            sm->state[id] = xcalloc(1, features[id]->state_size);
        if (features[id]->open)
            features[id]->open(sm);
    }
    sm->watcher = (struct fabric_watcher){.context = sm, .changed = record_changed};
    fabric_watch(sm->fabric, &sm->watcher);
    return sm;
}

void sm_free(struct sm *sm)
{
    if (!sm)
        return;
    sm_step_down(sm);
    sweep_stop(sm->sweep);
    fabric_unwatch(sm->fabric, &sm->watcher);
    for (int id = FEATURE_COUNT; id-- > 0;) {
        if (features[id]->close)
            features[id]->close(sm);
        free(sm->state[id]);
    }
    sweep_free(sm->sweep);
    sa_free(sm->sa);
    requests_free(sm->requests);
    free(sm);
}

void sm_lead(struct sm *sm, bool in_doubt)
{
    sm->leading = sm->needs_step = true;
    sweep_hold(sm->sweep, false);
    sweep_lead(sm->sweep, in_doubt);
    FOR_EACH_FEATURE (feature, lead)
        feature->lead(sm);
}

void sm_step_down(struct sm *sm)
{
    if (!sm->leading)
        return;
    sm->leading = false;
    sweep_stop(sm->sweep);
    sweep_hold(sm->sweep, false);
    sa_stop(sm->sa);
    FOR_EACH_FEATURE (feature, step_down)
        feature->step_down(sm);
}

/* Committed replies leave first. */
usec_t sm_step(struct sm *sm, usec_t now)
{
    sm->now = now;
    ACTIVITY("the SA");

    usec_t next = sa_step(sm->sa, now);
    ACTIVITY("the sweep");

    usec_t due = sweep_step(sm->sweep, now);
    next = MIN(next, due);
    ACTIVITY("the upkeep of features");
    FOR_EACH_FEATURE (feature, step) {
        due = feature->step(sm, now);
        next = MIN(next, due);
    }
    return next;
}
