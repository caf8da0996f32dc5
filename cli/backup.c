/* `smctl backup` and `restore`, which read and write the store themselves. */
#include "store/backup.h"
#include "cli/commands.h"
#include "smd/core/fabric.h"
#include "smd/io/config_files.h"

char *cli_state_dir(const struct cli *cli, struct error *error)
{
    char *directory = NULL;

    if (cli_text(cli, "state-dir"))
        return xstrdup(cli_text(cli, "state-dir"));

    struct config *config = config_load_node(&(struct config_request){0}, NULL, error);
    if (!config)
        return NULL;

    /* Another socket means another node, whose store the usual file does not describe. */
    if (strcmp(cli->socket, CONFIG_DEFAULT_SOCKET) == 0 ||
        strcmp(cli->socket, config->control_socket) == 0)
        directory = xstrdup(config->state_dir);
    else
        fail_with(error, "--socket does not say where the store is: add --state-dir");
    config_free(config);
    return directory;
}

static int report(struct cli *cli, const char *directory, size_t records)
{
    return cli_print(cli, json_pack("{s:o, s:o?, s:I}", "file", cli_echo(cli, "file"), "state_dir",
                                    json_string(directory), "records", (json_int_t)records));
}

static int back_up(struct cli *cli)
{
    const char *directory = cli_text(cli, "state-dir");
    json_t *status = directory ? NULL : cli->ask(cli, "status", NULL);
    struct error error;
    size_t records;

    if (!directory && !status)
        return cli->failure;

    if (!directory)
        directory = text_of(status, "state_dir");

    int code =
        store_backup(directory, records_newest_format(), cli_text(cli, "file"), &records, &error)
            ? report(cli, directory, records)
            : cli_fail(cli, "%s", error.text);
    json_decref(status);
    return code;
}

static int restore(struct cli *cli)
{
    struct error error;
    size_t records;
    char *directory = cli_state_dir(cli, &error);
    bool done =
        directory && store_restore(directory, records_newest_format(), cli_text(cli, "file"),
                                   cli_flag(cli, "force"), &records, &error);
    int code = done ? report(cli, directory, records) : cli_fail(cli, "%s", error.text);

    free(directory);
    return code;
}

static void show_backup(const struct cli *cli, const json_t *result)
{
    print(cli, "Wrote %lld records to %s. It holds the fabric's keys: keep it private.\n",
          number_of(result, "records"), text_of(result, "file"));
}

static void show_restore(const struct cli *cli, const json_t *result)
{
    print(cli, "Restored %lld records from %s into %s.\n", number_of(result, "records"),
          text_of(result, "file"), text_of(result, "state_dir"));
}

const struct command backup_command = {
    .name = "backup",
    .topic = TOPIC_NODE,
    .usage = "FILE [--state-dir DIR]",
    .summary = "save this node's store to a portable file",
    .help = "The running daemon is asked where its store is, and is not disturbed. If none is\n"
            "running, name the directory.\n\n"
            "  smctl backup /root/fabric.smd\n"
            "  smctl backup /root/fabric.smd --state-dir /var/lib/smd\n",
    .dialogue = back_up,
    .show = show_backup,
};

const struct command restore_command = {
    .name = "restore",
    .topic = TOPIC_NODE,
    .usage = "FILE [--state-dir DIR] [--force]",
    .summary = "fill a stopped node's store from a backup",
    .help = "DIR defaults to state_dir in " CONFIG_DEFAULT_PATH ". --force replaces a store that\n"
            "holds records. A node with a fresher store outranks a restored one, so to take a\n"
            "cluster back in time, stop every node and restore on each.\n\n"
            "  smctl restore /root/fabric.smd\n",
    .dialogue = restore,
    .show = show_restore,
};
