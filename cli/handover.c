#include "cli/cli.h"
#include "cli/render.h"

static void show(const json_t *result)
{
    if (flag_of(result, "dry_run"))
        printf("%s could hand over to %s now.\n", text_of(result, "from"), text_of(result, "to"));
    else if (!json_object_get(result, "epoch"))
        printf(
            "%s handed over to port %s. The cluster stands by for as long as that manager runs.\n",
            text_of(result, "from"), text_of(result, "to"));
    else
        printf("%s handed over to %s, and the hosts have moved (%s).\n", text_of(result, "from"),
               text_of(result, "to"), duration_of(result, "duration_ms").text);
}

static int run(struct cli *cli)
{
    if (cli_text(cli, "to") && cli_text(cli, "node")) {
        cli_fail(cli, "give NODE or --to, not both");
        return EXIT_USAGE;
    }
    return cli_print(cli,
                     cli_ask(cli, cli_text(cli, "to") ? "hand out" : "handover", cli->arguments));
}

const struct cli_command cli_handover = {
    .name = "handover",
    .usage = "[NODE] [--to GUID] [--dry-run]",
    .summary = "make a standby the master, with no request lost",
    .help = "Without NODE the best standby is chosen. It returns when the hosts have moved.\n"
            "--to gives the fabric to a standby outside the cluster, such as OpenSM, by its port\n"
            "GUID. The cluster leads again only when that manager stops.\n"
            "--dry-run only checks that it could be done.\n\n"
            "  smctl handover\n"
            "  smctl handover sm2 --dry-run\n"
            "  smctl handover --to 0x0002c90300000041\n",
    .run = run,
    .show = show,
};
