#include "tests/support/sweep_rig.h"

#include <stdio.h>

#include "base/log.h"
#include "smd/manager/sm.h"
#include "smd/program/state.h"
#include "tests/support/policies.h"

#define COMMIT_TIME (2 * MSEC)

static void keep_line(void *context, enum log_level level UNUSED, const char *line)
{
    struct sweep_rig *rig = context;

    if (rig->log_size + strlen(line) + 2 < sizeof(rig->log))
        rig->log_size += (size_t)sprintf(rig->log + rig->log_size, "%s\n", line);
}

static void write_record(void *context, struct bytes key, struct bytes value)
{
    struct sweep_rig *rig = context;

    assert_true(fabric_apply(rig->fabric, key, value));
    rig->written++;
    if (key.data[0] == TABLE_LIDS || key.data[0] == TABLE_POLICY)
        rig->last_promise = rig->written;
    rig->commit_at = MIN(rig->commit_at, model_now(rig->model) + COMMIT_TIME);
}

static uint64_t mark(void *context)
{
    return ((struct sweep_rig *)context)->written;
}

static bool committed(void *context, uint64_t position)
{
    return position <= ((struct sweep_rig *)context)->committed;
}

static void check_host_is_served(const struct sweep_rig *rig, const struct model_port *host)
{
    const struct port *published = rig_published(rig, host);

    assert_non_null(published);
    assert_int_equal(port_lid(published), model_lid(host));
    assert_int_equal(ib_get(host->info, PI_SM_LID), model_lid(rig->port));
    assert_ptr_equal(model_trace(host, model_lid(rig->port)), rig->port);
    assert_ptr_equal(model_trace(rig->port, model_lid(host)), host);
}

static enum model_fate before_smp(void *context, const struct model_smp *smp)
{
    struct sweep_rig *rig = context;

    rig->activating = smp->method == METHOD_SET && ib_get(smp->data, PI_STATE) == PORT_ACTIVE;
    return rig->fate ? rig->fate(rig, smp) : MODEL_DELIVER;
}

static void after_set(void *context, const struct model_smp *smp)
{
    struct sweep_rig *rig = context;

    if (smp->attribute == ATTR_PORT_INFO && smp->node->type == NODE_ADAPTER && !rig->disorderly) {
        const struct model_port *host = &smp->node->ports[smp->modifier & 0xff];

        assert_true(rig->last_promise <= rig->committed);
        if (host != rig->port && (rig->activating || (ib_get(smp->data, PI_CLIENT_REREGISTER) &&
                                                      model_state(host) == PORT_ACTIVE)))
            check_host_is_served(rig, host);
    }
    if (rig->after_set)
        rig->after_set(rig, smp);
}

static void open_store(struct sweep_rig *rig)
{
    rig->fabric = fabric_new(rig->policy);
    rig->fabric->journal = (struct journal){rig, write_record, mark, committed, committed, NULL};
}

int rig_set_up(void **state)
{
    struct sweep_rig *rig = xcalloc(1, sizeof(*rig));

    rig->model = model_new(1);
    rig->model->before_smp = before_smp;
    rig->model->after_set = after_set;
    rig->model->hook_context = rig;
    rig->policy = policy_default();
    rig->commit_at = NEVER;
    open_store(rig);
    log_set_sink(keep_line, rig);
    *state = rig;
    return 0;
}

static bool finish_jobs(struct sweep_rig *rig)
{
    bool any = rig->job_count > 0;

    while (rig->job_count > 0) {
        struct job *job = rig->jobs[--rig->job_count];

        rig->jobs_run++;
        job->run(job);
        job->done(job);
    }
    return any;
}

static void end_master(struct sweep_rig *rig)
{
    if (!rig->sweep)
        return;
    sweep_stop(rig->sweep);
    finish_jobs(rig);
    sm_free(rig->sm);
    model_detach(rig->agent);
    rig->sweep = NULL;
    model_run_for(rig->model, MSEC);
    rig->committed = rig->written;
}

int rig_tear_down(void **state)
{
    struct sweep_rig *rig = *state;

    rig->after_set = NULL;
    rig->disorderly = true;
    end_master(rig);
    fabric_free(rig->fabric);
    policy_free(rig->policy);
    model_free(rig->model);
    free(rig);
    return 0;
}

void rig_lose_store(struct sweep_rig *rig)
{
    end_master(rig);
    fabric_free(rig->fabric);
    open_store(rig);
}

void rig_apply(struct sweep_rig *rig, const char *settings, const char *partitions)
{
    struct policy *policy = policy_from_text(settings, partitions, NULL);

    fabric_policy_replace(rig->fabric, policy);
    policy_free(policy);
}

static void start_job(void *context, struct job *job)
{
    struct sweep_rig *rig = context;

    assert_true(rig->job_count < COUNT_OF(rig->jobs));
    rig->jobs[rig->job_count++] = job;
}

static void receive(void *context, const struct mad_in *mad)
{
    struct sweep_rig *rig = context;

    rig->sm->now = model_now(rig->model);
    if (!mad->failed && ib_get(mad->data, MAD_METHOD) == METHOD_TRAP)
        sweep_on_trap(rig->sweep, rig->sm->now, mad);
    else
        requests_receive(rig->sm->requests, rig->sm->now, mad);
}

static void discovered(void *context)
{
    ((struct sweep_rig *)context)->discoveries++;
}

static void hosts_moved(void *context)
{
    ((struct sweep_rig *)context)->moves++;
}

static void verified(void *context)
{
    ((struct sweep_rig *)context)->verifications++;
}

static void port_changed(struct sm *sm, uint64_t port_guid UNUSED, bool in_service)
{
    struct sweep_rig *rig = sm->sweep->owner.context;

    rig->arrivals += in_service;
    rig->departures += !in_service;
}

static void trap(struct sm *sm, uint16_t source_lid UNUSED, const uint8_t *notice UNUSED)
{
    ((struct sweep_rig *)sm->sweep->owner.context)->traps++;
}

void rig_move(struct sweep_rig *rig, struct model_port *port)
{
    end_master(rig);
    rig->port = port;
    rig->agent = model_attach_sm(port, receive, rig);
    rig->sm = sm_new(&(struct sm_env){
        .fabric = rig->fabric,
        .sender = model_sender(rig->agent),
        .jobs = {rig, start_job},
        .port = model_local_port(port),
    });
    rig->sweep = rig->sm->sweep;
    rig->sweep->owner = (struct sweep_hooks){.context = rig,
                                             .discovered = discovered,
                                             .hosts_moved = hosts_moved,
                                             .verified = verified,
                                             .port_changed = port_changed,
                                             .trap = trap};
}

void rig_lead(struct sweep_rig *rig, struct model_port *port, bool in_doubt)
{
    rig_move(rig, port);
    sweep_lead(rig->sweep, in_doubt);
    rig_settle(rig);
}

void rig_bring_up(struct sweep_rig *rig, const char *settings)
{
    rig_apply(rig, settings, NULL);
    rig_lead(rig, rig_host(rig, 0), true);
    rig_judge(rig);
    rig_clear_counts(rig);
}

void rig_bring_up_tree(struct sweep_rig *rig, const char *settings)
{
    model_build_fat_tree(rig->model, 2, 3, 3);
    rig_bring_up(rig, settings);
}

/* The sweep is called only after an event or when it asked, so a missed wake-up shows. */
static void step(struct sweep_rig *rig, usec_t limit)
{
    usec_t now = model_now(rig->model);

    if (now >= rig->commit_at && !rig->hold_commits) {
        rig->committed = rig->written;
        rig->commit_at = NEVER;
    }

    usec_t due = sweep_step(rig->sweep, now);
    usec_t requests_due = requests_step(rig->sm->requests, now);

    due = MIN(due, requests_due);
    if (finish_jobs(rig) || due <= now) {
        assert_true(++rig->spins < 10000);
        return;
    }
    rig->spins = 0;
    model_step(rig->model, MIN(MIN(due, limit), rig->hold_commits ? NEVER : rig->commit_at));
}

void rig_run_for(struct sweep_rig *rig, usec_t duration)
{
    usec_t end = model_now(rig->model) + duration;

    while (model_now(rig->model) < end && !rig->stop)
        step(rig, end);
}

void rig_settle(struct sweep_rig *rig)
{
    usec_t end = model_now(rig->model) + 60 * SECOND;

    rig->stop = false;
    do {
        rig_run_for(rig, 30 * MSEC);
        if (model_now(rig->model) > end)
            fail_msg("still %s:\n%s", sweep_status(rig->sweep).phase, rig->log);
    } while (sweep_status(rig->sweep).busy && !rig->stop);
}

void rig_stop_at_countdown(struct sweep_rig *rig, const struct model_smp *smp UNUSED)
{
    rig->stop |= --rig->countdown == 0;
}

void rig_judge(const struct sweep_rig *rig)
{
    struct error error;

    if (!model_judge_all(rig->port, &error))
        fail_msg("%s\n%s", error.text, rig->log);
}

void rig_clear_counts(struct sweep_rig *rig)
{
    rig->model->counters = (struct model_counters){0};
    rig->discoveries = rig->moves = rig->verifications = rig->jobs_run = 0;
    rig->arrivals = rig->departures = rig->traps = 0;
    rig->log[rig->log_size = 0] = 0;
}

struct model_port *rig_host(const struct sweep_rig *rig, size_t n)
{
    return model_host_port(rig->model, n);
}

struct model_port *rig_link(const struct sweep_rig *rig, size_t a, size_t b)
{
    struct model_port *port = model_switch(rig->model, a)->ports + 1;

    while (!port->peer || port->peer->node != model_switch(rig->model, b))
        port++;
    return port;
}

const struct port *rig_published(const struct sweep_rig *rig, const struct model_port *port)
{
    const struct node *node = topology_node(rig->fabric->topology, port->node->guid);

    return node && node->ports[port->number].known ? &node->ports[port->number] : NULL;
}

uint64_t rig_sets(const struct sweep_rig *rig, uint16_t attribute)
{
    return rig->model->counters.sets[MODEL_SLOT(attribute)];
}

unsigned rig_logged(const struct sweep_rig *rig, const char *text)
{
    unsigned count = 0;

    for (const char *at = rig->log; (at = strstr(at, text)); at++)
        count++;
    return count;
}

bool rig_alarm(const struct sweep_rig *rig, const char *kind)
{
    return alarm_is_raised(&rig->fabric->alarms, kind);
}
