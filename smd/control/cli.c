#include "smd/control/cli.h"

#include <stdarg.h>

#include "smd/control/list.h"

const char *cli_text(const struct cli *cli, const char *name)
{
    return json_string_value(json_object_get(cli->arguments, name));
}

bool cli_flag(const struct cli *cli, const char *name)
{
    return flag_of(cli->arguments, name);
}

json_t *cli_echo(const struct cli *cli, const char *name)
{
    json_t *text = json_string(cli_text(cli, name)); /* which takes only UTF-8 */

    return text ? text : json_null();
}

json_t *cli_ask_own(struct cli *cli)
{
    return cli->ask(cli, cli->command->name, cli->arguments);
}

json_t *cli_ask_quietly(struct cli *cli, const char *command, const json_t *arguments)
{
    cli->quiet = true;

    json_t *result = cli->ask(cli, command, arguments);
    cli->quiet = false;
    return result;
}

static int write_json(const char *text, size_t size, void *out)
{
    return fwrite(text, 1, size, out) == size ? 0 : -1;
}

int cli_print(struct cli *cli, json_t *result)
{
    if (!result)
        return cli->failure;
    if (cli->json) {
        json_dump_callback(result, write_json, cli->out,
                           (cli->streaming ? JSON_COMPACT : JSON_INDENT(2)) | JSON_ENSURE_ASCII |
                               JSON_REAL_PRECISION(15));
        fputc('\n', cli->out);
    } else if (cli->command->show) {
        cli->command->show(cli, result);
    } else {
        list_print(cli, cli->command->list, result);
    }
    json_decref(result);
    return EXIT_SUCCESS;
}

void cli_progress(const struct cli *cli, const char *line)
{
    if (line[0] && cli->err_is_terminal)
        log_info("... %s", line);
}

int cli_fail(struct cli *cli, const char *format, ...)
{
    char text[FAILURE_SIZE];
    va_list args;

    if (cli->quiet)
        return cli->failure = EXIT_FAILURE;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    fprintf(cli->err, "smctl: %s\n", make_printable(text));
    if (cli->json)
        cli_print(cli, json_pack("{s:s}", "error", text));
    return cli->failure = EXIT_FAILURE;
}

bool cli_confirm(struct cli *cli, const char *format, ...)
{
    struct phrase answer = {""};
    va_list args;

    if (cli_flag(cli, "yes"))
        return true;
    va_start(args, format);
    vfprintf(cli->err, format, args);
    va_end(args);
    fputs(" Go on? [y/N] ", cli->err);
    if (!cli->read_line(&answer) || !cli->in_is_terminal)
        fputc('\n', cli->err);
    answer.text[strcspn(answer.text, " \t\r\n")] = '\0';
    if (strcasecmp(answer.text, "y") == 0 || strcasecmp(answer.text, "yes") == 0)
        return true;
    cli_fail(cli, "nothing was done; --yes skips the question");
    return false;
}
