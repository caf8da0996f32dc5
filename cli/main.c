#include <pwd.h>
#include <time.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/client.h"

/* Of one topic, or with TOPIC_NONE of any. */
static void print_summaries(FILE *out, enum topic topic, const char *prefix)
{
    const struct command *each;

    for (size_t i = 0; (each = command_offered(i)); i++)
        if ((topic == TOPIC_NONE || each->topic == topic) &&
            strncmp(each->name, prefix, strlen(prefix)) == 0)
            fprintf(out, "  %-17s %s\n", each->name, each->summary);
}

static void print_help(FILE *out)
{
    static const char *const titles[TOPIC_COUNT] = {
        [TOPIC_CLUSTER] = "The cluster",         [TOPIC_FAULTS] = "Finding faults",
        [TOPIC_LISTS] = "What the fabric holds", [TOPIC_CHANGES] = "Changing the fabric",
        [TOPIC_POLICY] = "The policy",           [TOPIC_NODE] = "This node",
    };

    fprintf(out, "Usage: smctl [--socket PATH] [--json] COMMAND\n"
                 "Asks and steers smd, the InfiniBand subnet manager. It works on any node.\n");
    for (enum topic topic = TOPIC_NONE + 1; topic < TOPIC_COUNT; topic++) {
        fprintf(out, "\n%s:\n", titles[topic]);
        print_summaries(out, topic, "");
    }
    fprintf(out, "\nOptions:\n  --socket PATH     the daemon's control socket "
                 "(default " CONFIG_DEFAULT_SOCKET
                 ")\n  --json            print the result for scripts\n"
                 "  --version         print the version\n\n"
                 "`smctl COMMAND --help` says more, with examples.\n");
}

static void print_usage(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: smctl %s%s%s\n", command->name, command->usage ? " " : "",
            command->usage ? command->usage : "");
}

static void print_command_help(const struct command *command)
{
    print_usage(stdout, command);
    printf("  %s\n", command->summary);
    if (command->help)
        printf("\n%s", command->help);
}

static int misuse(struct cli *cli, const struct invocation *invocation, const char *why)
{
    const struct command *command = cli->command;

    cli_fail(cli, "%s", why);
    if (command)
        print_usage(stderr, command);
    else if (invocation->group)
        print_summaries(stderr, TOPIC_NONE, invocation->group);
    return EXIT_USAGE;
}

static int run(struct cli *cli, int argc, char **argv)
{
    struct invocation invocation;
    struct error error;
    bool understood = arguments_parse(cli, &invocation, argc, argv, &error);

    if (invocation.version)
        puts(cli->json ? "{\"version\": \"" SMD_VERSION "\"}" : "smctl " SMD_VERSION);
    else if (invocation.help && cli->command)
        print_command_help(cli->command);
    else if (invocation.help && invocation.group)
        print_summaries(stdout, TOPIC_NONE, invocation.group);
    else if (invocation.help || argc == 1)
        print_help(stdout);
    else if (!understood)
        return misuse(cli, &invocation, error.text);
    else if (cli->command->dialogue)
        return cli->command->dialogue(cli);
    else
        return cli_print(cli, cli_ask_own(cli));
    return argc == 1 ? EXIT_USAGE : EXIT_SUCCESS;
}

static bool read_line(struct phrase *line)
{
    return fgets(line->text, sizeof(line->text), stdin) != NULL;
}

static bool flush_and_sleep(usec_t duration)
{
    bool written = fflush(stdout) == 0;

    nanosleep(&(struct timespec){duration / SECOND, duration % SECOND * 1000}, NULL);
    return written;
}

static struct phrase local_time(int64_t ms)
{
    time_t seconds = (time_t)(ms / 1000);
    struct phrase phrase = {"-"};
    struct tm local;

    if (localtime_r(&seconds, &local))
        strftime(phrase.text, sizeof(phrase.text), "%F %T", &local);
    return phrase;
}

static const char *user_name(uint32_t uid)
{
    const struct passwd *user = getpwuid(uid);

    return user ? user->pw_name : NULL;
}

int main(int argc, char **argv)
{
    struct cli cli = {
        .arguments = json_object(),
        .socket = CONFIG_DEFAULT_SOCKET,
        .out = stdout,
        .err = stderr,
        .in_is_terminal = isatty(STDIN_FILENO),
        .out_is_terminal = isatty(STDOUT_FILENO),
        .err_is_terminal = isatty(STDERR_FILENO),
        .colour = isatty(STDOUT_FILENO) && !getenv("NO_COLOR"),
        .ask = client_ask,
        .read_line = read_line,
        .pause = flush_and_sleep,
        .now = clock_now,
        .local_time = local_time,
        .user_name = user_name,
    };
    int status = run(&cli, argc, argv);

    json_decref(cli.arguments);
    bytes_free(cli.received);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    log_error("smctl: cannot write the output");
    return EXIT_FAILURE;
}
