/* `smctl sweep` and `reroute`: ask the master for a full sweep, and wait for it. */
#include "smd/program/sweep.h"
#include "smd/control/command.h"

struct request {
    struct sweep_status before;
    usec_t started;
};

static void sweep_and_wait(struct call *call, bool rebalance)
{
    struct sweep *sweep = manager_sweep(call->manager);
    struct request *request = call->state;
    struct sweep_status status = sweep_status(sweep);

    if (call->round == 0) {
        *request = (struct request){status, call->now};
        sweep_request(sweep, rebalance);
    } else if (status.busy || status.sweeps == request->before.sweeps) {
        call_progress(call, "%s", status.phase);
    } else {
        json_t *result = json_object();

        put(result, "duration_ms", json_duration(call->now - request->started));
        put_number(result, "smps_sent", status.smps_sent - request->before.smps_sent);
        put_number(result, "smps_lost", status.smps_lost - request->before.smps_lost);
        call_done(call, result);
    }
}

static void run_sweep(struct call *call)
{
    sweep_and_wait(call, false);
}

static void run_reroute(struct call *call)
{
    sweep_and_wait(call, true);
}

const struct command sweep_command = {
    .name = "sweep",
    .run = run_sweep,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct request),
};

const struct command reroute_command = {
    .name = "reroute",
    .run = run_reroute,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct request),
};
