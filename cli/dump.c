/* smctl dump: fetches the tables, and puts the files in place. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "smd/features/inspect/dump_files.h"

/* Sets errno on failure. */
static bool write_file(const struct cli *cli, const char *path, const struct dump_file *file,
                       const struct dump *dump, json_t *written)
{
    FILE *out = fopen(path, "wx");

    if (!out)
        return false;
    cli_progress(cli, file->name);
    file->write(out, dump);
    json_array_append_new(
        written, json_pack("{s:s, s:I}", "name", file->name, "bytes", (json_int_t)ftello(out)));

    bool failed = ferror(out);
    return fclose(out) == 0 && !failed;
}

/* An earlier dump is replaced only once all of the new one is written. */
static int write_files(struct cli *cli, const char *directory, const struct dump *dump)
{
    char *drafts[DUMP_FILE_COUNT];
    json_t *written = json_array();
    bool good = true;

    for (size_t i = 0; i < DUMP_FILE_COUNT; i++) {
        drafts[i] = xasprintf("%s/.%s.%d", directory, dump_files[i].name, getpid());
        good = good && write_file(cli, drafts[i], &dump_files[i], dump, written);
    }
    int cause = good ? 0 : errno;
    for (size_t i = 0; i < DUMP_FILE_COUNT; i++) {
        char *path = xasprintf("%s/%s", directory, dump_files[i].name);

        if (!cause && rename(drafts[i], path) < 0)
            cause = errno;
        unlink(drafts[i]);
        free(drafts[i]);
        free(path);
    }
    json_t *result = json_pack("{s:o, s:o}", "directory", cli_echo(cli, "dir"), "files", written);
    if (!cause)
        return cli_print(cli, result);
    json_decref(result);
    return cli_fail(cli, "cannot write the dump to %s: %s", directory, strerror(cause));
}

/* Tables and the topology that they belong to; if it can wait for that, from a master at rest. */
static struct subnet *fetch_settled(struct cli *cli)
{
    struct subnet *subnet = NULL;
    unsigned attempts = 0;

    do {
        subnet_free(subnet);
        subnet = subnet_fetch_with_tables(cli, "tables");
        if (!subnet)
            return NULL;
    } while ((subnet->changed || subnet->busy) && subnet_try_again(cli, &attempts));
    if (!subnet->changed)
        return subnet;
    subnet_free(subnet);
    cli_fail(cli, "the subnet keeps changing; see smctl events");
    return NULL;
}

static int dialogue(struct cli *cli)
{
    const char *directory = cli_text(cli, "dir");
    struct subnet *subnet = fetch_settled(cli);
    json_t *lids = subnet ? cli->ask(cli, "lids", NULL) : NULL;
    int status = cli->failure;

    if (lids && mkdir(directory, 0777) < 0 && errno != EEXIST)
        status = cli_fail(cli, "cannot create %s: %s", directory, strerror(errno));
    else if (lids)
        status = write_files(cli, directory, &(struct dump){subnet, json_object_get(lids, "lids")});
    json_decref(lids);
    subnet_free(subnet);
    return status;
}

static void show(const struct cli *cli, const json_t *result)
{
    print_rows(cli, json_object_get(result, "files"), "FILE,BYTES", "name,bytes");
}

const struct command dump_command = {
    .name = "dump",
    .topic = TOPIC_LISTS,
    .usage = "DIR",
    .summary = "write OpenSM's dump files",
    .help = "It writes opensm-subnet.lst, opensm.fdbs, opensm.mcfdbs, opensm-lfts.dump and\n"
            "guid2lid from this node's replica, and sends nothing to the fabric. They take about\n"
            "100 bytes for each pair of a switch and a LID.\n\n"
            "  smctl dump fabric && cd fabric\n"
            "  ibdmchk -s opensm-subnet.lst -f opensm.fdbs -m opensm.mcfdbs\n",
    .dialogue = dialogue,
    .show = show,
};
