#include "smd/features/api/native.h"

#include "smd/control/usage.h"

#define VALUE_SIZE_MAX 1024

/* The options of a command with a dialogue, such as --watch, are carried out by smctl itself. */
static bool is_offered(const struct command *command, const struct parameter *parameter)
{
    return !parameter->option || !command->dialogue ||
           (parameter->takes_value && command->daemon_takes_values);
}

static bool take_parameter(struct exchange *exchange, const struct grammar *grammar,
                           const struct http_parameter *given)
{
    const struct parameter *parameter = grammar->list, *end = parameter + grammar->count;
    json_t *arguments = exchange->order.arguments;
    bool flag;

    while (parameter < end && strcmp(parameter->name, given->name) != 0)
        parameter++;
    if (parameter == end || !is_offered(exchange->order.command, parameter))
        return exchange_refuse(exchange, HTTP_BAD_REQUEST, "there is no parameter \"%.64s\"",
                               given->name);
    if (json_object_get(arguments, given->name) || strlen(given->value) >= VALUE_SIZE_MAX)
        return exchange_refuse(exchange, HTTP_BAD_REQUEST, "%s is repeated, or too long",
                               given->name);
    if (!parameter->option || parameter->takes_value)
        put_text(arguments, given->name, given->value);
    else if (exchange_read_flag(exchange, given, &flag))
        put_flag(arguments, given->name, flag);
    return !exchange->refusal;
}

static bool plan_command(struct exchange *exchange, const struct route_input *input)
{
    const char *second = input->words[1];
    const struct command *command = command_find(
        phrase_of("%s%s%s", input->words[0], second ? " " : "", second ? second : "").text);

    if (!command || !command->changes_nothing)
        return exchange_refuse(exchange, HTTP_NOT_FOUND, "smd serves no such path");
    exchange->order.command = command;

    struct grammar grammar = read_grammar(command->usage);
    for (size_t i = 0; i < input->request->parameter_count; i++)
        if (!take_parameter(exchange, &grammar, &input->request->parameters[i]))
            return false;
    for (const struct parameter *each = grammar.list; each < grammar.list + grammar.count; each++)
        if (each->required && !json_object_get(exchange->order.arguments, each->name))
            return exchange_refuse(exchange, HTTP_BAD_REQUEST, "the parameter %s is missing",
                                   each->name);
    return true;
}

const struct route native_routes[] = {
    {"GET", "/api/v1/*", plan_command, NULL},
    {"GET", "/api/v1/*/*", plan_command, NULL},
    {0},
};
