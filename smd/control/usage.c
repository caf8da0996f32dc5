#include "smd/control/usage.h"

#include <ctype.h>
#include <stdio.h>

struct grammar read_grammar(const char *usage)
{
    struct grammar grammar = {0};

    while (usage && *usage) {
        assert(grammar.count < PARAMETERS_MAX);

        struct parameter *parameter = &grammar.list[grammar.count++];
        parameter->required = *usage != '[';
        parameter->option = strncmp(usage, "[--", 3) == 0;
        usage += strspn(usage, "[-");

        size_t length = strcspn(usage, " ].");
        for (size_t i = 0; i < MIN(length, PARAMETER_NAME_SIZE - 1); i++)
            parameter->name[i] = (char)tolower((unsigned char)usage[i]);
        snprintf(parameter->shown, PARAMETER_NAME_SIZE, "%.*s", (int)length, usage);
        parameter->takes_value = parameter->option && usage[length] == ' ';
        parameter->repeats = usage[length] == '.';
        usage += parameter->required ? length : strcspn(usage, "]");
        usage += strspn(usage, "]. ");
    }
    return grammar;
}
