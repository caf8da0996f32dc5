/* `smctl handover`: the master starts it, and the node that was asked watches it finish. */
#include "smd/control/command.h"

struct handover {
    usec_t started;
};

static void prepare(struct call *call)
{
    struct handover *handover = call->state;

    handover->started = call->now;
    call_done(call, NULL);
}

static void run(struct call *call)
{
    bool dry_run = call_flag(call, "dry-run");
    struct manager_status status;
    struct error error;

    manager_status(call->manager, call->now, &status);

    const char *successor =
        manager_hand_over(call->manager, call->now, call_text(call, "node"), dry_run, &error);
    if (!successor) {
        call_fail(call, "%s", error.text);
        return;
    }
    json_t *result = json_object();
    put_text(result, "from", status.self->name);
    put_text(result, "to", successor);
    put(result, "old_epoch", json_hex(status.epoch));
    put_flag(result, "dry_run", dry_run);
    call_done(call, result);
}

static void conclude(struct call *call)
{
    const char *successor = json_string_value(json_object_get(call->result, "to"));
    const struct handover *handover = call->state;
    struct manager_status status;

    if (call_flag(call, "dry-run") || !successor) {
        call_done(call, json_incref(call->result));
        return;
    }
    manager_status(call->manager, call->now, &status);

    json_t *epoch = json_hex(status.epoch);
    if (!status.master || json_equal(epoch, json_object_get(call->result, "old_epoch"))) {
        call_progress(call, "waiting for %s to take over", successor);
    } else if (strcmp(status.master->name, successor) != 0) {
        call_fail(call, "%s did not take the offer, and %s is master", successor,
                  status.master->name);
    } else if (!status.hosts_moved) {
        call_progress(call, "%s is master, and is moving the hosts", successor);
    } else {
        put(call->result, "epoch", json_incref(epoch));
        put(call->result, "duration_ms", json_duration(call->now - handover->started));
        call_done(call, json_incref(call->result));
    }
    json_decref(epoch);
}

const struct command handover_command = {
    .name = "handover",
    .prepare = prepare,
    .run = run,
    .conclude = conclude,
    .on_master = true,
    .timeout = 60 * SECOND,
    .state_size = sizeof(struct handover),
};
