/* smctl config history. */
#include <pwd.h>
#include <time.h>

#include "cli/cli.h"
#include "cli/render.h"
#include "smd/control/json.h"

/* The daemon records numbers, since looking a name up could block it. */
static json_t *user_of(const json_t *row)
{
    if (!json_is_integer(json_object_get(row, "uid")))
        return json_null();

    const struct passwd *user = getpwuid((uid_t)number_of(row, "uid"));
    return user ? json_text(user->pw_name) : json_sprintf("%lld", number_of(row, "uid"));
}

static int run(struct cli *cli)
{
    json_t *result = cli_ask(cli, "config history", NULL), *row;
    size_t i;

    json_array_foreach (json_object_get(result, "generations"), i, row)
        json_object_set_new(row, "user", user_of(row));
    return cli_print(cli, result);
}

static struct phrase time_of(const json_t *row)
{
    time_t seconds = (time_t)(number_of(row, "time_ms") / 1000);
    struct phrase phrase = {"-"};
    struct tm local;

    if (seconds && localtime_r(&seconds, &local))
        strftime(phrase.text, sizeof(phrase.text), "%F %T", &local);
    return phrase;
}

static void show(const json_t *result)
{
    const json_t *rows = json_object_get(result, "generations"), *row;
    size_t i;

    if (!json_array_size(rows)) {
        printf("No policy is stored yet.\n");
        return;
    }

    struct grid *grid = grid_new("GENERATION,TIME,NODE,USER,BY,CHANGES");
    json_array_foreach (rows, i, row) {
        grid_add(grid, PLAIN, "%lld%s", number_of(row, "generation"),
                 flag_of(row, "restorable") ? "" : " (not kept)");
        grid_add(grid, PLAIN, "%s", time_of(row).text);
        grid_add_member(grid, row, "node");
        grid_add_member(grid, row, "user");
        if (number_of(row, "restored"))
            grid_add(grid, PLAIN, "%s %lld", text_of(row, "cause"), number_of(row, "restored"));
        else
            grid_add_member(grid, row, "cause");
        grid_add_member(grid, row, "changes");
    }
    grid_print(grid);
}

const struct cli_command cli_config_history = {
    .name = "config history",
    .summary = "list the policy's generations: who changed what, and when",
    .help =
        "The latest comes first. It lists up to 64, and config rollback returns to any of them\n"
        "that is kept. M_Key, SM_Key and SA_Key are hidden.\n\n"
        "  smctl config history\n",
    .run = run,
    .show = show,
};
