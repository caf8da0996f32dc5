/* smctl config check, diff, apply, rollback and show. */
#include <stdio.h>

#include "cli/cli.h"
#include "cli/config_members.h"
#include "cli/render.h"
#include "smd/config/config.h"
#include "smd/control/json.h"
#include "smd/io/config_files.h"

static void show_warnings(const json_t *result)
{
    size_t i;
    json_t *line;

    json_array_foreach (json_object_get(result, "warnings"), i, line)
        print_in(WARN, "warning: %s\n", json_string_value(line));
}

static struct phrase joined(const json_t *object, const char *key)
{
    struct phrase phrase = {"-"};
    size_t i, used = 0;
    json_t *item;

    json_array_foreach (json_object_get(object, key), i, item) {
        if (used + 32 > sizeof(phrase.text)) {
            snprintf(phrase.text + used, sizeof(phrase.text) - used, ", ...");
            break;
        }
        used += (size_t)snprintf(phrase.text + used, sizeof(phrase.text) - used, "%s%.16s",
                                 i ? ", " : "", json_string_value(item));
    }
    return phrase;
}

static json_t *describe(const char *path, const struct config *config)
{
    json_t *warnings = json_array(), *parts = json_array();

    for (size_t i = 0; i < config->warnings.count; i++)
        json_array_append_new(warnings, json_text(config->warnings.lines[i]));
    for (int part = 0; part < PART_COUNT; part++)
        if (config->policy->source.text[part])
            json_array_append_new(parts, json_string(policy_part_name(part)));
    return json_pack("{so so so}", "file", json_text(path), "parts", parts, "warnings", warnings);
}

static int run_check(struct cli *cli)
{
    const char *path = cli_text(cli, "file");
    struct config_request request = {.path = path ? path : CONFIG_DEFAULT_PATH,
                                     .node_name = cli_text(cli, "node")};
    struct error error;
    struct config *config = config_load(&request, &error);

    if (!config)
        return cli_fail(cli, "%s", error.text);
    config_members_check(cli, config);

    json_t *result = describe(request.path, config);
    config_free(config);
    return cli_print(cli, result);
}

static void show_check(const json_t *result)
{
    show_warnings(result);
    print_in(GOOD, "%s is valid", text_of(result, "file"));
    printf(" (%s)\n", joined(result, "parts").text);
}

const struct cli_command cli_config_check = {
    .name = "config check",
    .usage = "[FILE] [--node NAME]",
    .summary = "check a configuration and the files that it names",
    .help =
        "FILE defaults to " CONFIG_DEFAULT_PATH ". With --node, that node must be among the\n"
        "cluster's. It needs no daemon; if one answers, members of partitions that it has never\n"
        "seen get a warning. Warnings leave the exit status 0.\n\n"
        "  smctl config check /etc/opensm/opensm.conf\n",
    .run = run_check,
    .show = show_check,
};

static void show_table(const json_t *rows, const char *headings, const char *const *members)
{
    size_t i;
    json_t *row;

    if (json_array_size(rows) == 0)
        return;
    struct grid *grid = grid_new(headings);
    json_array_foreach (rows, i, row)
        for (const char *const *member = members; *member; member++)
            grid_add_member(grid, row, *member);
    printf("\n");
    grid_print(grid);
}

static void show_ports(const json_t *ports)
{
    struct grid *grid = grid_new("PORT,GUID,GAINS,LOSES,NEW INDEX 0");
    size_t i;
    json_t *row;

    json_array_foreach (ports, i, row) {
        const json_t *port = json_object_get(row, "port");

        grid_add(grid, PLAIN, "%s", port_phrase(port).text);
        grid_add_member(grid, port, "guid");
        grid_add(grid, GOOD, "%s", joined(row, "gains").text);
        grid_add(grid, BAD, "%s", joined(row, "loses").text);
        grid_add_member(grid, row, "index0");
    }
    printf("\n");
    grid_print(grid);
}

static void show_diff(const json_t *result)
{
    const json_t *ports = json_object_get(result, "ports");

    show_warnings(result);
    if (json_array_size(json_object_get(result, "parts")) == 0) {
        printf("An apply would change nothing in generation %lld.\n",
               number_of(result, "generation"));
        return;
    }
    printf("This node's files differ from generation %lld in: %s.\n",
           number_of(result, "generation"), joined(result, "parts").text);
    show_table(json_object_get(result, "settings"), "KEY,NOW,WOULD BE,WRITTEN TO",
               (const char *[]){"key", "from", "to", "writes_to", NULL});
    show_table(json_object_get(result, "partitions"), "PARTITION,P_KEY,CHANGE",
               (const char *[]){"name", "pkey", "change", NULL});
    show_table(json_object_get(result, "groups"), "GROUP,CHANGE",
               (const char *[]){"mgid", "change", NULL});
    if (json_array_size(ports) > 0)
        show_ports(ports);
    printf("\nPorts whose P_Keys would change: %zu.\n", json_array_size(ports));
    if (number_of(result, "ports_rejoining"))
        printf("Ports that would rejoin all their groups, which pauses IPoIB briefly: %lld.\n",
               number_of(result, "ports_rejoining"));
    if (number_of(result, "links_reset"))
        printf("Hosts whose links would be RESET, which ends their connections: %lld.\n",
               number_of(result, "links_reset"));
}

const struct cli_command cli_config_diff = {
    .name = "config diff",
    .usage = "[--force]",
    .summary = "show what applying this node's files would change",
    .help = "Shows the settings, partitions and groups that config apply would change, and the\n"
            "P_Keys that each port would gain or lose. Stale files count only with --force.\n"
            "Changes nothing.\n\n"
            "  smctl config diff\n",
    .show = show_diff,
};

static void show_change(const json_t *result)
{
    show_warnings(result);
    if (json_array_size(json_object_get(result, "parts")) > 0)
        printf("Generation %lld is in force. Changed: %s.\n", number_of(result, "generation"),
               joined(result, "parts").text);
    else
        printf("Generation %lld is in force. Nothing changed.\n", number_of(result, "generation"));
}

const struct cli_command cli_config_apply = {
    .name = "config apply",
    .usage = "[--force]",
    .summary = "make the edits in this node's files the cluster's policy",
    .help =
        "A file that is merely stale is left out. An edit is refused if another node has changed\n"
        "the same part meanwhile. --force applies every file as it is, over such changes too.\n"
        "It returns when the new generation is committed and written to the fabric, and a\n"
        "refusal changes nothing. SIGHUP and a restart apply edits too.\n\n"
        "  smctl config diff && smctl config apply\n",
    .show = show_change,
};

static int run_rollback(struct cli *cli)
{
    const char *text = cli_text(cli, "n");
    char *end;

    if (!text)
        return cli_print(cli, cli_ask(cli, "config rollback", NULL));

    long long generation = strtoll(text, &end, 10);
    if (*end || generation < 1) {
        cli_fail(cli, "N must be a generation's number: see smctl config history");
        return EXIT_USAGE;
    }

    json_t *arguments = json_pack("{sI}", "generation", (json_int_t)generation);
    cli->version = 2; /* an older daemon would go back by one, whatever N is */
    int status = cli_print(cli, cli_ask(cli, "config rollback", arguments));
    json_decref(arguments);
    return status;
}

const struct cli_command cli_config_rollback = {
    .name = "config rollback",
    .usage = "[N]",
    .summary = "go back to generation N, or to the policy before this one",
    .help = "The earlier policy becomes a new generation, so a second rollback undoes the first.\n"
            "No file changes: config pull renews yours, and config apply brings them back.\n\n"
            "  smctl config history\n"
            "  smctl config rollback 7\n",
    .run = run_rollback,
    .show = show_change,
};

static void show_lines(const json_t *result)
{
    size_t i;
    json_t *line;

    printf("# %s, generation %lld\n", text_of(result, "part"), number_of(result, "generation"));
    json_array_foreach (json_object_get(result, "lines"), i, line)
        printf("%s\n", json_string_value(line));
}

const struct cli_command cli_config_show = {
    .name = "config show",
    .usage = "[PART]",
    .summary = "print a part of the cluster's policy",
    .help = "PART is settings (the default), partitions, qos-policy, node-names, root-guids or\n"
            "routes. M_Key, SM_Key and SA_Key are hidden.\n\n"
            "  smctl config show partitions\n",
    .show = show_lines,
};
