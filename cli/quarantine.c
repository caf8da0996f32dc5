#include <unistd.h>

#include "cli/question.h"
#include "cli/render.h"

static void show_list(const json_t *result)
{
    print_rows(result, "quarantines", "SWITCH,GUID,PORT,SET BY,REASON",
               "name,guid,port,set_by,reason");
}

static void show_set(const json_t *result)
{
    printf("The link at %s is in quarantine. To undo: smctl quarantine lift %s/%lld\n",
           port_phrase(result).text, text_of(result, "guid"), number_of(result, "port"));
}

/* A script that names a host's own link means that host, and has nobody to answer for it. */
static bool confirm_cut(struct cli *cli, const json_t *cut)
{
    if (number_of(cut, "switches") == 0)
        return !isatty(STDIN_FILENO) || cli_confirm(cli, "This cuts off %s.", text_of(cut, "name"));
    return cli_confirm(
        cli, "This link is the only way to %lld host%s, among them %s. They will be cut off.",
        number_of(cut, "hosts"), number_of(cut, "hosts") == 1 ? "" : "s", text_of(cut, "name"));
}

static int run_set(struct cli *cli)
{
    json_object_set_new(cli->arguments, "ask", json_boolean(!cli_flag(cli, "yes")));

    json_t *result = cli_ask(cli, cli->command->name, cli->arguments);
    const json_t *cut = json_object_get(result, "would_cut_off");
    if (cut) {
        bool confirmed = confirm_cut(cli, cut);

        json_decref(result);
        json_object_del(cli->arguments, "ask");
        result = confirmed ? cli_ask(cli, cli->command->name, cli->arguments) : NULL;
    }
    return cli_print(cli, result);
}

static void show_lifted(const json_t *result)
{
    printf("The quarantine at %s is lifted.\n", port_phrase(result).text);
}

const struct cli_command cli_quarantine_list = {
    .name = "quarantine list",
    .usage = "[FILTER]",
    .summary = "list the links that are kept out of use",
    .help = "smd quarantines a link that flaps, and lifts that itself once the link is calm.\n\n"
            "  smctl quarantine list set_by=operator\n",
    .show = show_list,
};

const struct cli_command cli_quarantine_set = {
    .name = "quarantine set",
    .usage = "PORT [--reason TEXT] [--yes]",
    .summary = "take a link out of use",
    .help = "Whatever lies behind that link alone is cut off, until the quarantine is lifted. It\n"
            "survives failovers. Name either end, as for `smctl path`. If hosts would be cut off,\n"
            "it asks first; --yes skips the question.\n\n"
            "  smctl quarantine set leaf1/12 --reason 'symbol errors'\n",
    .run = run_set,
    .show = show_set,
};

const struct cli_command cli_quarantine_lift = {
    .name = "quarantine lift",
    .usage = "PORT",
    .summary = "put a link back into use",
    .help = "Name the switch's end, as the list does, or the host that was cut off.\n\n"
            "  smctl quarantine lift leaf1/12\n",
    .show = show_lifted,
};
