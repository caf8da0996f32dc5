/* `smctl sweep` and `reroute`: ask the master for a full sweep, and wait for it. */
#include "smd/program/sweep.h"
#include "smd/control/command.h"

struct request {
    struct sweep_status before;
    usec_t started;
};

static void sweep_and_wait(struct call *call, bool rebalance)
{
    struct sweep *sweep = call->sm->sweep;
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

static void show(const struct cli *cli, const json_t *result)
{
    print(cli, "Done in %s: %lld SMPs sent, %lld lost.\n", duration_of(result, "duration_ms").text,
          number_of(result, "smps_sent"), number_of(result, "smps_lost"));
}

const struct command sweep_command = {
    .name = "sweep",
    .topic = TOPIC_CHANGES,
    .summary = "discover the whole fabric now, and mend what differs",
    .help = "Routes that still work stay as they are. It returns when the fabric is settled.\n\n"
            "  smctl sweep\n",
    .show = show,
    .run = run_sweep,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct request),
};

const struct command reroute_command = {
    .name = "reroute",
    .topic = TOPIC_CHANGES,
    .summary = "balance all routes afresh",
    .help = "Repairs move as few routes as they can, so after many changes the balance drifts.\n"
            "This may move any route, and packets in flight may arrive out of order.\n\n"
            "  smctl reroute\n",
    .show = show,
    .run = run_reroute,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct request),
};
