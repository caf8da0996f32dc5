#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/render.h"
#include "smd/config/config.h"

#define FAILURE_SIZE 4096

static void print_summary(FILE *out, const char *prefix)
{
    for (const struct cli_command *const *each = cli_commands; *each; each++)
        if (strncmp((*each)->name, prefix, strlen(prefix)) == 0)
            fprintf(out, "  %-17s %s\n", (*each)->name, (*each)->summary);
}

static void print_help(FILE *out)
{
    fprintf(out, "Usage: smctl [--socket PATH] [--json] COMMAND\n"
                 "Asks and steers smd, the InfiniBand subnet manager. It works on any node.\n\n");
    print_summary(out, "");
    fprintf(out, "\n  --socket PATH     the daemon's control socket (default " CONFIG_DEFAULT_SOCKET
                 ")\n  --json            print the result for scripts\n"
                 "  --version         print the version\n\n"
                 "`smctl COMMAND --help` says more, with examples.\n");
}

static void print_usage(FILE *out, const struct cli_command *command)
{
    fprintf(out, "Usage: smctl %s%s%s\n", command->name, command->usage ? " " : "",
            command->usage ? command->usage : "");
}

static void print_command_help(const struct cli_command *command)
{
    print_usage(stdout, command);
    printf("  %s\n", command->summary);
    if (command->help)
        printf("\n%s", command->help);
}

static void print_version(const struct cli *cli)
{
    puts(cli->json ? "{\"version\": \"" SMD_VERSION "\"}" : "smctl " SMD_VERSION);
}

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

int cli_print(struct cli *cli, json_t *result)
{
    if (!result)
        return cli->failure;
    if (cli->json) {
        json_dumpf(result, stdout,
                   (cli->streaming ? JSON_COMPACT : JSON_INDENT(2)) | JSON_ENSURE_ASCII |
                       JSON_REAL_PRECISION(15));
        putchar('\n');
    } else {
        cli->command->show(result);
    }
    json_decref(result);
    return EXIT_SUCCESS;
}

void cli_progress(const char *line)
{
    if (line[0] && isatty(STDERR_FILENO))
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
    fprintf(stderr, "smctl: %s\n", make_printable(text));
    if (cli->json)
        cli_print(cli, json_pack("{s:s}", "error", text));
    return cli->failure = EXIT_FAILURE;
}

static int misuse(struct cli *cli, const struct invocation *invocation, const char *why)
{
    const struct cli_command *command = cli->command;

    cli_fail(cli, "%s", why);
    if (command)
        print_usage(stderr, command);
    else if (invocation->group)
        print_summary(stderr, invocation->group);
    return EXIT_USAGE;
}

static int run(struct cli *cli, int argc, char **argv)
{
    struct invocation invocation;
    struct error error;
    bool understood = arguments_parse(cli, &invocation, argc, argv, &error);

    if (invocation.version)
        print_version(cli);
    else if (invocation.help && cli->command)
        print_command_help(cli->command);
    else if (invocation.help && invocation.group)
        print_summary(stdout, invocation.group);
    else if (invocation.help || argc == 1)
        print_help(stdout);
    else if (!understood)
        return misuse(cli, &invocation, error.text);
    else if (cli->command->run)
        return cli->command->run(cli);
    else
        return cli_print(cli, cli_ask(cli, cli->command->name, cli->arguments));
    return argc == 1 ? EXIT_USAGE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct cli cli = {.socket = CONFIG_DEFAULT_SOCKET, .arguments = json_object()};
    int status = run(&cli, argc, argv);

    json_decref(cli.arguments);
    bytes_free(cli.received);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    log_error("smctl: cannot write the output");
    return EXIT_FAILURE;
}
