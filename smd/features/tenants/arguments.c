#include "smd/features/tenants/arguments.h"

#include "smd/config/reader.h"
#include "smd/control/list.h"

bool parse_guid(const char *text, uint64_t *guid)
{
    char digits[32] = "0x";
    size_t length = 2;

    if (strncasecmp(text, "0x", 2) == 0)
        return parse_number(text, guid) && *guid;
    for (; *text && length < sizeof(digits) - 1; text++)
        if (*text != ':')
            digits[length++] = *text;
    return !*text && length == 2 + 16 && parse_number(digits, guid) && *guid;
}

/* False if it is absent. A bare number gets `unit`, so that it is not taken for a code. */
static bool argument_text(const struct call *call, const char *name, const char *unit,
                          struct phrase *text)
{
    const json_t *value = json_object_get(call->arguments, name);
    const char *given = text_of(call->arguments, name);
    bool is_bare = *given && !given[strspn(given, "0123456789.")];

    *text = json_is_number(value) ? phrase_of("%.15g%s", json_number_value(value), unit)
                                  : phrase_of("%s%s", given, is_bare ? unit : "");
    return value && !json_is_null(value);
}

bool read_pkey_argument(struct call *call, const char *name, uint16_t *pkey)
{
    struct phrase text;
    uint64_t number;

    argument_text(call, name, "", &text);
    if (!parse_number(text.text, &number) || number > UINT16_MAX || !(number & PKEY_BASE))
        return outcome_refuse(call, CHANGE_INVALID, "bad P_Key '%.64s': use 0x0001 to 0x7ffe",
                              text.text);
    *pkey = number & PKEY_BASE;
    return true;
}

bool read_value_arguments(struct call *call, struct tenant_change *change)
{
    struct phrase text;
    uint64_t sl;
    uint8_t code;

    if (argument_text(call, "mtu", "B", &text)) {
        if (!text_to_mtu(text.text, &code))
            return outcome_refuse(call, CHANGE_INVALID,
                                  "bad mtu '%.64s': use 256, 512, 1024, 2048 or 4096", text.text);
        change->mtu = code;
    }
    if (argument_text(call, "rate", "G", &text)) {
        if (!text_to_rate(text.text, &code))
            return outcome_refuse(call, CHANGE_INVALID,
                                  "bad rate '%.64s': use a link rate such as 100G", text.text);
        change->rate = code;
    }
    if (argument_text(call, "sl", "", &text)) {
        if (!parse_number(text.text, &sl) || sl > 15)
            return outcome_refuse(call, CHANGE_INVALID, "bad sl '%.64s': use 0 to 15", text.text);
        change->sl = (int)sl;
    }
    return true;
}
