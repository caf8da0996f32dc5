/* smctl's command line and its help. Each command's usage text is its grammar. */
#include <ctype.h>
#include <poll.h>
#include <pwd.h>
#include <time.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "smd/config/reader.h"
#include "smd/control/usage.h"

/* A script may leave standard input open, and never write to it. */
#define SCRIPT_ANSWER_MS 10000

struct invocation {
    char **words; /* that are not taken yet */
    size_t count;
    bool help, version;
    const char *group; /* the first word of several commands, when the second is missing */
    struct error error;
};

static const struct command *const own[] = {
    &config_check_command, &pull_files_command, &import_file_command, &dump_command,
    &backup_command,       &restore_command,    &keygen_command,      &cabling_check_command,
};

/* The commands that an operator may type, in turn. NULL past the last. */
static const struct command *command_offered(size_t index)
{
    const struct command *command;

    for (size_t i = 0; (command = command_at(i)); i++)
        if (command->topic != TOPIC_NONE && index-- == 0)
            return command;
    return index < COUNT_OF(own) ? own[index] : NULL;
}

static bool take_common(struct cli *cli, struct invocation *line)
{
    size_t kept = 0;

    for (size_t i = 0; i < line->count; i++) {
        char *word = line->words[i];

        if (strcmp(word, "--json") == 0)
            cli->json = true;
        else if (strcmp(word, "--version") == 0)
            line->version = true;
        else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ||
                 (!kept && strcmp(word, "help") == 0))
            line->help = true;
        else if (strncmp(word, "--socket=", strlen("--socket=")) == 0)
            cli->socket = word + strlen("--socket=");
        else if (strcmp(word, "--socket") != 0)
            line->words[kept++] = word;
        else if (++i < line->count)
            cli->socket = line->words[i];
        else
            return fail_with(&line->error, "--socket needs a value");
    }
    line->count = kept;
    return true;
}

static bool refuse_command(const char *word, struct error *error)
{
    const struct command *each;

    for (size_t i = 0; (each = command_offered(i)); i++) {
        struct suggestion suggestion = {.word = word};
        struct phrase first = phrase_of("%.*s", (int)strcspn(each->name, " "), each->name);

        suggestion_consider(&suggestion, first.text);
        if (suggestion.best)
            return fail_with(error, "unknown command %s; did you mean %s?", word, first.text);
    }
    return fail_with(error, "unknown %s %s; see smctl --help",
                     word[0] == '-' ? "option" : "command", word);
}

/* A name has one word or two. The longer match wins. */
static void take_command(struct cli *cli, struct invocation *line)
{

    const char *first = line->words[0];
    size_t length = strlen(first), used = 0;
    const struct command *each;
    for (size_t i = 0; used < 2 && (each = command_offered(i)); i++) {
        const char *name = each->name;

        if (strncmp(name, first, length) != 0 || (name[length] && name[length] != ' '))
            continue;
        line->group = first;
        if (!name[length] || (line->count > 1 && strcmp(name + length + 1, line->words[1]) == 0)) {
            cli->command = each;
            used = name[length] ? 2 : 1;
        }
    }
    line->words += used;
    line->count -= used;
    if (!used && line->group)
        fail_with(&line->error, "%s needs a second word", first);
    else if (!used)
        refuse_command(first, &line->error);
}

static void set_text(struct cli *cli, const struct parameter *parameter, const char *value)
{
    /* A path need not be UTF-8, and is used only here. */
    json_t *text = json_string_nocheck(value),
           *list = json_object_get(cli->arguments, parameter->name);

    if (parameter->repeats && list)
        json_array_append_new(list, text);
    else
        put(cli->arguments, parameter->name, parameter->repeats ? json_pack("[o]", text) : text);
}

static bool take_option(struct cli *cli, const struct grammar *grammar, struct invocation *line,
                        size_t *index)
{
    const char *word = line->words[*index], *name = word + strlen("--");
    size_t length = strcspn(name, "=");

    for (size_t i = 0; i < grammar->count; i++) {
        const struct parameter *option = &grammar->list[i];

        if (!option->option || strncmp(option->name, name, length) != 0 || option->name[length])
            continue;
        if (!option->takes_value && name[length])
            return fail_with(&line->error, "--%s takes no value", option->name);
        if (!option->takes_value)
            put_flag(cli->arguments, option->name, true);
        else if (name[length])
            set_text(cli, option, name + length + 1);
        else if (++*index < line->count)
            set_text(cli, option, line->words[*index]);
        else
            return fail_with(&line->error, "%s needs a value", word);
        return true;
    }
    return fail_with(&line->error, "unknown option %s", word);
}

static const struct parameter *next_operand(const struct cli *cli, const struct grammar *grammar)
{
    for (size_t i = 0; i < grammar->count; i++)
        if (!grammar->list[i].option && !cli_text(cli, grammar->list[i].name))
            return &grammar->list[i];
    return NULL;
}

static bool take_arguments(struct cli *cli, struct invocation *line)
{
    struct grammar grammar = read_grammar(cli->command->usage);
    for (size_t i = 0; i < line->count; i++) {
        const struct parameter *operand = next_operand(cli, &grammar);

        if (strncmp(line->words[i], "--", 2) == 0) {
            if (!take_option(cli, &grammar, line, &i))
                return false;
        } else if (!operand || line->words[i][0] == '-') {
            return fail_with(&line->error, "unexpected argument %s", line->words[i]);
        } else {
            set_text(cli, operand, line->words[i]);
        }
    }

    const struct parameter *missing = next_operand(cli, &grammar);
    return !missing || !missing->required || json_object_get(cli->arguments, missing->name) ||
           fail_with(&line->error, "%s is missing", missing->shown);
}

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
    printf("  %s\n%s%s", command->summary, command->help ? "\n" : "",
           command->help ? command->help : "");
}

static int misuse(struct cli *cli, const struct invocation *line)
{
    cli_fail(cli, "%s", line->error.text);
    if (cli->command)
        print_usage(stderr, cli->command);
    else if (line->group)
        print_summaries(stderr, TOPIC_NONE, line->group);
    return EXIT_USAGE;
}

static int run(struct cli *cli, int argc, char **argv)
{
    struct invocation line = {
        .words = argv + 1, .count = (size_t)argc - 1, .error = {"no command; see smctl --help"}};

    if (take_common(cli, &line) && line.count)
        take_command(cli, &line);

    bool understood = cli->command && take_arguments(cli, &line);

    if (line.version)
        puts(cli->json ? "{\"version\": \"" SMD_VERSION "\"}" : "smctl " SMD_VERSION);
    else if (line.help && cli->command)
        print_command_help(cli->command);
    else if (line.help && line.group)
        print_summaries(stdout, TOPIC_NONE, line.group);
    else if (line.help || argc == 1)
        print_help(stdout);
    else if (!understood)
        return misuse(cli, &line);
    else if (cli->command->dialogue)
        return cli->command->dialogue(cli);
    else
        return cli_print(cli, cli_ask_own(cli));
    return argc == 1 ? EXIT_USAGE : EXIT_SUCCESS;
}

static bool read_line(struct phrase *line)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

    if (!isatty(STDIN_FILENO) && poll(&input, 1, SCRIPT_ANSWER_MS) == 0)
        return false;
    return fgets(line->text, sizeof(line->text), stdin) != NULL;
}

static bool flush_and_sleep(usec_t duration)
{
    bool written = fflush(stdout) == 0;

    nanosleep(&(struct timespec){duration / SECOND, duration % SECOND * 1000}, NULL);
    return written;
}

static int64_t wall_clock_ms(void)
{
    return (int64_t)time(NULL) * 1000;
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
        .wall_clock_ms = wall_clock_ms,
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
