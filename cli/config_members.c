#include "cli/config_members.h"

#include "smd/config/policy.h"
#include "smd/config/unseen.h"
#include "smd/features/partitions/partitions.h"

/* Every port that was ever given a LID. Empty if no daemon answers, or it has seen no fabric. */
static struct guid_list ports_seen(const struct cli *cli, const struct config *config)
{
    struct cli asker = *cli;
    size_t i;
    json_t *row;

    asker.quiet = true;
    if (strcmp(cli->socket, CONFIG_DEFAULT_SOCKET) == 0)
        asker.socket = config->control_socket;

    json_t *result = cli_ask(&asker, "lids", NULL);
    const json_t *rows = json_object_get(result, "lids");
    struct guid_list seen = {xcalloc(json_array_size(rows) + 1, sizeof(*seen.guids)), 0};
    json_array_foreach (rows, i, row) {
        const char *guid = json_string_value(json_object_get(row, "guid"));

        seen.count += guid && text_to_number(guid, &seen.guids[seen.count]);
    }
    json_decref(result);
    guid_list_settle(&seen);
    return seen;
}

void config_members_check(const struct cli *cli, struct config *config)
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
