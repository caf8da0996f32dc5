#include "smd/config/hazards.h"

#include "smd/config/key_types.h"

const char *const hazard_names[HAZARD_COUNT + 1] = {
    [HAZARD_PKEY_GAIN] = "pkey-gain",
    [HAZARD_PKEY_LOSS] = "pkey-loss",
    [HAZARD_LID_CHANGE] = "lid-change",
    [HAZARD_PREFIX_CHANGE] = "prefix-change",
    [HAZARD_LINK_RESET] = "link-reset",
    [HAZARD_ROUTE_CHANGE] = "route-change",
    [HAZARD_ADAPTIVE_ROUTING] = "adaptive-routing",
    [HAZARD_VIRTUAL_PORTS] = "virtual-ports",
    [HAZARD_M_KEY] = "m-key",
    [HAZARD_PROTECTION_LOSS] = "protection-loss",
    [HAZARD_TWO_MASTERS] = "two-masters",
    [HAZARD_UNREAD] = "unread",
    [HAZARD_GROUP_CHANGE] = "group-change",
};

static bool parse_hazards(struct reader *reader, const struct key *key, char *text, void *field)
{
    hazard_set *set = field;

    for (char *name; (name = text_item(&text));) {
        for (char *underscore; (underscore = strchr(name, '_'));)
            *underscore = '-';

        int hazard = read_word(reader, key->name, name, hazard_names);
        if (hazard < 0)
            return false;
        *set |= 1U << hazard;
    }
    return true;
}

static void print_hazards(struct reader *writer, UNUSED const struct key *key, const void *field)
{
    hazard_set set = *(const hazard_set *)field;

    for (int hazard = 0; hazard < HAZARD_COUNT; hazard++)
        if (set >> hazard & 1)
            reader_emit(writer, "%s%s", set & ((1U << hazard) - 1) ? "," : "",
                        hazard_names[hazard]);
}

const struct key_type type_hazards = {.parse = parse_hazards, .print = print_hazards};
