/* `smctl sweep` and `reroute`: ask the master for a full sweep, and wait for it. */
#include "smd/program/sweep.h"
#include "smd/features/inspect/commands.h"

static void sweep_and_wait(struct call *call)
{
    struct sweep *sweep = call->sm->sweep;
    struct sweep_status *before = call->state, status = sweep_status(sweep);

    if (call->round == 0) {
        *before = status;
        sweep_request(sweep, call->command == &reroute_command);
    } else if (status.busy || status.sweeps == before->sweeps) {
        call_progress(call, "%s", status.phase);
    } else {
        json_t *result = json_object();

        put(result, "duration_ms", json_duration(call->now - call->began));
        put_number(result, "smps_sent", status.smps_sent - before->smps_sent);
        put_number(result, "smps_lost", status.smps_lost - before->smps_lost);
        call_done(call, result);
    }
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
    .run = sweep_and_wait,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct sweep_status),
};

const struct command reroute_command = {
    .name = "reroute",
    .topic = TOPIC_CHANGES,
    .summary = "balance all routes afresh",
    .help = "Repairs move as few routes as they can, so after many changes the balance drifts.\n"
            "This may move any route, and packets in flight may arrive out of order.\n\n"
            "  smctl reroute\n",
    .show = show,
    .run = sweep_and_wait,
    .on_master = true,
    .timeout = 600 * SECOND,
    .state_size = sizeof(struct sweep_status),
};
