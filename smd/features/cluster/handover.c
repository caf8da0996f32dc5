/* `smctl handover`: the master starts it, and the node that was asked watches it finish. */
#include "smd/control/command.h"

static void prepare(struct call *call)
{
    *(usec_t *)call->state = call->now;
    call_done(call, NULL);
}

static void run(struct call *call)
{
    bool dry_run = call_flag(call, "dry-run");
    struct error error;

    const char *successor =
        manager_hand_over(call->manager, call->now, call_text(call, "node"), dry_run, &error);
    if (!successor) {
        call_fail(call, "%s", error.text);
        return;
    }
    json_t *result = json_object();
    put_text(result, "from", call->status->self->name);
    put_text(result, "to", successor);
    put(result, "old_epoch", json_hex(call->status->epoch));
    put_flag(result, "dry_run", dry_run);
    call_done(call, result);
}

static void conclude(struct call *call)
{
    const char *successor = json_string_value(json_object_get(call->result, "to"));
    const usec_t *started = call->state;
    const struct manager_status *status = call->status;

    if (call_flag(call, "dry-run") || !successor) {
        call_done_with_result(call);
        return;
    }

    if (!status->master || status->epoch == hex_of(call->result, "old_epoch")) {
        call_progress(call, "waiting for %s to take over", successor);
    } else if (strcmp(status->master->name, successor) != 0) {
        call_fail(call, "%s did not take the offer, and %s is master", successor,
                  status->master->name);
    } else if (!status->hosts_moved) {
        call_progress(call, "%s is master, and is moving the hosts", successor);
    } else {
        put(call->result, "epoch", json_hex(status->epoch));
        put(call->result, "duration_ms", json_duration(call->now - *started));
        call_done_with_result(call);
    }
}

static void show(const struct cli *cli, const json_t *result)
{
    if (flag_of(result, "dry_run"))
        print(cli, "%s could hand over to %s now.\n", text_of(result, "from"),
              text_of(result, "to"));
    else if (!json_object_get(result, "epoch"))
        print(
            cli,
            "%s handed over to port %s. The cluster stands by for as long as that manager runs.\n",
            text_of(result, "from"), text_of(result, "to"));
    else
        print(cli, "%s handed over to %s, and the hosts have moved (%s).\n",
              text_of(result, "from"), text_of(result, "to"),
              duration_of(result, "duration_ms").text);
}

static int dialogue(struct cli *cli)
{
    if (cli_text(cli, "to") && cli_text(cli, "node")) {
        cli_fail(cli, "give NODE or --to, not both");
        return EXIT_USAGE;
    }
    return cli_print(cli,
                     cli->ask(cli, cli_text(cli, "to") ? "hand out" : "handover", cli->arguments));
}

const struct command handover_command = {
    .name = "handover",
    .topic = TOPIC_CLUSTER,
    .usage = "[NODE] [--to GUID] [--dry-run]",
    .summary = "make a standby the master, with no request lost",
    .help = "Without NODE the best standby is chosen. It returns when the hosts have moved.\n"
            "--to gives the fabric to a standby outside the cluster, such as OpenSM, by its port\n"
            "GUID. The cluster leads again only when that manager stops.\n"
            "--dry-run only checks that it could be done.\n\n"
            "  smctl handover\n"
            "  smctl handover sm2 --dry-run\n"
            "  smctl handover --to 0x0002c90300000041\n",
    .dialogue = dialogue,
    .show = show,
    .prepare = prepare,
    .run = run,
    .conclude = conclude,
    .on_master = true,
    .timeout = 60 * SECOND,
    .state_size = sizeof(usec_t),
};
