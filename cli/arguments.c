#include "cli/arguments.h"

#include <ctype.h>

#include "smd/config/reader.h"

#define PARAMETERS_MAX 12
#define NAME_SIZE 32

struct parameter {
    char name[NAME_SIZE];  /* in lower case, without dashes */
    char shown[NAME_SIZE]; /* as in the usage */
    bool option;
    bool takes_value;
    bool required;
};

struct grammar {
    struct parameter list[PARAMETERS_MAX];
    size_t count;
};

/* The words that are left once the common options are taken out. */
struct words {
    char **list;
    size_t count;
};

static const struct command *const own[] = {
    &config_check_command, &pull_files_command, &import_file_command, &dump_command,
    &backup_command,       &restore_command,    &keygen_command,
};

const struct command *command_offered(size_t index)
{
    const struct command *command;

    for (size_t i = 0; (command = command_at(i)); i++)
        if (command->topic != TOPIC_NONE && index-- == 0)
            return command;
    return index < COUNT_OF(own) ? own[index] : NULL;
}

/* A term is "NAME", "[NAME]", "[--name]" or "[--name VALUE]". */
static struct grammar read_grammar(const char *usage)
{
    struct grammar grammar = {0};

    while (usage && *usage) {
        assert(grammar.count < PARAMETERS_MAX);

        struct parameter *parameter = &grammar.list[grammar.count++];
        parameter->required = *usage != '[';
        parameter->option = strncmp(usage, "[--", 3) == 0;
        usage += strspn(usage, "[-");

        size_t length = strcspn(usage, " ]");
        for (size_t i = 0; i < MIN(length, NAME_SIZE - 1); i++)
            parameter->name[i] = (char)tolower((unsigned char)usage[i]);
        snprintf(parameter->shown, NAME_SIZE, "%.*s", (int)length, usage);
        parameter->takes_value = parameter->option && usage[length] == ' ';
        usage += parameter->required ? length : strcspn(usage, "]");
        usage += strspn(usage, "] ");
    }
    return grammar;
}

static bool take_common(struct cli *cli, struct invocation *invocation, struct words *words,
                        struct error *error)
{
    size_t kept = 0;

    for (size_t i = 0; i < words->count; i++) {
        char *word = words->list[i];

        if (strcmp(word, "--json") == 0)
            cli->json = true;
        else if (strcmp(word, "--version") == 0)
            invocation->version = true;
        else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 ||
                 (!kept && strcmp(word, "help") == 0))
            invocation->help = true;
        else if (strncmp(word, "--socket=", strlen("--socket=")) == 0)
            cli->socket = word + strlen("--socket=");
        else if (strcmp(word, "--socket") != 0)
            words->list[kept++] = word;
        else if (++i < words->count)
            cli->socket = words->list[i];
        else
            return fail_with(error, "--socket needs a value");
    }
    words->count = kept;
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
static bool take_command(struct cli *cli, struct invocation *invocation, struct words *words,
                         struct error *error)
{
    if (!words->count)
        return fail_with(error, "no command; see smctl --help");

    const char *first = words->list[0];
    size_t length = strlen(first), used = 0;
    const struct command *each;
    for (size_t i = 0; used < 2 && (each = command_offered(i)); i++) {
        const char *name = each->name;

        if (strncmp(name, first, length) != 0 || (name[length] && name[length] != ' '))
            continue;
        invocation->group = first;
        if (!name[length] || (words->count > 1 && strcmp(name + length + 1, words->list[1]) == 0)) {
            cli->command = each;
            used = name[length] ? 2 : 1;
        }
    }
    words->list += used;
    words->count -= used;
    if (used)
        return true;
    if (invocation->group)
        return fail_with(error, "%s needs a second word", first);
    return refuse_command(first, error);
}

static void set_text(struct cli *cli, const struct parameter *parameter, const char *value)
{
    /* A path need not be UTF-8, and is used only here. */
    put(cli->arguments, parameter->name, json_string_nocheck(value));
}

static bool take_option(struct cli *cli, const struct grammar *grammar, const struct words *words,
                        size_t *index, struct error *error)
{
    const char *word = words->list[*index], *name = word + strlen("--");
    size_t length = strcspn(name, "=");

    for (size_t i = 0; i < grammar->count; i++) {
        const struct parameter *option = &grammar->list[i];

        if (!option->option || strncmp(option->name, name, length) != 0 || option->name[length])
            continue;
        if (!option->takes_value && name[length])
            return fail_with(error, "--%s takes no value", option->name);
        if (!option->takes_value)
            put_flag(cli->arguments, option->name, true);
        else if (name[length])
            set_text(cli, option, name + length + 1);
        else if (++*index < words->count)
            set_text(cli, option, words->list[*index]);
        else
            return fail_with(error, "%s needs a value", word);
        return true;
    }
    return fail_with(error, "unknown option %s", word);
}

static const struct parameter *next_operand(const struct cli *cli, const struct grammar *grammar)
{
    for (size_t i = 0; i < grammar->count; i++)
        if (!grammar->list[i].option && !cli_text(cli, grammar->list[i].name))
            return &grammar->list[i];
    return NULL;
}

bool arguments_parse(struct cli *cli, struct invocation *invocation, int argc, char **argv,
                     struct error *error)
{
    struct words words = {argv + 1, (size_t)argc - 1};

    *invocation = (struct invocation){0};
    if (!take_common(cli, invocation, &words, error) ||
        !take_command(cli, invocation, &words, error))
        return false;

    struct grammar grammar = read_grammar(cli->command->usage);
    for (size_t i = 0; i < words.count; i++) {
        const struct parameter *operand = next_operand(cli, &grammar);

        if (strncmp(words.list[i], "--", 2) == 0) {
            if (!take_option(cli, &grammar, &words, &i, error))
                return false;
        } else if (!operand || words.list[i][0] == '-') {
            return fail_with(error, "unexpected argument %s", words.list[i]);
        } else {
            set_text(cli, operand, words.list[i]);
        }
    }

    const struct parameter *missing = next_operand(cli, &grammar);
    return !missing || !missing->required || fail_with(error, "%s is missing", missing->shown);
}
