/* `smctl handover`: the master starts it, and the node that was asked watches it finish. */
#include "smd/config/reader.h"
#include "smd/control/command.h"

/* Takes `to`. */
static void report_start(struct call *call, json_t *to)
{
    call_done(call,
              json_pack("{ss so so sb}", "from", call->status->self->name, "to", to, "old_epoch",
                        json_hex(call->status->epoch), "dry_run", call_flag(call, "dry-run")));
}

static void run(struct call *call)
{
    struct error error;
    const char *successor = manager_hand_over(call->manager, call->now, call_text(call, "node"),
                                              call_flag(call, "dry-run"), &error);

    if (successor)
        report_start(call, json_text(successor));
    else
        call_fail(call, "%s", error.text);
}

static void conclude(struct call *call)
{
    const char *successor = text_of(call->result, "to");
    const struct manager_status *status = call->status;

    if (call_flag(call, "dry-run")) {
        call_done_with_result(call);
    } else if (!status->master || status->epoch == hex_of(call->result, "old_epoch")) {
        call_progress(call, "waiting for %s to take over", successor);
    } else if (strcmp(status->master->name, successor) != 0) {
        call_fail(call, "%s did not take the offer, and %s is master", successor,
                  status->master->name);
    } else if (!status->hosts_moved) {
        call_progress(call, "%s is master, and is moving the hosts", successor);
    } else {
        put(call->result, "epoch", json_hex(status->epoch));
        put(call->result, "duration_ms", json_duration(call->now - call->began));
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
    .run = run,
    .conclude = conclude,
    .on_master = true,
    .timeout = 60 * SECOND,
};

static void run_hand_out(struct call *call)
{
    const char *text = call_text(call, "to");
    struct error error;
    uint64_t guid;

    if (!text || !text_to_number(text, &guid) || !guid)
        call_fail(call, "--to takes the port GUID of a subnet manager, as smctl status shows it");
    else if (!manager_hand_out(call->manager, call->now, guid, call_flag(call, "dry-run"), &error))
        call_fail(call, "%s", error.text);
    else
        report_start(call, json_hex(guid));
}

static bool leads(const struct manager_status *status, uint64_t guid)
{
    for (size_t i = 0; i < status->foreign_count; i++)
        if (status->foreign[i].port_guid == guid)
            return status->foreign[i].state == SM_MASTER;
    return false;
}

static void conclude_hand_out(struct call *call)
{
    const struct manager_status *status = call->status;
    uint64_t guid = hex_of(call->result, "to");

    if (call_flag(call, "dry-run") || (!status->master && leads(status, guid)))
        call_done_with_result(call);
    else if (status->master && status->epoch != hex_of(call->result, "old_epoch"))
        call_fail(call, "port " GUID_FORMAT " did not take the fabric, and %s is master", guid,
                  status->master->name);
    else
        call_progress(call, "waiting for port " GUID_FORMAT " to take over", guid);
}

/* A command of its own: a release that does not know --to would hand over to a member. */
const struct command hand_out_command = {
    .name = "hand out",
    .run = run_hand_out,
    .conclude = conclude_hand_out,
    .on_master = true,
    .timeout = 60 * SECOND,
};
