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
#include "smd/features/drill/hosts.h"
#include "smd/features/drill/inventory.h"
#include "smd/features/drill/link.h"
#include "smd/features/drill/sa_client.h"
#include "smd/topology/topology.h"

/* Time for the master's reply to leave before it fails. */
#define FAULT_DELAY (50 * MSEC)
#define BASELINE_ANSWERS 3
#define BASELINE_PATIENCE (2 * SECOND)
/* For a link to train again. After that, the comparison shows what is missing. */
#define LINK_PATIENCE (120 * SECOND)

enum kind {
    DRILL_HANDOVER,
    DRILL_CRASH,
    DRILL_FREEZE,
    DRILL_POWER,
    DRILL_CABLE,
    DRILL_KINDS,
};

static const char *const kind_names[DRILL_KINDS] = {"handover", "crash", "freeze", "power",
                                                    "cable"};

/* The feature's state, on any node. */
struct drills {
    struct background conducted;
    enum kind suffered;  /* by this node, as master */
    usec_t drop_link_at; /* 0 unless that is to come */
};

struct drill {
    struct sa_client client;
    struct inventory before;
    char old_master[NODE_NAME_MAX + 1];
    uint64_t old_epoch, old_port;
    json_t *hosts_before;
    enum kind kind;
    size_t standbys;
    bool had_spare, in_doubt;
    /* 0 until they happen. */
    usec_t fault, detected, took_over, hosts_moved, served, recovered;
};

static const struct command drill_conduct_command;

static struct drills *drills_of(const struct control *control)
{
    return control->state[FEATURE_DRILL];
}

static bool drops_link(enum kind kind)
{
    return kind == DRILL_POWER || kind == DRILL_CABLE;
}

static usec_t time_of(const struct fabric *fabric, enum failover_time time)
{
    return failover_time(MSEC * fabric->policy->failover_timeout_ms, time);
}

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
        call_fail(call, "the fault must be handover, crash, freeze, power or cable");
    else if (!failover_is_safe(status, &why))
        call_fail(call, "no drill now: %s", why.text);
    else if (!status->subnet_up || !status->hosts_moved)
        call_fail(call, "no drill now: the master is still bringing the subnet up");
    else if (drops_link(kind) && !link_can_be_dropped(call->fabric, status->master->port_guid))
        call_fail(call, "no %s drill here: the master has no cable to a switch", name);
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
    struct background *drill = &drills_of(call->control)->conducted;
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
        json_object_del(own->arguments, "recovered");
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
        "FAULT is handover, crash, freeze, power or cable. The last two take the master's link\n"
        "down for some seconds. A drill is refused unless a standby is in sync. That standby\n"
        "queries the SA throughout. The old master comes back by itself, even if smctl is\n"
        "interrupted. --budget is the longest gap in service that passes.\n\n"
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
    const json_t *outcome = drills_of(call->control)->conducted.outcome;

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

    if (drill->recovered) {
        call_done(call, NULL);
        return;
    }
    drill->kind = check(call);
    if (drill->kind == DRILL_KINDS)
        return;
    if (call->round == 0) {
        drill->hosts_before = hosts_by_member(call);
        drill->had_spare = status->master->spare.state == SPARE_READY;
        drill->old_port = status->master->port_guid;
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
    enum kind kind = check(call);
    bool restarts = kind == DRILL_CRASH || kind == DRILL_POWER;
    struct error error;

    /* A node whose files have gone bad since it started would not come back from the crash. */
    if (kind == DRILL_KINDS || (restarts && !call_read_files(call, false)))
        return;
    log_notice("drill: %s of the master, %s", kind_names[kind], call->status->self->name);
    if (drops_link(kind)) {
        drills_of(call->control)->suffered = kind;
        drills_of(call->control)->drop_link_at = call->now + FAULT_DELAY;
    } else if (kind != DRILL_HANDOVER) {
        call->env->inject(call->env->context, kind == DRILL_CRASH ? FAULT_CRASH : FAULT_FREEZE,
                          call->now + FAULT_DELAY, time_of(call->fabric, TIME_DRILL_FAULT));
    } else if (!manager_hand_over(call->manager, call->now, NULL, false, &error)) {
        call_fail(call, "%s", error.text);
        return;
    }
    call_done(call, json_pack("{s:b}", "delayed", kind != DRILL_HANDOVER));
}

static usec_t drop_link_when_due(struct control *control, usec_t now)
{
    struct drills *drills = drills_of(control);
    struct sm *sm = manager_sm(control->env.manager);

    if (!drills->drop_link_at || now < drills->drop_link_at)
        return drills->drop_link_at ? drills->drop_link_at : NEVER;
    drills->drop_link_at = 0;
    if (sm)
        link_retrain(sm, now);
    if (drills->suffered == DRILL_POWER)
        control->env.inject(control->env.context, FAULT_FREEZE_AND_CRASH, now,
                            time_of(control->fabric, TIME_DRILL_FAULT));
    return now;
}

/* The call comes twice: to the old master for the fault, and to the new one for what it did. */
static void run_on_master(struct call *call)
{
    if (call_flag(call, "recovered"))
        call_done(call, hosts_told(call));
    else
        cause_fault(call);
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

static json_t *describe_timeline(const struct drill *drill)
{
    json_t *timeline = json_object();

    put(timeline, "detection_ms", json_duration(MAX(drill->detected - drill->fault, 0)));
    put(timeline, "takeover_ms", json_duration(MAX(drill->took_over - drill->fault, 0)));
    put(timeline, "hosts_moved_ms", json_duration(MAX(drill->hosts_moved - drill->fault, 0)));
    put(timeline, "full_strength_ms", json_duration(drill->recovered - drill->fault));
    return timeline;
}

static void report(struct call *call, const struct manager_status *status)
{
    const json_t *budget = json_object_get(call->arguments, "budget_ms");
    const struct drill *drill = call->state;
    const struct node_status *old = status_node(status, drill->old_master);
    bool moved = old && old->port_guid != drill->old_port;
    double gap_ms = (double)drill->client.longest_gap / MSEC;
    json_t *result = json_object(), *faults = json_array();

    if (json_is_number(budget) && gap_ms > json_number_value(budget))
        append_text(faults, "the gap was over the budget of %g ms", json_number_value(budget));
    if (drill->in_doubt)
        append_text(faults, "the new master took over in doubt");
    if (drill->kind == DRILL_POWER &&
        drill->detected - drill->fault > time_of(call->fabric, TIME_STALL))
        append_text(faults,
                    "the master was replaced only after the timeout: its switch did not show "
                    "its link down, or the nodes talk only over the fabric");
    if (drill->kind == DRILL_CABLE && drill->had_spare && !moved)
        append_text(faults, "%s did not move to its spare port", drill->old_master);
    put_text(result, "fault", call_text(call, "fault"));
    put_text(result, "old_master", drill->old_master);
    put_text(result, "new_master", status->master->name);
    put_flag(result, "moved_to_spare", moved);
    put_text(result, "witness", status->self->name);
    put(result, "timeline", describe_timeline(drill));
    put(result, "longest_gap_ms", json_real(gap_ms));
    put_number(result, "queries_sent", drill->client.sent);
    put_number(result, "queries_answered", drill->client.answered);
    put(result, "comparison",
        inventory_compare(&drill->before, call->fabric, drops_link(drill->kind), faults));
    put(result, "hosts",
        hosts_describe(call, json_incref(drill->hosts_before), json_incref(call->result), faults));
    put_flag(result, "passed", json_array_size(faults) == 0);
    put(result, "findings", faults);

    const char *finding = json_string_value(json_array_get(faults, 0));
    log_at(finding ? LEVEL_WARNING : LEVEL_NOTICE,
           "drill %s: %s of %s; %s took over; longest gap in SA service %.0f ms%s%s",
           finding ? "failed" : "passed", call_text(call, "fault"), drill->old_master,
           status->master->name, gap_ms, finding ? "; " : "", finding ? finding : "");
    call_done(call, result);
}

static bool awaits_link(const struct call *call, const struct drill *drill)
{
    const struct port *port = topology_port(call->fabric->topology, drill->old_port);

    return drops_link(drill->kind) && !(port && port->in_service && !call->status->busy) &&
           call->now - drill->fault < LINK_PATIENCE;
}

static void ask_new_master(struct call *call, struct drill *drill)
{
    drill->recovered = call->now;
    put_flag(call->arguments, "recovered", true);
    call_restart(call);
}

/* On the witness again. */
static void watch(struct call *call)
{
    struct drill *drill = call->state;
    const struct manager_status *status = call->status;

    if (drill->recovered) {
        if (status->master)
            report(call, status);
        return;
    }
    if (call->round == 0)
        drill->fault = call->now + (flag_of(call->result, "delayed") ? FAULT_DELAY : 0);
    observe(drill, status, call->now);
    if (!drill->served)
        sa_client_step(&drill->client, call);
    if (drill->kind == DRILL_CABLE && !drill->detected &&
        call->now - drill->fault > time_of(call->fabric, TIME_DRILL_FAULT))
        call_fail(call, "the link of %s did not stay down long enough to cause a failover",
                  drill->old_master);
    else if (!drill->took_over || !status->master)
        call_progress(call, "waiting for a standby to take over");
    else if (!drill->served)
        call_progress(call, "waiting for the hosts to move to %s", status->master->name);
    else if (count_ready(status) < drill->standbys || status->in_doubt || !status->hosts_moved)
        call_progress(call, "waiting for %s to be back, and in sync", drill->old_master);
    else if (awaits_link(call, drill))
        call_progress(call, "waiting for the link of %s", drill->old_master);
    else
        ask_new_master(call, drill);
}

static void release(void *state)
{
    struct drill *drill = state;

    inventory_free(&drill->before);
    json_decref(drill->hosts_before);
}

static const struct command drill_conduct_command = {
    .name = "drill conduct",
    .prepare = take_baseline,
    .run = run_on_master,
    .conclude = watch,
    .on_master = true,
    .timeout = 300 * SECOND,
    .state_size = sizeof(struct drill),
    .release = release,
};

static void forget_outcome(struct control *control)
{
    json_decref(drills_of(control)->conducted.outcome);
}

static const struct control_feature control = {
    .commands = LIST_OF(command, &drill_command, &drill_outcome_command, &drill_conduct_command),
    .state_size = sizeof(struct drills),
    .step = drop_link_when_due,
    .close = forget_outcome,
};

const struct feature drill_feature = {
    .control = &control,
};
