#include "cli/state_dir.h"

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
