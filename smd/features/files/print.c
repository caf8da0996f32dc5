#include "smd/features/files/print.h"

void show_warnings(const struct cli *cli, const json_t *result)
{
    size_t i;
    json_t *line;

    json_array_foreach (json_object_get(result, "warnings"), i, line)
        print_in(cli, WARN, "warning: %s\n", json_string_value(line));
}

struct phrase joined(const json_t *object, const char *key)
{
    struct phrase phrase = {"-"};
    size_t i, used = 0;
    json_t *item;

    json_array_foreach (json_object_get(object, key), i, item) {
        if (used + 32 > sizeof(phrase.text)) {
            snprintf(phrase.text + used, sizeof(phrase.text) - used, ", ...");
            break;
        }
        used += (size_t)snprintf(phrase.text + used, sizeof(phrase.text) - used, "%s%.16s",
                                 i ? ", " : "", json_string_value(item));
    }
    return phrase;
}

void show_change(const struct cli *cli, const json_t *result)
{
    show_warnings(cli, result);
    if (json_array_size(json_object_get(result, "parts")) > 0)
        print(cli, "Generation %lld is in force. Changed: %s.\n", number_of(result, "generation"),
              joined(result, "parts").text);
    else
        print(cli, "Generation %lld is in force. Nothing changed.\n",
              number_of(result, "generation"));
}
