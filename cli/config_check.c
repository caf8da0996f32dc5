/* smctl config check. */
#include "cli/commands.h"
#include "smd/config/policy.h"
#include "smd/config/unseen.h"
#include "smd/features/partitions/partitions.h"
#include "smd/io/config_files.h"

/* Every port that was ever given a LID. Empty if no daemon answers, or it has seen no fabric. */
static struct guid_list ports_seen(const struct cli *cli, const struct config *config)
{
    struct cli asker = *cli;

    if (strcmp(cli->socket, CONFIG_DEFAULT_SOCKET) == 0)
        asker.socket = config->control_socket;

    json_t *result = cli_ask_quietly(&asker, "lids", NULL);
    const json_t *rows = json_object_get(result, "lids");
    struct guid_list seen = {xcalloc(json_array_size(rows) + 1, sizeof(*seen.guids)), 0};
    FOR_EACH_ITEM (row, rows) {
        const char *guid = json_string_value(json_object_get(row, "guid"));

        seen.count += guid && text_to_number(guid, &seen.guids[seen.count]);
    }
    json_decref(result);
    guid_list_settle(&seen);
    return seen;
}

/* The part that only a running daemon can answer. */
static void check_partition_members(const struct cli *cli, struct config *config)
{
    struct guid_list listed = policy_listed_guids(config->policy);
    struct guid_list seen = listed.count ? ports_seen(cli, config) : (struct guid_list){0};
    struct unseen unseen = {0};

    for (size_t i = 0; seen.count && i < listed.count; i++)
        if (!guid_list_has(&seen, listed.guids[i]))
            unseen_add(&unseen, listed.guids[i]);
    if (unseen.count)
        warnings_add(&config->warnings, unseen_warning(&unseen, "the partitions list").text);
    free(listed.guids);
    free(seen.guids);
}

static int run_check(struct cli *cli)
{
    const char *path = cli_text(cli, "file");
    struct config_request request = {.path = path ? path : CONFIG_DEFAULT_PATH,
                                     .node_name = cli_text(cli, "node")};
    struct error error;
    unsigned parts = 0;
    struct config *config = config_load(&request, &error);

    if (!config)
        return cli_fail(cli, "%s", error.text);
    check_partition_members(cli, config);
    for (int part = 0; part < PART_COUNT; part++)
        parts |= config->policy->source.text[part] ? 1U << part : 0;

    json_t *result = json_pack("{so so so}", "file", json_text(request.path), "parts",
                               json_policy_parts(parts), "warnings", json_warnings(config));
    config_free(config);
    return cli_print(cli, result);
}

static void show_check(const struct cli *cli, const json_t *result)
{
    show_warnings(cli, result);
    print_in(cli, GOOD, "%s is valid", text_of(result, "file"));
    print(cli, " (%s)\n", joined(result, "parts").text);
}

const struct command config_check_command = {
    .name = "config check",
    .topic = TOPIC_POLICY,
    .usage = "[FILE] [--node NAME]",
    .summary = "check a configuration and the files that it names",
    .help =
        "FILE defaults to " CONFIG_DEFAULT_PATH ". With --node, that node must be among the\n"
        "cluster's. It needs no daemon; if one answers, members of partitions that it has never\n"
        "seen get a warning. Warnings leave the exit status 0.\n\n"
        "  smctl config check /etc/opensm/opensm.conf\n",
    .dialogue = run_check,
    .show = show_check,
};
