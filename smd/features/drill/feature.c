/*
 * `smctl drill` causes a real failover, and measures what hosts saw of it.
 *
 * A standby, the witness, conducts it: it has the master cause the fault, and then watches. smctl
 * only starts it and asks for the outcome, so it may be interrupted, and its own node may be the
 * one that fails. Each fault ends by itself.
 */
#include "replica/times.h"
#include "smd/config/policy.h"
#include "smd/control/background.h"
#include "smd/control/health.h"
#include "smd/features/drill/dialogue.h"
#include "smd/features/drill/inventory.h"
#include "smd/ib/sa_wire.h"
#include "smd/mad/requests.h"

/* With the timeout it keeps fewer queries on the wire than the 16 that Linux may allow. */
#define QUERY_INTERVAL (5 * MSEC)
#define SA_CLIENT_TIMEOUT (50 * MSEC)
/* Time for the master's reply to leave before it fails. */
#define FAULT_DELAY (50 * MSEC)
#define BASELINE_ANSWERS 3
#define BASELINE_PATIENCE (2 * SECOND)

/* Uses the SA as a host would: reads MasterSMLID from its port, and asks that LID for a path. */
struct sa_client {
    struct call *call;
    usec_t due;
    uint32_t sent, answered;
    usec_t answered_at; /* the latest */
    usec_t longest_gap;
};

static void on_path(void *context, const struct mad_result *result)
{
    struct sa_client *client = context;

    if (result->outcome != MAD_ANSWERED)
        return;
    if (client->answered++)
        client->longest_gap = MAX(client->longest_gap, result->now - client->answered_at);
    client->answered_at = result->now;
}

static void on_own_port(void *context, const struct mad_result *result)
{
    struct sa_client *client = context;
    const struct sm *sm = client->call->sm;
    uint8_t mad[MAD_SIZE], *record = mad + SA_HEADER_SIZE;

    if (result->outcome != MAD_ANSWERED)
        return;
    mad_begin(mad, CLASS_SA, SA_CLASS_VERSION, METHOD_GET, SA_PATH_RECORD);
    ib_set(mad, SA_COMPONENTS,
           SA_BIT(PR_HAS_SGID) | SA_BIT(PR_HAS_DGID) | SA_BIT(PR_HAS_PATH_COUNT));
    gid_make(SA_AT(record, PR_SGID), sm->fabric->policy->subnet_prefix, sm->port.guid);
    gid_make(SA_AT(record, PR_DGID), sm->fabric->policy->subnet_prefix, sm->port.guid);
    ib_set(record, PR_PATH_COUNT, 1);

    struct mad_address sa = {
        .qpn = 1,
        .lid = (uint16_t)ib_get(result->data, PI_SM_LID),
        .sl = (uint8_t)ib_get(result->data, PI_SM_SL),
        .pkey_index = port_default_pkey_index(topology_port(sm->fabric->topology, sm->port.guid)),
    };
    client->sent++;
    requests_send(sm->requests, result->now,
                  &(struct mad_request){
                      .mad = mad,
                      .to = sa,
                      .timeout = SA_CLIENT_TIMEOUT,
                      .owner = client->call,
                      .callback = on_path,
                      .context = client,
                  });
}

static void sa_client_step(struct sa_client *client, struct call *call)
{
    if (!call->sm || call->now < client->due)
        return;
    client->call = call;
    client->due = call->now + QUERY_INTERVAL;
    requests_send(call->sm->requests, call->now,
                  &(struct mad_request){
                      .smp = {.method = METHOD_GET,
                              .attribute = ATTR_PORT_INFO,
                              .m_key = call->fabric->policy->m_key},
                      .fallback = M_KEY_UNTIL_ANSWERED,
                      .timeout = SA_CLIENT_TIMEOUT,
                      .owner = call,
                      .callback = on_own_port,
                      .context = client,
                  });
}

enum kind {
    DRILL_HANDOVER,
    DRILL_CRASH,
    DRILL_FREEZE,
    DRILL_KINDS,
};

static const char *const kind_names[DRILL_KINDS] = {"handover", "crash", "freeze"};

struct drill {
    struct sa_client client;
    struct inventory before;
    char old_master[NODE_NAME_MAX + 1];
    uint64_t old_epoch;
    size_t standbys;
    bool in_doubt;
    /* 0 until they happen. */
    usec_t fault, detected, took_over, hosts_moved, served;
};

static const struct command drill_conduct_command;

/* Returns DRILL_KINDS, having failed the call, unless a drill may start now. */
static enum kind check(struct call *call)
{
    const struct manager_status *status = call->status;
    const char *name = call_text(call, "fault");
    enum kind kind = DRILL_HANDOVER;
    struct error why;

    while (kind < DRILL_KINDS && (!name || strcmp(name, kind_names[kind]) != 0))
        kind++;
    if (kind == DRILL_KINDS)
        call_fail(call, "the fault must be handover, crash or freeze");
    else if (!failover_is_safe(status, &why))
        call_fail(call, "no drill now: %s", why.text);
    else if (!status->subnet_up || !status->hosts_moved)
        call_fail(call, "no drill now: the master is still bringing the subnet up");
    else
        return kind;
    return DRILL_KINDS;
}

/* The standby least likely to take over, so that its queries cross the fabric throughout. */
static void choose_witness(struct call *call)
{
    const struct node_status *witness = NULL;

    if (check(call) == DRILL_KINDS)
        return;
    for (const struct node_status *node = call->status->nodes;
         node < call->status->nodes + call->status->node_count; node++)
        if (node_is_ready(node) &&
            (!witness || node->priority < witness->priority ||
             (node->priority == witness->priority && node->port_guid > witness->port_guid)))
            witness = node;
    assert(witness);
    call_send_to(call, witness->name);
}

static void start(struct call *call)
{
    struct background *drill = call->control->state[FEATURE_DRILL];
    bool real = !call_flag(call, "dry-run");

    if (check(call) == DRILL_KINDS)
        return;
    if (real && drill->call) {
        call_fail(call, "another drill is under way");
        return;
    }
    if (real) {
        struct call *own =
            background_start(drill, call->control, call->now, &drill_conduct_command);

        json_object_update(own->arguments, call->arguments);
        json_decref(drill->outcome);
        drill->outcome = json_pack("{s:o}", "id", json_hex(own->id));
    }

    call_done(call, json_pack("{ss ss ss sO?}", "fault", call_text(call, "fault"), "master",
                              call->status->master->name, "witness", call->status->self->name, "id",
                              real ? json_object_get(drill->outcome, "id") : NULL));
}

static const struct command drill_command = {
    .name = "drill",
    .topic = TOPIC_CLUSTER,
    .usage = "FAULT [--yes] [--dry-run] [--repeat N] [--budget MS]",
    .summary = "cause a real failover, and measure it",
    .help =
        "FAULT is handover, crash or freeze. It is refused unless a standby is in sync. That\n"
        "standby queries the SA throughout. The old master comes back by itself, even if smctl\n"
        "is interrupted. --budget is the longest gap in service that passes.\n\n"
        "Exit status: 0 passed, 1 failed or refused, 3 no daemon.\n\n"
        "  smctl drill handover\n"
        "  smctl --json drill crash --yes --repeat 3 --budget 200\n",
    .dialogue = drill_dialogue,
    .show = drill_show_plan,
    .prepare = choose_witness,
    .run = start,
};

static void find_witness(struct call *call)
{
    call_send_to(call, call_text(call, "witness"));
}

static void tell_outcome(struct call *call)
{
    const struct background *drill = call->control->state[FEATURE_DRILL];
    const json_t *outcome = drill->outcome;

    if (json_equal(json_object_get(outcome, "id"), json_object_get(call->arguments, "id")))
        call_done(call, json_deep_copy(outcome));
    else
        call_done(call, json_pack("{s:s}", "failure", "the witness no longer knows of this drill"));
}

static const struct command drill_outcome_command = {
    .name = "drill outcome",
    .prepare = find_witness,
    .run = tell_outcome,
};

/* On the witness. */
static void take_baseline(struct call *call)
{
    struct drill *drill = call->state;
    const struct manager_status *status = call->status;

    if (check(call) == DRILL_KINDS)
        return;
    if (call->round == 0) {
        drill->before = inventory_take(call->fabric);
        memcpy(drill->old_master, status->master->name, sizeof(drill->old_master));
        drill->old_epoch = status->epoch;
        drill->standbys = count_ready(status);
    }
    sa_client_step(&drill->client, call);
    if (drill->client.answered >= BASELINE_ANSWERS)
        call_done(call, NULL);
    else if (call->now - call->began > BASELINE_PATIENCE)
        call_fail(call, "no drill now: the SA does not answer %s over the fabric",
                  status->self->name);
}

/* On the master. */
static void cause_fault(struct call *call)
{
    usec_t length =
        failover_time(MSEC * call->fabric->policy->failover_timeout_ms, TIME_DRILL_FAULT);
    enum kind kind = check(call);
    struct error error;

    /* A node whose files have gone bad since it started would not come back from the crash. */
    if (kind == DRILL_KINDS || (kind == DRILL_CRASH && !call_read_files(call, false)))
        return;
    log_notice("drill: %s of the master, %s", kind_names[kind], call->status->self->name);
    if (kind != DRILL_HANDOVER) {
        call->env->inject(call->env->context, kind == DRILL_CRASH ? FAULT_CRASH : FAULT_FREEZE,
                          call->now + FAULT_DELAY, length);
    } else if (!manager_hand_over(call->manager, call->now, NULL, false, &error)) {
        call_fail(call, "%s", error.text);
        return;
    }
    call_done(call, json_pack("{s:b}", "delayed", kind != DRILL_HANDOVER));
}

static void mark(usec_t *moment, bool happened, usec_t now)
{
    if (happened && !*moment)
        *moment = now;
}

static void observe(struct drill *drill, const struct manager_status *status, usec_t now)
{
    const struct node_status *old = status_node(status, drill->old_master);
    bool new_tenure = status->master && status->epoch != drill->old_epoch;

    mark(&drill->detected, new_tenure || !old || old != status->master || !old->reachable, now);
    if (new_tenure && !drill->took_over)
        drill->in_doubt = status->in_doubt;
    mark(&drill->took_over, new_tenure, now);
    mark(&drill->hosts_moved, new_tenure && status->hosts_moved, now);
    mark(&drill->served,
         drill->hosts_moved && drill->client.answered_at > drill->hosts_moved + SA_CLIENT_TIMEOUT,
         now);
}

static json_t *describe_timeline(const struct drill *drill, usec_t now)
{
    json_t *timeline = json_object();

    put(timeline, "detection_ms", json_duration(MAX(drill->detected - drill->fault, 0)));
    put(timeline, "takeover_ms", json_duration(MAX(drill->took_over - drill->fault, 0)));
    put(timeline, "hosts_moved_ms", json_duration(MAX(drill->hosts_moved - drill->fault, 0)));
    put(timeline, "full_strength_ms", json_duration(now - drill->fault));
    return timeline;
}

static void report(struct call *call, const struct manager_status *status)
{
    const json_t *budget = json_object_get(call->arguments, "budget_ms");
    const struct drill *drill = call->state;
    double gap_ms = (double)drill->client.longest_gap / MSEC;
    json_t *result = json_object(), *faults = json_array();

    if (json_is_number(budget) && gap_ms > json_number_value(budget))
        append_text(faults, "the gap was over the budget of %g ms", json_number_value(budget));
    if (drill->in_doubt)
        append_text(faults, "the new master took over in doubt");
    put_text(result, "fault", call_text(call, "fault"));
    put_text(result, "old_master", drill->old_master);
    put_text(result, "new_master", status->master->name);
    put_text(result, "witness", status->self->name);
    put(result, "timeline", describe_timeline(drill, call->now));
    put(result, "longest_gap_ms", json_real(gap_ms));
    put_number(result, "queries_sent", drill->client.sent);
    put_number(result, "queries_answered", drill->client.answered);
    put(result, "comparison", inventory_compare(&drill->before, call->fabric, faults));
    put_flag(result, "passed", json_array_size(faults) == 0);
    put(result, "findings", faults);

    const char *finding = json_string_value(json_array_get(faults, 0));
    log_at(finding ? LEVEL_WARNING : LEVEL_NOTICE,
           "drill %s: %s of %s; %s took over; longest gap in SA service %.0f ms%s%s",
           finding ? "failed" : "passed", call_text(call, "fault"), drill->old_master,
           status->master->name, gap_ms, finding ? "; " : "", finding ? finding : "");
    call_done(call, result);
}

/* On the witness again. */
static void watch(struct call *call)
{
    struct drill *drill = call->state;
    const struct manager_status *status = call->status;

    if (call->round == 0)
        drill->fault = call->now + (flag_of(call->result, "delayed") ? FAULT_DELAY : 0);
    observe(drill, status, call->now);
    if (!drill->served)
        sa_client_step(&drill->client, call);
    if (!drill->took_over || !status->master)
        call_progress(call, "waiting for a standby to take over");
    else if (!drill->served)
        call_progress(call, "waiting for the hosts to move to %s", status->master->name);
    else if (count_ready(status) < drill->standbys || status->in_doubt || !status->hosts_moved)
        call_progress(call, "waiting for %s to be back, and in sync", drill->old_master);
    else
        report(call, status);
}

static void release(void *state)
{
    inventory_free(&((struct drill *)state)->before);
}

static const struct command drill_conduct_command = {
    .name = "drill conduct",
    .prepare = take_baseline,
    .run = cause_fault,
    .conclude = watch,
    .on_master = true,
    .timeout = 300 * SECOND,
    .state_size = sizeof(struct drill),
    .release = release,
};

static void forget_outcome(struct control *control)
{
    json_decref(((struct background *)control->state[FEATURE_DRILL])->outcome);
}

static const struct control_feature control = {
    .commands = LIST_OF(command, &drill_command, &drill_outcome_command, &drill_conduct_command),
    .state_size = sizeof(struct background),
    .close = forget_outcome,
};

const struct feature drill_feature = {
    .control = &control,
};
