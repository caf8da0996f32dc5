#include "cli/commands.h"
#include "smd/io/transport/keys.h"

static int dialogue(struct cli *cli)
{
    struct error error;

    if (!cluster_key_generate(cli_text(cli, "path"), &error))
        return cli_fail(cli, "%s", error.text);
    return cli_print(cli, json_pack("{s:o}", "path", cli_echo(cli, "path")));
}

static void show(const struct cli *cli, const json_t *result)
{
    print(cli, "Wrote a new cluster key to %s. Copy it to every node, and keep it private.\n",
          text_of(result, "path"));
}

const struct command keygen_command = {
    .name = "keygen",
    .topic = TOPIC_NODE,
    .usage = "PATH",
    .summary = "make the key that a cluster's nodes share",
    .help = "Needs no daemon, and never replaces a file.\n\n"
            "  smctl keygen /etc/smd/cluster.key\n"
            "  scp -p /etc/smd/cluster.key sm2:/etc/smd/\n",
    .dialogue = dialogue,
    .show = show,
};
