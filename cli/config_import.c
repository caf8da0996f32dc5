/* smctl import-opensm. */
#include <errno.h>
#include <sys/stat.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "smd/features/lids/import.h"
#include "smd/features/lids/lids.h"
#include "smd/io/config_files.h"
#include "store/store.h"

#define OPENSM_CACHE "/var/cache/opensm"

/* A stored value starts with the number of the change that wrote it. */
static bool load_lid(void *fabric, struct bytes key, struct bytes value)
{
    const size_t skip = sizeof(uint64_t);

    return key.data[0] != TABLE_LIDS ||
           (value.size >= skip &&
            fabric_apply(fabric, key, (struct bytes){value.data + skip, value.size - skip}));
}

static json_t *add_to_waiting(struct fabric *fabric, const char *directory,
                              const struct guid2lid *cache, struct error *error)
{
    struct bytes earlier = memo_read(directory, MEMO_WAITING_LIDS);

    if (earlier.data)
        lids_add_waiting(fabric, (const char *)earlier.data);
    bytes_free(earlier);

    struct import import = {.cache = *cache, .waits = true};
    json_t *result = import_conclude(&import, import_some(&import, fabric, cache->count));
    char *text = lids_waiting_text(fabric);
    bool written = memo_write(directory, MEMO_WAITING_LIDS, text_as_bytes(text), error);
    free(text);
    if (written)
        return result;
    json_decref(result);
    return NULL;
}

/* Opening the store keeps a daemon from starting meanwhile, and tells which LIDs are taken. */
static json_t *import_into(const char *directory, const struct guid2lid *cache, struct error *error)
{
    struct error lost;
    struct store *store = store_open(directory, records_newest_format(), &lost, error);
    struct policy *policy = policy_default();
    struct fabric *fabric = fabric_new(policy);
    json_t *result = store && store_visit(store, load_lid, fabric, error)
                         ? add_to_waiting(fabric, directory, cache, error)
                         : NULL;

    if (store && lost.text[0])
        log_warning("%s", lost.text);
    fabric_free(fabric);
    policy_free(policy);
    store_close(store);
    return result;
}

static json_t *import_while_stopped(struct cli *cli, const struct guid2lid *cache)
{
    struct error error;
    char *directory = cli_state_dir(cli, &error);
    json_t *result = directory ? import_into(directory, cache, &error) : NULL;

    if (!directory) {
        cli_fail(cli, "smd is not running, and %s", error.text);
        cli->failure = EXIT_NO_DAEMON;
    } else if (!result) {
        cli_fail(cli, "%s", error.text);
    }
    free(directory);
    return result;
}

/* The usual socket may be another daemon's than the one that --state-dir is meant for. */
static bool goes_to_daemon(const struct cli *cli)
{
    return (!cli_text(cli, "state-dir") || strcmp(cli->socket, CONFIG_DEFAULT_SOCKET) != 0) &&
           client_finds_daemon(cli);
}

static int report(struct cli *cli, json_t *result)
{
    const char *failure = "nothing was imported: every entry was skipped";

    if (!result || number_of(result, "imported") || number_of(result, "known"))
        return cli_print(cli, result);
    put(result, "error", json_string(failure));
    cli_print(cli, result);
    fflush(stdout);
    log_error("smctl: %s", failure);
    return EXIT_FAILURE;
}

static int import_file(struct cli *cli, const char *path)
{
    struct guid2lid cache;
    struct error error;
    json_t *result = NULL;
    char *text;

    if (!read_text_file(path, GUID2LID_SIZE_MAX, &text, &error))
        return cli_fail(cli, "%s", error.text);
    if (!text)
        return cli_fail(cli, "%s: %s", path, strerror(ENOENT));
    cli->attachment = text_as_bytes(text);
    /* The daemon checks it too, but does not know its name. */
    if (!guid2lid_parse(path, text, &cache, &error))
        cli_fail(cli, "%s", error.text);
    else if (goes_to_daemon(cli))
        result = cli->ask(cli, "import-opensm", NULL);
    else
        result = import_while_stopped(cli, &cache);
    free(cache.entries);
    free(text);
    return report(cli, result);
}

static int run_import(struct cli *cli)
{
    const char *given = cli_text(cli, "path") ? cli_text(cli, "path") : OPENSM_CACHE;
    struct stat status;
    bool is_directory = stat(given, &status) == 0 && S_ISDIR(status.st_mode);
    char *path = xasprintf("%s%s", given, is_directory ? "/guid2lid" : "");
    int result = import_file(cli, path);

    free(path);
    return result;
}

static void show_import(const struct cli *cli, const json_t *result)
{
    const json_t *skipped = json_object_get(result, "skipped");

    print(cli, "LIDs imported: %lld. Known already: %lld. Skipped: %zu.\n",
          number_of(result, "imported"), number_of(result, "known"), json_array_size(skipped));
    if (flag_of(result, "waiting") && number_of(result, "imported"))
        print(cli, "They are stored as soon as a node of the cluster is master.\n");
    if (json_array_size(skipped) == 0)
        return;
    print(cli, "\n");
    print_rows(cli, skipped, "GUID,LID,WHY", "guid,lid,why");
}

const struct command import_file_command = {
    .name = "import-opensm",
    .topic = TOPIC_CHANGES,
    .usage = "[PATH] [--state-dir DIR]",
    .summary = "keep the LIDs that OpenSM gave to ports, absent ones too",
    .help = "PATH is OpenSM's guid2lid file, or its directory; the default is " OPENSM_CACHE ".\n"
            "Run it before smd first leads: before its first start, or while it stands by. Later,\n"
            "no port's LID changes: entries that clash are listed and skipped, and if all are, it\n"
            "fails. With smd stopped, DIR defaults to state_dir in " CONFIG_DEFAULT_PATH ".\n\n"
            "  smctl import-opensm " OPENSM_CACHE "/guid2lid\n",
    .dialogue = run_import,
    .show = show_import,
};
